/**
 * - `rate_limited` and `gateway_error` may pass, so the call is retried.
 * - `overflow` and `refused` are about this request, so the agent is told.
 * - `no_route` means that the API may be at another path.
 * - Only the user can mend the rest.
 */
export type FailureKind =
  | 'rate_limited'
  | 'gateway_error'
  | 'overflow'
  | 'refused'
  | 'no_route'
  | 'bad_key'
  | 'no_credit'
  | 'unknown_model'
  | 'redirect';

export interface Failure {
  kind: FailureKind;
  /** The provider's own message, or why it could not be reached. It may hold the key. */
  words: string;
  /** Absent where the gateway gave no answer, or failed after a 200. */
  status?: number;
  retryAfterMs?: number;
  /** For an overflow: the window, if the server named it. */
  contextTokens?: number;
}

export class GatewayError extends Error {
  constructor(readonly failure: Failure) {
    super(failure.words);
  }
}
