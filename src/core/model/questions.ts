// A task's open questions. Callers see only the first.

import type { ActiveTask, Question, Task } from './records/task.ts';
import { isActive, syncDeadline, withProgress, withWork } from './task.ts';

export const questionsOf = (task: Task | undefined): Question[] => task?.progress?.questions ?? [];

/** The questions of one kind that the task's own worker asks, and not a descendant's. */
export const ownQuestions = (task: Task | undefined, kind: Question['kind']): Question[] =>
  questionsOf(task).filter((question) => question.kind === kind && question.taskId === task?.id);

export const withQuestions = (task: ActiveTask, questions: Question[], now: number): ActiveTask =>
  syncDeadline(withProgress(task, { questions }), now);

export function withoutQuestions<T extends Task>(task: T, ids: string[], now: number): T | ActiveTask {
  const open = questionsOf(task).filter(({ id }) => !ids.includes(id));
  return isActive(task) && open.length < questionsOf(task).length ? withQuestions(task, open, now) : task;
}

/** Once the worker has an answer, asking the same thing again opens a new question. */
export function markCollected<T extends Task>(task: T, ids: string[]): T {
  const answered = task.work?.answered.map((one) =>
    ids.includes(one.id) ? { ...one, collected: true as const } : one,
  );
  return withWork(task, { answered });
}

/** Only the owner gives permissions, so a worker is not shown them. */
export function seenBy(role: 'owner' | 'worker', task: Task): Task {
  if (role === 'owner' || !isActive(task)) return task;
  return withProgress(task, { questions: questionsOf(task).filter(({ kind }) => kind === 'question') });
}
