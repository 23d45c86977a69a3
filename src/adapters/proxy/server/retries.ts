// Tries a call at the tier's gateways until one begins to answer.

import type { Gateway } from '../../../core/policy/guard.ts';
import type { Clock } from '../../../core/ports/core.ts';
import { type Failure, GatewayError } from '../failure.ts';

const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 30_000;

export interface Setback {
  gateway: Gateway;
  failure: Failure;
}

/** No gateway will answer. `setbacks` has the last failure of each, with the one that decided it first. */
export class GaveUp extends Error {
  constructor(readonly setbacks: [Setback, ...Setback[]]) {
    super(setbacks[0].failure.words);
  }
}

/** When a gateway has asked not to be called before, and why. All calls share this, so none ignores a `Retry-After`. */
export type Pauses = Map<string, { until: number; failure: Failure }>;

export interface RetryPlan<T> {
  gateways: Gateway[];
  retryForMs: number;
  signal: AbortSignal;
  attempt(gateway: Gateway): Promise<T>;
  onSetback(setback: Setback): void;
}

export const isPassing = ({ kind }: Failure): boolean => kind === 'rate_limited' || kind === 'gateway_error';

const keyOf = ({ url, model, token }: Gateway): string => `${url} ${model} ${token}`;

/** It doubles, and is spread a little so that workers that failed together do not all come back at once. */
const backOff = (tries: number): number =>
  Math.min(FIRST_WAIT_MS * 2 ** tries, LONGEST_WAIT_MS) * (1 - Math.random() / 4);

function sleep(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const stop = (): void => {
      cancel();
      reject(signal.reason);
    };
    const cancel = clock.after(ms, () => {
      signal.removeEventListener('abort', stop);
      resolve();
    });
    signal.addEventListener('abort', stop, { once: true });
  });
}

export async function withRetries<T>(clock: Clock, pauses: Pauses, plan: RetryPlan<T>): Promise<T> {
  const { gateways, retryForMs, signal, attempt, onSetback } = plan;
  const began = clock.now();
  const states = gateways.map((gateway) => {
    const pause = pauses.get(keyOf(gateway));
    // With no other gateway to go to, a pause that outlasts the retries is tested again: the limit may have been raised.
    const holds = pause && pause.until > began && (gateways.length > 1 || pause.until <= began + retryForMs);
    return { gateway, tries: 0, notBefore: holds ? pause.until : began, failure: holds ? pause.failure : undefined };
  });
  const setbacks = (): Setback[] => states.flatMap(({ gateway, failure }) => (failure ? { gateway, failure } : []));
  for (const setback of setbacks()) onSetback(setback);

  // The time runs from the first failure, since a call may have queued, or a slow server thought, for long before it.
  let giveUpAt = setbacks().length > 0 ? began + retryForMs : undefined;
  for (;;) {
    const now = clock.now();
    const soonest = Math.min(...states.map(({ notBefore }) => notBefore));
    const untried = states.find(({ tries, notBefore }) => tries === 0 && notBefore <= now);
    if (!untried && Math.max(soonest, now) > (giveUpAt ?? Infinity)) throw new GaveUp(setbacks() as [Setback]);
    if (soonest > now) await sleep(clock, soonest - now, signal);
    const state =
      untried ?? (states.find(({ notBefore }) => notBefore <= Math.max(soonest, now)) as (typeof states)[0]);
    try {
      const answered = await attempt(state.gateway);
      pauses.delete(keyOf(state.gateway));
      return answered;
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof GatewayError)) throw error;
      const { failure } = error;
      const setback = { gateway: state.gateway, failure };
      // A fallback that cannot serve is left out, since the tier's own gateway may yet recover. Only the agent can mend an overflow.
      if (!isPassing(failure) && (state === states[0] || failure.kind === 'overflow')) throw new GaveUp([setback]);
      const failedAt = clock.now();
      const wait = isPassing(failure) ? Math.max(failure.retryAfterMs ?? 0, backOff(state.tries)) : Infinity;
      Object.assign(state, { failure, tries: state.tries + 1, notBefore: failedAt + wait });
      if (failure.retryAfterMs && isPassing(failure))
        pauses.set(keyOf(state.gateway), { until: failedAt + failure.retryAfterMs, failure });
      giveUpAt ??= failedAt + retryForMs;
      onSetback(setback);
    }
  }
}
