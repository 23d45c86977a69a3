// What a worker has yet to be told in the middle of its task: an answer, a child's result, a failed check, or a message
// that was added to the task.

import { markCollected } from './questions.ts';
import type { ActiveTask, Task, WorkerUpdate } from './records/task.ts';
import { isActive, isAtWork, withProgress } from './task.ts';
import { type WorkerWithTask, withRun } from './worker.ts';

const without = (updates: WorkerUpdate[], others: WorkerUpdate[]): WorkerUpdate[] =>
  updates.filter(({ kind, id }) => !others.some((other) => other.kind === kind && other.id === id));

export const hasUnseenMessages = (task: Task | undefined): boolean =>
  task?.steering !== undefined && task.steering.seen < task.steering.count;

/** The messages to give the worker now. During a review they wait, so that its files stay as they are being checked. */
export function dueMessages(task: Task | undefined): WorkerUpdate[] {
  const { count = 0, seen = 0 } = (isAtWork(task) && task.steering) || {};
  return Array.from({ length: count - seen }, (_, at) => ({ kind: 'message', id: String(seen + at + 1) }));
}

export const hasUpdates = (task: Task | undefined): boolean =>
  Boolean(task?.progress?.updates.length) || dueMessages(task).length > 0;

/** False if the worker has been told to fetch all its updates already. */
export const hasNewUpdates = (task: ActiveTask): boolean =>
  task.progress.updates.length > 0 || without(dueMessages(task), task.progress.sentUpdates).length > 0;

/** All whose text the worker has yet to get. New ones come last, so that they move no offset of a worker that pages. */
export function unreadUpdates(task: Task | undefined): WorkerUpdate[] {
  if (!isAtWork(task)) return [];
  const { updates, sentUpdates, hasUnreadUpdates } = task.progress;
  const isSeen = ({ kind, id }: WorkerUpdate): boolean =>
    kind === 'message' && Number(id) <= (task.steering?.seen ?? 0);
  const sent = hasUnreadUpdates ? sentUpdates.filter((update) => !isSeen(update)) : [];
  return [...sent, ...without([...updates, ...dueMessages(task)], sent)];
}

export function dropUpdate<T extends Task>(task: T, update: WorkerUpdate): T | ActiveTask {
  if (!isActive(task)) return task;
  const updates = without(task.progress.updates, [update]);
  return updates.length === task.progress.updates.length ? task : withProgress(task, { updates });
}

export const addUpdate = (task: ActiveTask, update: WorkerUpdate): ActiveTask =>
  withProgress(task, { updates: [...dropUpdate(task, update).progress.updates, update] });

/** The worker has been told that there are updates, or has read a part of them. */
export function markUpdatesSent(task: ActiveTask): ActiveTask {
  if (!hasNewUpdates(task)) return task;
  const sentUpdates = unreadUpdates(task);
  const collected = markCollected(
    task,
    sentUpdates.map(({ id }) => id),
  );
  return withProgress(collected, { updates: [], sentUpdates, hasUnreadUpdates: true, nudges: 0 });
}

/** The worker has been given the whole text of these updates. */
export function markUpdatesRead(pair: WorkerWithTask, read = unreadUpdates(pair.task)): WorkerWithTask {
  const { task } = pair;
  if (!isAtWork(task) || read.length === 0) return pair;
  const { steering, progress } = task;
  const numbers = read.filter(({ kind }) => kind === 'message').map(({ id }) => Number(id));
  const unread = progress.hasUnreadUpdates ? without(progress.sentUpdates, read) : [];
  const collected = markCollected(
    { ...task, steering: steering && { ...steering, seen: Math.max(steering.seen, ...numbers) } },
    read.map(({ id }) => id),
  );
  const told = withProgress(collected, {
    updates: without(progress.updates, read),
    sentUpdates: unread.length > 0 ? unread : read,
    hasUnreadUpdates: unread.length > 0 || undefined,
    nudges: 0,
  });
  // A worker that has replied in this turn is back at work, and must not be interrupted as one that lingers.
  return withRun({ ...pair, task: told }, { repliedAt: undefined });
}
