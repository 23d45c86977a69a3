// A task's open questions. Only the first is shown, and its deadline stands still while there is any.
import type { Question, Task } from './records/task.ts';

export const questionsOf = (task: Task): Question[] => task.questions ?? [];

export function withQuestions(task: Task, questions: Question[], now: number): Task {
  if (questions.length > 0) return { ...task, questions, pausedAt: task.pausedAt ?? now };
  if (task.pausedAt === undefined) return task;
  return { ...task, questions: undefined, pausedAt: undefined, pausedMs: (task.pausedMs ?? 0) + now - task.pausedAt };
}

export function withoutQuestions(task: Task, closes: (question: Question) => boolean, now: number): Task {
  const open = questionsOf(task).filter((question) => !closes(question));
  return open.length === questionsOf(task).length ? task : withQuestions(task, open, now);
}

export const isOwnPermission = (task: Task, question: Question): boolean =>
  question.kind === 'permission' && question.taskId === task.id;

/** A permission is for the owner alone, so a worker is not shown one. */
export function seenBy(role: 'owner' | 'worker', task: Task): Task {
  return role === 'owner' || !task.questions
    ? task
    : { ...task, questions: task.questions.filter(({ kind }) => kind === 'question') };
}
