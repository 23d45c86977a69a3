import { isExpired, isFinal } from '../../core/model/task.ts';
import type { Core } from '../../core/ports/core.ts';
import { removeFromHistory } from '../../core/state/history.ts';
import { INDEXES, KEYS, readTimedEntry } from '../../core/state/keys.ts';
import { expireTask } from '../../core/state/registry.ts';
import { type Tx, transact } from '../../core/state/transaction.ts';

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
    if (isFinal(task) && isExpired(task, tx.now)) await expireTask(tx, task);
  });
  await sweep(INDEXES.activityExpiry, removeFromHistory);
  await sweep(INDEXES.uiTokenExpiry, async (tx, id) => tx.remove(KEYS.uiToken(id)));
}
