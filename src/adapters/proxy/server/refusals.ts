// What a worker is told when it gets no answer. OpenCode retries any error whose text holds a number such as 500, or
// words such as "rate limit", so a refusal that is final has a fixed text. The task's error has the details.

import type { WorkerApi, WorkerError } from '../apis/api.ts';

export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly error: WorkerError,
    readonly headers: Record<string, string> = {},
  ) {
    super(error.message);
  }
}

export const invalid = (status: number, message: string): Refusal =>
  new Refusal(status, { type: status === 404 ? 'not_found_error' : 'invalid_request_error', message });

export const unauthorized = (): Refusal =>
  new Refusal(401, {
    type: 'authentication_error',
    message: "The token is not that of a live worker which uses bridged's proxy.",
  });

export const stopped = ({ stopStatus }: WorkerApi, message: string): Refusal =>
  new Refusal(stopStatus, { type: 'invalid_request_error', message }, { 'x-should-retry': 'false' });

export const budgetSpent = (api: WorkerApi): Refusal => stopped(api, 'The budget is spent.');

export const brokenOff = (message: string): Refusal => new Refusal(502, { type: 'api_error', message });

export const unavailable = (message: string): Refusal =>
  new Refusal(503, { type: 'api_error', message }, { 'retry-after': '2' });

/** In this one form, each agent knows an overflow, and compacts its history. */
export const overflow = (contextTokens: number | undefined): Refusal =>
  new Refusal(
    400,
    { type: 'invalid_request_error', code: 'context_length_exceeded', message: 'prompt is too long' },
    contextTokens ? { 'x-bridged-context-tokens': String(contextTokens) } : {},
  );

export const responseOf = ({ status, error, headers }: Refusal): Response =>
  Response.json({ type: 'error', error }, { status, headers });
