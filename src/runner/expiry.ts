import { INDEXES, KEYS, readTimedEntry } from '../core/records.ts';
import { saveTask } from '../core/registry.ts';
import { isExpired } from '../core/task.ts';
import { transact } from '../core/transaction.ts';
import type { RunnerDeps } from './deps.ts';
import { SENTINEL_LOCK, sentinelName } from './sentinels.ts';

const BATCH = 200;

/** Deletes the tasks that have expired. Callers stop seeing one at its expiry, whenever this gets to it. */
export async function sweepExpired({ core, sentinels, stopped }: RunnerDeps): Promise<void> {
  const isDue = (entry: string): boolean => readTimedEntry(entry).time <= core.clock.now();
  while (!stopped.aborted && (await core.store.list(INDEXES.expiry, 1)).some(isDue)) {
    const due = (await core.store.list(INDEXES.expiry, BATCH)).filter(isDue);
    await transact(core, SENTINEL_LOCK, async (tx) => {
      for (const entry of due) {
        tx.index(INDEXES.expiry, entry, false);
        const task = await tx.get(KEYS.task(readTimedEntry(entry).id));
        if (!task || !isExpired(task, tx.now)) continue;
        await sentinels
          ?.remove(sentinelName(task))
          .catch((error) => core.log.warn({ task_id: task.id, err: error }, 'could not delete a sentinel'));
        saveTask(tx, task, undefined);
        const request = task.requestHash && KEYS.request(task.requestHash);
        if (request && (await tx.get(request))?.taskId === task.id) tx.remove(request);
      }
    });
  }
}
