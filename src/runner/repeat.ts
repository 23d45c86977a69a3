import type { Core } from '../core/ports/core.ts';

const TICK_MS = 1000;

/** Runs `job` now, and again one tick after each run ends. Returns a function that stops it. */
export function repeat(core: Core, job: () => Promise<void>, ms = TICK_MS): () => Promise<void> {
  let cancel = (): void => {};
  let running: Promise<void>;
  let isFailing = false;
  const run = (): void => {
    running = job()
      .then(
        () => false,
        (error) => {
          if (!isFailing) core.log.warn({ err: error }, 'will try again');
          return true;
        },
      )
      .then((failed) => {
        isFailing = failed;
        cancel = core.clock.after(ms, run);
      });
  };
  run();
  return async () => {
    cancel();
    await running;
    cancel();
  };
}
