import { INDEXES, KEYS, type Task } from '../core/records.ts';
import { readerOf, transact } from '../core/transaction.ts';
import type { RunnerDeps } from './deps.ts';

const BATCH = 200;

export const sentinelName = (task: Task): string => `${task.id}.${task.phase}`;

/** Keeps a sentinel from being written just after its task has been deleted. */
export const SENTINEL_LOCK = 'sentinel files';

/** Writes the sentinels that commits have promised. One that fails is kept for the next start. */
export function writeSentinels({ core, sentinels }: RunnerDeps): Promise<void> {
  async function write(id: string): Promise<boolean> {
    const task = sentinels && (await readerOf(core).get(KEYS.task(id)));
    try {
      if (task) await sentinels.write(sentinelName(task));
      return true;
    } catch (error) {
      core.log.warn({ task_id: id, err: error }, 'could not write a sentinel');
      return false;
    }
  }

  return core.locks(SENTINEL_LOCK, async () => {
    for (;;) {
      const ids = await core.store.list(INDEXES.sentinelsDue, BATCH);
      if (ids.length === 0) return;
      const written = await Promise.all(ids.map(write));
      await transact(core, INDEXES.sentinelsDue, async (tx) => {
        for (const [at, id] of ids.entries()) {
          tx.index(INDEXES.sentinelsDue, id, false);
          if (!written[at]) tx.index(INDEXES.sentinelsFailed, id, true);
        }
      });
    }
  });
}

/** Makes the folder, so that it can be watched from the start, and gives the sentinels that failed another try. */
export async function recoverSentinels({ core, sentinels }: RunnerDeps): Promise<void> {
  await sentinels?.prepare().catch((error) => core.log.warn({ err: error }, 'could not make the sentinel folder'));
  for (;;) {
    const ids = await core.store.list(INDEXES.sentinelsFailed, BATCH);
    if (ids.length === 0) return;
    await transact(core, INDEXES.sentinelsDue, async (tx) => {
      for (const id of ids) {
        tx.index(INDEXES.sentinelsFailed, id, false);
        tx.index(INDEXES.sentinelsDue, id, true);
      }
    });
  }
}
