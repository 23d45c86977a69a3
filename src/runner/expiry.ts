import { removeActivity } from '../core/activity.ts';
import { INDEXES, KEYS, readTimedEntry } from '../core/records.ts';
import { saveTask } from '../core/registry.ts';
import { isExpired } from '../core/task.ts';
import { type Tx, transact } from '../core/transaction.ts';
import type { RunnerDeps } from './deps.ts';
import { SENTINEL_LOCK, sentinelName } from './sentinels.ts';

const BATCH = 200;

/** Deletes all that has expired. Callers stop seeing a task at its expiry, whenever this gets to it. */
export async function sweepExpired({ core, sentinels, stopped }: RunnerDeps): Promise<void> {
  const isDue = (entry: string): boolean => readTimedEntry(entry).time <= core.clock.now();

  async function sweep(index: string, remove: (tx: Tx, id: string) => Promise<void>): Promise<void> {
    while (!stopped.aborted && (await core.store.list(index, 1)).some(isDue)) {
      const due = (await core.store.list(index, BATCH)).filter(isDue);
      await transact(core, SENTINEL_LOCK, async (tx) => {
        for (const entry of due) {
          tx.index(index, entry, false);
          await remove(tx, readTimedEntry(entry).id);
        }
      });
    }
  }

  await sweep(INDEXES.expiry, async (tx, id) => {
    const task = await tx.get(KEYS.task(id));
    if (!task || !isExpired(task, tx.now)) return;
    await sentinels
      ?.remove(sentinelName(task))
      .catch((error) => core.log.warn({ task_id: task.id, err: error }, 'could not delete a sentinel'));
    saveTask(tx, task, undefined);
    const request = task.requestHash && KEYS.request(task.requestHash);
    if (request && (await tx.get(request))?.taskId === task.id) tx.remove(request);
  });
  await sweep(INDEXES.activityExpiry, removeActivity);
  await sweep(INDEXES.passExpiry, async (tx, id) => tx.remove(KEYS.pass(id)));
}
