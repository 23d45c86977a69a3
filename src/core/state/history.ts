// Every task, newest first, until `tasks.activity_ttl` after it has expired.

import { allWork } from '../model/attempts.ts';
import { allBranches, branchesOf } from '../model/branches.ts';
import { PHASES } from '../model/phases.ts';
import type { Delegation } from '../model/records/delegation.ts';
import type { EndedTask, Task } from '../model/records/task.ts';
import { isFinal } from '../model/task.ts';
import { BridgeError } from '../util/errors.ts';
import { removeActivity } from './activity.ts';
import { INDEXES, KEYS, timedEntry } from './keys.ts';
import { removeMessages } from './steering.ts';
import type { Reader, Tx } from './transaction.ts';

/** Times are subtracted from this, so that an ascending index has the newest first. */
const END_OF_TIME = 10 ** 15 - 1;

export const historyEntry = ({ createdAt, id }: Task): string => timedEntry(END_OF_TIME - createdAt, id);

/** One index for each way to filter. Unfinished tasks are found through their workers, so no task moves between indexes. */
export function indexHistory(tx: Tx, task: Task, present: boolean): void {
  const { status } = PHASES[task.phase];
  const byStatus = isFinal(task) ? [INDEXES.history(undefined, status), INDEXES.history(task.tier, status)] : [];
  for (const index of [INDEXES.history(), INDEXES.history(task.tier), ...byStatus])
    tx.index(index, historyEntry(task), present);
}

export const taskOrArchived = async (reader: Reader, taskId: string): Promise<Task | undefined> =>
  (await reader.get(KEYS.task(taskId))) ?? (await reader.get(KEYS.activity(taskId)))?.task;

export async function requireInHistory(reader: Reader, taskId: string): Promise<Task> {
  const task = await taskOrArchived(reader, taskId);
  if (task) return task;
  throw new BridgeError('unknown_task', `There is no task ${JSON.stringify(taskId)} in the history.`);
}

/** Moves an expired task into the record of its activity log. Its texts stay where they are. */
export async function archiveTask(tx: Tx, task: EndedTask): Promise<void> {
  const log = (await tx.get(KEYS.activity(task.id))) ?? { count: 0, recent: [] };
  tx.put(KEYS.activity(task.id), { ...log, task });
  tx.index(INDEXES.activityExpiry, timedEntry(tx.now + tx.core.config.tasks.activity_ttl, task.id), true);
}

/** The runner has yet to delete the task's conversation, and `gc` must still know what became of its branches. */
function leaveForRunner(tx: Tx, task: Task, delegation: Delegation): void {
  tx.index(INDEXES.expiredConversations(delegation.runner), task.id, true);
  const branches = branchesOf(task, delegation);
  if (allBranches(branches).length === 0) return;
  tx.put(KEYS.pastBranches(task.id), branches);
  tx.index(INDEXES.pastBranches(delegation.runner), task.id, true);
}

export async function removeFromHistory(tx: Tx, taskId: string): Promise<void> {
  const log = await tx.get(KEYS.activity(taskId));
  if (!log?.task) return;
  const delegation = await tx.get(KEYS.delegation(taskId));
  if (delegation) leaveForRunner(tx, log.task, delegation);
  for (const key of [KEYS.message, KEYS.reply, KEYS.lateReply, KEYS.earlierChecks, KEYS.delegation])
    tx.remove(key(taskId));
  for (const answer of allWork(log.task).flatMap(({ answered }) => answered)) tx.remove(KEYS.answer(answer.id));
  await removeMessages(tx, log.task);
  indexHistory(tx, log.task, false);
  tx.index(INDEXES.pendingChanges, historyEntry(log.task), false);
  removeActivity(tx, taskId, log);
}
