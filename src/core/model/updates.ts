// What a worker has yet to be told in the middle of its task: an answer, a child's result, or a failed check.

import { markCollected } from './questions.ts';
import type { ActiveTask, Task, WorkerUpdate } from './records/task.ts';
import { isActive, withProgress } from './task.ts';

export const hasUpdates = (task: Task | undefined): boolean => Boolean(task?.progress?.updates.length);

export function dropUpdate<T extends Task>(task: T, { kind, id }: WorkerUpdate): T | ActiveTask {
  if (!isActive(task)) return task;
  const updates = task.progress.updates.filter((update) => update.kind !== kind || update.id !== id);
  return updates.length === task.progress.updates.length ? task : withProgress(task, { updates });
}

export const addUpdate = (task: ActiveTask, update: WorkerUpdate): ActiveTask =>
  withProgress(task, { updates: [...dropUpdate(task, update).progress.updates, update] });

export function markUpdatesSent(task: ActiveTask): ActiveTask {
  const { updates } = task.progress;
  if (updates.length === 0) return task;
  const collected = markCollected(
    task,
    updates.map(({ id }) => id),
  );
  return withProgress(collected, { updates: [], sentUpdates: updates, nudges: 0 });
}
