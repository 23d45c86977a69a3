// Tries a call at the tier's gateways until one begins to answer.

import { nowAwake } from '../../../core/model/sleep.ts';
import type { Gateway } from '../../../core/policy/guard.ts';
import type { Clock } from '../../../core/ports/core.ts';
import { type Failure, GatewayError } from '../failure.ts';

const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 30_000;

export interface GatewayFailure {
  gateway: Gateway;
  failure: Failure;
}

/** No gateway will answer. `failures` has the last failure of each, with the one that decided it first. */
export class GaveUp extends Error {
  constructor(readonly failures: [GatewayFailure, ...GatewayFailure[]]) {
    super(failures[0].failure.words);
  }
}

/** The gateways that are not to be called for a while, and why. All calls share this, so none ignores a `Retry-After`. */
export type Pauses = Map<string, { since: number; until: number; failure: Failure }>;

export interface RetryPlan<Result> {
  gateways: Gateway[];
  retryForMs: number;
  signal: AbortSignal;
  /** Resolves to the function that gives the slot back. */
  acquireSlot(gateway: Gateway): Promise<() => void>;
  attempt(gateway: Gateway): Promise<Result>;
  onFailure(failed: GatewayFailure): void;
}

/** The call still has its slot at the gateway, which `release` gives back. */
export interface Answered<Result> {
  gateway: Gateway;
  result: Result;
  release(): void;
}

/** How one call has fared at one gateway. */
interface Candidate {
  gateway: Gateway;
  tries: number;
  notBefore: number;
  failure?: Failure;
}

export const isPassing = ({ kind }: Failure): boolean => kind === 'rate_limited' || kind === 'gateway_error';

const keyOf = ({ url, model, token }: Gateway): string => `${url} ${model} ${token}`;

/** It doubles, and is spread a little so that workers that failed together do not all come back at once. */
const backOff = (tries: number): number =>
  Math.min(FIRST_WAIT_MS * 2 ** tries, LONGEST_WAIT_MS) * (1 - Math.random() / 4);

function pause(pauses: Pauses, { gateway, failure }: GatewayFailure, now: number, ms: number): void {
  pauses.set(keyOf(gateway), { since: now, until: now + ms, failure });
}

/** For a gateway whose answer broke off, after so many `breaks` in a row before it. */
export const pauseAfterBreak = (pauses: Pauses, failed: GatewayFailure, now: number, breaks: number): void =>
  pause(pauses, failed, now, backOff(breaks - 1));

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

/** Of those that may be called now, the first that is untried, or else the first. If none may, the soonest. */
function nextToTry(candidates: Candidate[], now: number): Candidate {
  const ready = candidates.filter(({ notBefore }) => notBefore <= now);
  const soonest = candidates.reduce((best, one) => (one.notBefore < best.notBefore ? one : best));
  return ready.find(({ tries }) => tries === 0) ?? ready[0] ?? soonest;
}

export async function withRetries<Result>(
  clock: Clock,
  pauses: Pauses,
  plan: RetryPlan<Result>,
): Promise<Answered<Result>> {
  const { retryForMs, signal } = plan;
  const began = clock.now();
  const candidates = plan.gateways.map((gateway): Candidate => ({ gateway, tries: 0, notBefore: began }));
  const awake = (): number => nowAwake(clock, began);
  /** In time awake. It runs from the first failure, since a slow server may have thought for long before that. */
  let giveUpAt = Number.POSITIVE_INFINITY;

  function setBack(candidate: Candidate, failure: Failure, notBefore: number): void {
    Object.assign(candidate, { failure, notBefore });
    giveUpAt = Math.min(giveUpAt, awake() + retryForMs);
    plan.onFailure({ gateway: candidate.gateway, failure });
  }

  /** Takes on a pause that another call has met, and returns whether there was one. */
  function heedPause(candidate: Candidate): boolean {
    const found = pauses.get(keyOf(candidate.gateway));
    if (!found || found.until <= Math.max(candidate.notBefore, clock.now())) return false;
    // With nowhere else to go, an earlier pause that would outlast the retries is tested: the limit may have been raised.
    if (candidates.length === 1 && found.since <= began && found.until > began + retryForMs) return false;
    setBack(candidate, found.failure, found.until);
    return true;
  }

  function noteFailure(candidate: Candidate, failure: Failure): void {
    const [failed, now] = [{ gateway: candidate.gateway, failure }, clock.now()];
    const { retryAfterMs = 0 } = failure;
    if (!isPassing(failure) && (candidate === candidates[0] || failure.kind === 'overflow')) throw new GaveUp([failed]);
    if (isPassing(failure) && retryAfterMs > 0) pause(pauses, failed, now, retryAfterMs);
    // A fallback that cannot serve is left out, since the tier's own gateway may yet recover.
    const wait = isPassing(failure) ? Math.max(retryAfterMs, backOff(candidate.tries++)) : Number.POSITIVE_INFINITY;
    setBack(candidate, failure, now + wait);
  }

  for (;;) {
    candidates.forEach(heedPause);
    const now = clock.now();
    const next = nextToTry(candidates, now);
    const isFresh = next.tries === 0 && next.notBefore <= now;
    if (!isFresh && awake() + Math.max(next.notBefore - now, 0) > giveUpAt)
      throw new GaveUp(
        candidates.flatMap(({ gateway, failure }) => (failure ? { gateway, failure } : [])) as [GatewayFailure],
      );
    if (next.notBefore > now) await sleep(clock, next.notBefore - now, signal);

    const queuedAt = awake();
    const release = await plan.acquireSlot(next.gateway);
    giveUpAt += awake() - queuedAt;
    let answered: Answered<Result> | undefined;
    try {
      if (heedPause(next)) continue;
      answered = { gateway: next.gateway, result: await plan.attempt(next.gateway), release };
      // It has been tested and has answered, so a pause from before this call no longer holds.
      if ((pauses.get(keyOf(next.gateway))?.since ?? began) < began) pauses.delete(keyOf(next.gateway));
      return answered;
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof GatewayError)) throw error;
      noteFailure(next, error.failure);
    } finally {
      if (!answered) release();
    }
  }
}
