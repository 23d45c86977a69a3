import type { Clock } from '../core/ports/core.ts';

/** `setTimeout` fires at once when it is given more than this. */
const MAX_DELAY_MS = 2 ** 31 - 1;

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
