import type { Core } from '../../core/ports/core.ts';
import { pause } from '../../core/util/pause.ts';

const RETRY_MS = 1000;

/** Long work that must not hold up a supervisor. It commits its own result, unless it is aborted. */
export interface BackgroundJob {
  key: string;
  run(signal: AbortSignal): Promise<void>;
}

export interface JobRunner {
  /** Starts `job`, unless it is running. Returns true if another job had to end first: reread the record and call again. */
  replace(job: BackgroundJob | undefined): Promise<boolean>;
}

export function createJobRunner(core: Core, onEnd: () => void): JobRunner {
  let running: { key: string; abort: AbortController; ended: Promise<void>; isOver: boolean } | undefined;

  function start({ key, run }: BackgroundJob): void {
    const abort = new AbortController();
    const beforeRetry = (): Promise<void> => pause(core.clock, abort.signal.aborted ? 0 : RETRY_MS);
    const ended = run(abort.signal)
      .catch((error) => {
        core.log.warn({ job: key, err: error }, 'will try again');
        return beforeRetry();
      })
      .then(() => {
        job.isOver = true;
        onEnd();
      });
    const job = { key, abort, ended, isOver: false };
    running = job;
  }

  return {
    async replace(job) {
      // The caller may have read its record before the last job committed.
      if (running && (running.isOver || running.key !== job?.key)) {
        running.abort.abort();
        await running.ended;
        running = undefined;
        return true;
      }
      if (job && !running) start(job);
      return false;
    },
  };
}
