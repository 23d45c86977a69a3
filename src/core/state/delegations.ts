import type { Delegation } from '../model/records/delegation.ts';
import type { EndedTask, Task } from '../model/records/task.ts';
import { isFinal, withEnd } from '../model/task.ts';
import type { TaskParts } from '../views/task.ts';
import { historyEntry, taskOrArchived } from './history.ts';
import { INDEXES, KEYS } from './keys.ts';
import type { Reader, Tx } from './transaction.ts';

export const delegationOf = async (reader: Reader, task: Task): Promise<Delegation | undefined> =>
  task.request.delegated && reader.get(KEYS.delegation(task.id));

/** A task shows its changes once it has ended. */
export async function changesOf(reader: Reader, task: Task): Promise<Pick<TaskParts, 'changes' | 'stale'>> {
  if (!isFinal(task)) return {};
  const { changes = task.end.changes, stale } = (await delegationOf(reader, task)) ?? {};
  return { changes, stale };
}

export const hasPendingChanges = ({ changes }: Pick<Delegation, 'changes'>): boolean =>
  changes?.state === 'pending' && changes.files.length > 0;

export async function amendDelegation(tx: Tx, taskId: string, change: Partial<Delegation>): Promise<void> {
  const before = await tx.get(KEYS.delegation(taskId));
  if (!before) return;
  const after = { ...before, ...change };
  tx.put(KEYS.delegation(taskId), after);
  if (before.writing !== after.writing) tx.index(INDEXES.writing(after.runner), taskId, after.writing !== undefined);
  const task = hasPendingChanges(before) !== hasPendingChanges(after) && (await taskOrArchived(tx, taskId));
  if (task) tx.index(INDEXES.pendingChanges, historyEntry(task), hasPendingChanges(after));
}

/** A follow-up that has ended with no changes of its own, as in the queue, gives back those that it took over. */
export async function returnUnusedChanges(tx: Tx, taskId: string, earlierId: string): Promise<void> {
  const { carried, changes } = (await tx.get(KEYS.delegation(taskId))) ?? {};
  if (carried && !changes) await amendDelegation(tx, earlierId, { changes: carried });
}

/** What came of committing a worktree. With no `changes`, `warning` says why not. */
export interface SavedWork extends Pick<Delegation, 'changes' | 'shortDiff'> {
  warning?: string;
}

/** Returns the ended task with its result complete, for the caller to save. */
export async function withSavedWork(
  tx: Tx,
  task: EndedTask,
  { changes, shortDiff, warning }: SavedWork,
): Promise<EndedTask> {
  const { delegated } = task.request;
  if (delegated) await amendDelegation(tx, task.id, { changes, shortDiff });
  const settled = withEnd(task, { unsaved: undefined, changes: delegated ? undefined : changes });
  return { ...settled, warning: warning ?? task.warning };
}
