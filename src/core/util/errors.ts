export const HTTP_STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  subscription_boundary: 403,
  unknown_task: 404,
  unknown_session: 404,
  unknown_tier: 404,
  unknown_route: 404,
  conflict: 409,
  apply_conflict: 409,
  too_large: 413,
  agent_missing: 422,
  requires_context: 422,
  depth_exceeded: 422,
  sandbox_unavailable: 422,
  queue_full: 429,
  at_capacity: 429,
  budget_exceeded: 429,
  internal: 500,
  start_failed: 502,
  setup_failed: 502,
  host_unavailable: 503,
  storage_unavailable: 503,
} as const;

export type ErrorCode = keyof typeof HTTP_STATUS;

/** Why a task failed. An `ErrorCode` says why a call was refused. */
export const FAILURE_CODES = [
  'apply_conflict',
  'budget_exceeded',
  'deadline_exceeded',
  'delivery_unconfirmed',
  'dependency_failed',
  'max_turns_exceeded',
  'model_error',
  'no_reply',
  'sandbox_unavailable',
  'setup_failed',
  'subscription_boundary',
  'verification_failed',
  'worker_failed',
  'worker_lost',
] as const;

export type FailureCode = (typeof FAILURE_CODES)[number];

export interface Problem {
  code: ErrorCode;
  message: string;
  hint?: string;
  /** For `apply_conflict`: the files that conflict. */
  paths?: string[];
}

/** An error that is meant for the caller. Anything else that is thrown is a bug. */
export class BridgeError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly hint?: string,
    readonly paths?: string[],
  ) {
    super(message);
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const errorFrom = ({ code, message, hint, paths }: Problem): BridgeError =>
  new BridgeError(code, message, hint, paths);

export function problemOf(error: unknown, fallback: ErrorCode = 'internal'): Problem {
  if (!(error instanceof BridgeError)) return { code: fallback, message: messageOf(error) };
  const { code, message, hint, paths } = error;
  return { code, message, ...(hint && { hint }), ...(paths && { paths }) };
}

export const withHint = ({ message, hint }: Problem): string => (hint ? `${message} ${hint}` : message);

/** How a second daemon's refusal begins. The command line matches it to learn that another daemon started first. */
export const RUNNING_ALREADY = 'bridged is running on this state already';
