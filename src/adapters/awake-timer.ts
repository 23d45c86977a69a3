const MAX_STEP_MS = 1000;
const MIN_STEPS = 10;

/**
 * A timeout that leaves out time in which this process was frozen or the machine slept. It counts short timers and
 * reads no clock, so a freeze of any length uses up one step. Returns a function that cancels it.
 */
export function afterAwake(ms: number, fire: () => void): () => void {
  const step = Math.min(MAX_STEP_MS, ms / MIN_STEPS);
  let timer: ReturnType<typeof setTimeout>;
  const arm = (left: number): void => {
    timer = left > step ? setTimeout(arm, step, left - step) : setTimeout(fire, left);
  };
  arm(ms);
  return () => clearTimeout(timer);
}

/** Waits for `work`, but for at most `ms` of time awake. Returns whether it settled. */
export function settlesWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const cancel = afterAwake(ms, () => resolve(false));
    const settle = (): void => {
      cancel();
      resolve(true);
    };
    work.then(settle, settle);
  });
}
