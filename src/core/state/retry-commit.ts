import type { Core } from '../ports/core.ts';
import { problemOf } from '../util/errors.ts';
import { pause } from '../util/pause.ts';

const RETRY_MS = 500;

/** Retries a commit while the store is down, until the runner stops. For commits that nothing else would repeat. */
export async function retryCommit<T>(
  { core, stopped }: { core: Core; stopped: Pick<AbortSignal, 'aborted'> },
  commit: () => Promise<T>,
): Promise<T> {
  for (;;) {
    try {
      return await commit();
    } catch (error) {
      if (stopped.aborted || problemOf(error).code !== 'storage_unavailable') throw error;
      await pause(core.clock, RETRY_MS);
    }
  }
}
