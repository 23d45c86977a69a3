// What a change to one task does to the tasks above and below it. All of it happens in the same commit.

import { ownQuestions, questionsOf, withQuestions } from '../model/questions.ts';
import type { Question, Task } from '../model/records/task.ts';
import { isActive, isAtWork, isFinal, isSettled, markRead, withProgress, withWork } from '../model/task.ts';
import { changesOf, returnUnusedChanges } from './delegations.ts';
import { releaseDependents } from './dependents.ts';
import { KEYS } from './keys.ts';
import type { TaskWriter } from './task-writer.ts';
import { type Tx, transitionContext } from './transaction.ts';

const idsOf = (questions: Question[]): string => questions.map(({ id }) => id).join();

const asks = (task: Task | undefined): boolean => ownQuestions(task, 'question').length > 0;

export function propagateTaskChange(tx: Tx, writer: TaskWriter, before: Task | undefined, after: Task): void {
  const became = (state: (task: Task) => boolean): boolean => state(after) && !(before && state(before));
  const hasStoppedWork = isAtWork(before) && !isAtWork(after);
  if (after.work?.children.length && (hasStoppedWork || became(isFinal)))
    tx.later(() => endChildren(tx, writer, after, isFinal(after)));
  if (before && before.workerId !== after.workerId) tx.later(() => endChildren(tx, writer, before, true));
  const { dependents, continues } = after;
  if (dependents && became(isSettled)) tx.later(() => releaseDependents(tx, writer, after, dependents));
  if (continues && became(isSettled)) tx.later(() => returnUnusedChanges(tx, after.id, continues.taskId));

  const parentId = after.parent?.taskId;
  if (parentId === undefined) return;
  if (idsOf(ownQuestions(before, 'permission')) !== idsOf(ownQuestions(after, 'permission')))
    tx.later(() => showPermissions(tx, writer, after));
  if (became(isSettled) || asks(before) !== asks(after))
    tx.batch(`children of ${parentId}`, after, (children) =>
      writer.amendTask(tx, parentId, (parent) => withChildChanges(parent, children)),
    );
}

/**
 * Cancels the open children of a task that has replied or ended. Once their worker is done with it, nobody will read their
 * results, so they start to expire. A child that has a branch of its own is left for the owner to read.
 */
async function endChildren(tx: Tx, writer: TaskWriter, parent: Task, isOver: boolean): Promise<void> {
  for (const { id } of parent.work?.children ?? []) {
    await writer.cancelTask(tx, id);
    const child = isOver ? await tx.get(KEYS.task(id)) : undefined;
    if (!child) continue;
    const hasBranch = child.end?.unsaved || (await changesOf(tx, child)).changes?.files.length;
    await writer.amendTask(tx, id, (task) =>
      hasBranch ? { ...task, parent: { taskId: parent.id } } : markRead(task, transitionContext(tx)),
    );
  }
}

/** Notes which children have ended, and gives the parent's worker an update for each that has ended or asks something. */
function withChildChanges(parent: Task, changed: Task[]): Task {
  if (!isActive(parent)) return parent;
  const latest = new Map(changed.map((child) => [child.id, child]));
  const children = parent.work.children.map((one) => {
    const child = latest.get(one.id);
    return child && isSettled(child) ? { ...one, ended: true as const } : one;
  });
  const kept = parent.progress.updates.filter(({ kind, id }) => kind !== 'child' || !latest.has(id));
  const added = [...latest.values()]
    .filter((child) => !parent.review && (isSettled(child) || asks(child)))
    .map(({ id }) => ({ kind: 'child' as const, id }));
  return withProgress(withWork(parent, { children }), { updates: [...kept, ...added] });
}

/** A permission shows on every task above the one that asks, so that the owner sees it on the root. */
async function showPermissions(tx: Tx, writer: TaskWriter, asker: Task): Promise<void> {
  const wanted = ownQuestions(asker, 'permission');
  for (let id = asker.parent?.taskId; id !== undefined; id = (await tx.get(KEYS.task(id)))?.parent?.taskId) {
    await writer.amendTask(tx, id, (task) => {
      const kept = questionsOf(task).filter(
        ({ id, taskId }) => taskId !== asker.id || wanted.some((one) => one.id === id),
      );
      const added = wanted.filter(({ id }) => !kept.some((one) => one.id === id));
      return isAtWork(task) ? withQuestions(task, [...kept, ...added], tx.now) : task;
    });
  }
}
