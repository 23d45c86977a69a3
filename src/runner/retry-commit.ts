import { problemOf } from '../core/util/errors.ts';
import type { RunnerDeps } from './deps.ts';

const RETRY_MS = 500;

/** For a commit that nothing would make again: it waits for a store that is down, until the runner stops. */
export async function retryCommit<T>({ core, stopped }: RunnerDeps, commit: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await commit();
    } catch (error) {
      if (stopped.aborted || problemOf(error).code !== 'storage_unavailable') throw error;
      await new Promise<void>((resolve) => core.clock.after(RETRY_MS, resolve));
    }
  }
}
