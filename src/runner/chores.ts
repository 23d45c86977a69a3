import type { Core } from '../core/ports.ts';

const RETRY_MS = 1000;

/** Long work that must not hold up a supervisor. It commits its own result, unless it is aborted. */
export interface Chore {
  key: string;
  run(signal: AbortSignal): Promise<void>;
}

export interface ChoreSlot {
  /** Makes this the one chore that is running, or none. Gives true if it had to see another out first. */
  keep(chore: Chore | undefined): Promise<boolean>;
}

export function choreSlot(core: Core, onEnd: () => void): ChoreSlot {
  let running: { key: string; abort: AbortController; ended: Promise<void>; isOver: boolean } | undefined;

  function start({ key, run }: Chore): void {
    const abort = new AbortController();
    const pause = (): Promise<void> =>
      new Promise((resolve) => core.clock.after(abort.signal.aborted ? 0 : RETRY_MS, resolve));
    const ended = run(abort.signal)
      .catch((error) => {
        core.log.warn({ chore: key, err: error }, 'will try again');
        return pause();
      })
      .then(() => {
        chore.isOver = true;
        onEnd();
      });
    const chore = { key, abort, ended, isOver: false };
    running = chore;
  }

  return {
    async keep(chore) {
      // The caller may have read its record before the last chore committed, so it must look again.
      if (running && (running.isOver || running.key !== chore?.key)) {
        running.abort.abort();
        await running.ended;
        running = undefined;
        return true;
      }
      if (chore && !running) start(chore);
      return false;
    },
  };
}
