// What a change to one task means for the tasks above and below it. It all happens in the same commit.

import { isOwnPermission, questionsOf, withQuestions } from '../model/questions.ts';
import type { Question, Task } from '../model/records/task.ts';
import { addUpdate, dropUpdate, isFinal, isSettled, isWorkOver, markRead } from '../model/task.ts';
import { KEYS } from './keys.ts';
import type { Tx } from './transaction.ts';
import { transitionContext } from './transaction.ts';

/** The registry's own functions. They are passed in because each of them can lead back here. */
export interface TaskWriter {
  amendTask(tx: Tx, id: string, change: (task: Task) => Task): Promise<void>;
  cancelTask(tx: Tx, id: string): Promise<void>;
}

const own = (task: Task | undefined, kind: Question['kind']): Question[] =>
  task ? questionsOf(task).filter((question) => question.kind === kind && question.taskId === task.id) : [];

const idsOf = (questions: Question[]): string => questions.map(({ id }) => id).join();

export function propagateTaskChange(tx: Tx, writer: TaskWriter, before: Task | undefined, after: Task): void {
  const became = (state: (task: Task) => boolean): boolean => state(after) && !(before && state(before));
  if (after.children && (became(isWorkOver) || became(isFinal))) tx.later(() => endChildren(tx, writer, after));
  if (after.parent === undefined) return;
  if (idsOf(own(before, 'permission')) !== idsOf(own(after, 'permission')))
    tx.later(() => showPermissions(tx, writer, after));
  const asks = own(after, 'question').length > 0;
  if (became(isSettled) || asks !== own(before, 'question').length > 0)
    tx.later(() => notifyParent(tx, writer, after, asks));
}

/** Nobody is left to read a child's result once its parent has ended, so it starts to expire. A branch of its own goes to the owner. */
async function endChildren(tx: Tx, writer: TaskWriter, parent: Task): Promise<void> {
  for (const { id } of parent.children ?? []) {
    await writer.cancelTask(tx, id);
    if (!isFinal(parent)) continue;
    await writer.amendTask(tx, id, (child) =>
      child.unsaved || child.changes?.files.length
        ? { ...child, makerId: undefined }
        : markRead(child, transitionContext(tx)),
    );
  }
}

function notifyParent(tx: Tx, writer: TaskWriter, child: Task, asks: boolean): Promise<void> {
  return writer.amendTask(tx, child.parent as string, (parent) => {
    if (isFinal(parent)) return parent;
    const ended = isSettled(child);
    const children = parent.children?.map((one) => (ended && one.id === child.id ? { ...one, ended } : one));
    const news = { kind: 'child', id: child.id } as const;
    return ((ended || asks) && !isWorkOver(parent) ? addUpdate : dropUpdate)({ ...parent, children }, news);
  });
}

/** A permission shows on every task above the one that asks, so that the owner sees it on the root. */
async function showPermissions(tx: Tx, writer: TaskWriter, asker: Task): Promise<void> {
  const wanted = questionsOf(asker).filter((question) => isOwnPermission(asker, question));
  for (let id = asker.parent; id !== undefined; id = (await tx.get(KEYS.task(id)))?.parent) {
    await writer.amendTask(tx, id, (task) => {
      const kept = questionsOf(task).filter(
        ({ id, taskId }) => taskId !== asker.id || wanted.some((one) => one.id === id),
      );
      const added = wanted.filter(({ id }) => !kept.some((one) => one.id === id));
      return isWorkOver(task) ? task : withQuestions(task, [...kept, ...added], tx.now);
    });
  }
}
