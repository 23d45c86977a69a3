// What a change to one task means for the tasks above and below it. It all happens in the same commit.
import { abortTask, withWorker } from './desk.ts';
import { isOwnPermission, questionsOf, withQuestions } from './questions.ts';
import { KEYS, type Question, type Task } from './records.ts';
import { amendTask, loadDesk, momentOf, saveDesk, saveTask } from './registry.ts';
import { addNews, CANCELLED, dropNews, finish, isFinal, isSettled, isWorkOver, markRead } from './task.ts';
import type { Tx } from './transaction.ts';

export async function cancelTask(tx: Tx, id: string): Promise<void> {
  const task = await tx.get(KEYS.task(id));
  const desk = task && !isFinal(task) ? await loadDesk(tx, task.session) : undefined;
  if (!task || !desk) return;
  const { current, queue } = desk.worker;
  if (current === id) return saveDesk(tx, desk, abortTask(desk, CANCELLED, momentOf(tx)));
  saveTask(tx, task, finish(task, CANCELLED, momentOf(tx)));
  await saveDesk(tx, desk, withWorker(desk, { queue: queue.filter((other) => other !== id) }));
}

const own = (task: Task | undefined, kind: Question['kind']): Question[] =>
  task ? questionsOf(task).filter((question) => question.kind === kind && question.taskId === task.id) : [];

const idsOf = (questions: Question[]): string => questions.map(({ id }) => id).join();

export function tellFamily(tx: Tx, before: Task | undefined, after: Task): void {
  const became = (state: (task: Task) => boolean): boolean => state(after) && !(before && state(before));
  if (after.children && (became(isWorkOver) || became(isFinal))) tx.later(() => dismissChildren(tx, after));
  if (after.parent === undefined) return;
  if (idsOf(own(before, 'permission')) !== idsOf(own(after, 'permission'))) tx.later(() => showPermissions(tx, after));
  const asks = own(after, 'question').length > 0;
  if (became(isSettled) || asks !== own(before, 'question').length > 0) tx.later(() => tellParent(tx, after, asks));
}

/** Nobody is left to read a child's result once its parent has ended, so it starts to expire. A branch of its own goes to the owner. */
async function dismissChildren(tx: Tx, parent: Task): Promise<void> {
  for (const { id } of parent.children ?? []) {
    await cancelTask(tx, id);
    if (!isFinal(parent)) continue;
    await amendTask(tx, id, (child) =>
      child.unsaved || child.changes?.files.length ? { ...child, makerId: undefined } : markRead(child, momentOf(tx)),
    );
  }
}

function tellParent(tx: Tx, child: Task, asks: boolean): Promise<void> {
  return amendTask(tx, child.parent as string, (parent) => {
    if (isFinal(parent)) return parent;
    const ended = isSettled(child);
    const children = parent.children?.map((one) => (ended && one.id === child.id ? { ...one, ended } : one));
    const news = { kind: 'child', id: child.id } as const;
    return ((ended || asks) && !isWorkOver(parent) ? addNews : dropNews)({ ...parent, children }, news);
  });
}

/** A permission shows on every task above the one that asks, so that the owner sees it on the root. */
async function showPermissions(tx: Tx, asker: Task): Promise<void> {
  const wanted = questionsOf(asker).filter((question) => isOwnPermission(asker, question));
  for (let id = asker.parent; id !== undefined; id = (await tx.get(KEYS.task(id)))?.parent) {
    await amendTask(tx, id, (task) => {
      const kept = questionsOf(task).filter(
        ({ id, taskId }) => taskId !== asker.id || wanted.some((one) => one.id === id),
      );
      const added = wanted.filter(({ id }) => !kept.some((one) => one.id === id));
      return isWorkOver(task) ? task : withQuestions(task, [...kept, ...added], tx.now);
    });
  }
}
