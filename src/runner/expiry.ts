import { removeActivity } from '../core/activity.ts';
import type { Core } from '../core/ports.ts';
import { INDEXES, KEYS, readTimedEntry } from '../core/records.ts';
import { saveTask } from '../core/registry.ts';
import { isExpired } from '../core/task.ts';
import { type Tx, transact } from '../core/transaction.ts';

const BATCH = 200;

/** Deletes all that has expired. Callers stop seeing a task at its expiry, whenever this gets to it. */
export async function sweepExpired(core: Core, stopped: AbortSignal): Promise<void> {
  const isDue = (entry: string): boolean => readTimedEntry(entry).time <= core.clock.now();

  async function sweep(index: string, remove: (tx: Tx, id: string) => Promise<void>): Promise<void> {
    while (!stopped.aborted && (await core.store.list(index, 1)).some(isDue)) {
      const due = (await core.store.list(index, BATCH)).filter(isDue);
      await transact(core, index, async (tx) => {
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
    saveTask(tx, task, undefined);
    const request = task.requestHash && KEYS.request(task.requestHash);
    if (request && (await tx.get(request))?.taskId === task.id) tx.remove(request);
  });
  await sweep(INDEXES.activityExpiry, removeActivity);
  await sweep(INDEXES.passExpiry, async (tx, id) => tx.remove(KEYS.pass(id)));
}
