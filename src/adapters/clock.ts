import type { Sleep } from '../core/model/sleep.ts';
import type { Clock } from '../core/ports/core.ts';

/** `setTimeout` fires at once when it is given more than this. */
const MAX_DELAY_MS = 2 ** 31 - 1;
const TICK_MS = 500;
/** A longer gap between two readings of the time is taken for a sleep. */
const LONGEST_GAP_MS = 1500;
const KEPT_SLEEPS = 1000;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, fire) {
    let timer: ReturnType<typeof setTimeout>;
    const arm = (left: number): void => {
      timer =
        left > MAX_DELAY_MS ? setTimeout(arm, MAX_DELAY_MS, left - MAX_DELAY_MS) : setTimeout(fire, Math.max(0, left));
    };
    arm(ms);
    return () => clearTimeout(timer);
  },
};

/** The system's clock, which also notices sleeps. Timers cannot tell it: on Linux they stand still while the machine sleeps. */
export function sleepAwareClock(): Clock & { close(): void } {
  const sleeps: Sleep[] = [];
  let last = Date.now();
  function now(): number {
    const [from, to] = [last, Date.now()];
    if (to - from > LONGEST_GAP_MS && sleeps.push({ from, to }) > KEPT_SLEEPS) sleeps.shift();
    last = to;
    return to;
  }
  const ticker = setInterval(now, TICK_MS).unref();
  return { now, after: systemClock.after, sleeps: () => sleeps, close: () => clearInterval(ticker) };
}
