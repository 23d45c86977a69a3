import { systemClock } from '../../src/adapters/clock.ts';

/** Runs like the real clock, so that real programs can be used with it, and also jumps forward when told to. */
export function jumpingClock() {
  const timers = new Set();
  let offset = 0;
  const now = () => Date.now() + offset;
  const arm = (timer) => {
    timer.disarm?.();
    timer.disarm = systemClock.after(timer.due - now(), () => timers.delete(timer) && timer.fire());
  };
  return {
    now,
    after(ms, fire) {
      const timer = { due: now() + ms, fire };
      timers.add(timer);
      arm(timer);
      return () => {
        timers.delete(timer);
        timer.disarm();
      };
    },
    jump(ms) {
      offset += ms;
      for (const timer of timers) arm(timer);
    },
  };
}

/** Moves only when it is told to. */
export function stillClock() {
  const timers = new Set();
  let now = Date.UTC(2030, 0, 1);
  const fireDue = () => {
    for (const timer of [...timers]) if (timer.due <= now && timers.delete(timer)) timer.fire();
  };
  return {
    now: () => now,
    after(ms, fire) {
      const timer = { due: now + ms, fire };
      timers.add(timer);
      if (ms <= 0) setImmediate(fireDue);
      return () => timers.delete(timer);
    },
    jump(ms) {
      now += ms;
      fireDue();
    },
  };
}
