import type { Task } from '../model/records/task.ts';
import { INDEXES, KEYS } from './keys.ts';
import type { Tx } from './transaction.ts';

export const sentinelName = (task: Task): string => `${task.id}.${task.phase}`;

/** Notifies the writer of every sentinel folder, in the commit that ends or deletes the task. */
export async function scheduleSentinel(tx: Tx, task: Task, present: boolean): Promise<void> {
  for (const { id } of (await tx.get(KEYS.sentinelFolders))?.folders ?? []) {
    tx.index(INDEXES.sentinelsDue(id), present ? task.id : sentinelName(task), true);
    if (!present) tx.index(INDEXES.sentinelsFailed(id), task.id, false);
  }
}
