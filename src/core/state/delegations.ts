import type { Changes, Delegation } from '../model/records/delegation.ts';
import type { EndedTask, Task } from '../model/records/task.ts';
import { isFinal, withEnd } from '../model/task.ts';
import { KEYS } from './keys.ts';
import type { Reader, Tx } from './transaction.ts';

export async function changesOf(reader: Reader, task: Task): Promise<Changes | undefined> {
  if (!isFinal(task)) return undefined;
  return task.request.delegated ? (await reader.get(KEYS.delegation(task.id)))?.changes : task.end.changes;
}

export async function amendDelegation(tx: Tx, taskId: string, change: Partial<Delegation>): Promise<void> {
  const delegation = await tx.get(KEYS.delegation(taskId));
  if (delegation) tx.put(KEYS.delegation(taskId), { ...delegation, ...change });
}

/** What came of committing a worktree. With no `changes`, `warning` says why not. */
export interface SavedWork {
  changes?: Changes;
  warning?: string;
}

/** Returns the ended task with its result complete, for the caller to save. */
export async function withSavedWork(tx: Tx, task: EndedTask, { changes, warning }: SavedWork): Promise<EndedTask> {
  const { delegated } = task.request;
  if (delegated) await amendDelegation(tx, task.id, { changes });
  const settled = withEnd(task, { unsaved: undefined, changes: delegated ? undefined : changes });
  return { ...settled, warning: warning ?? task.warning };
}
