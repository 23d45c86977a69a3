import type { Config } from './config.ts';
import type { Reply, Task, TaskError } from './records.ts';

/** All that a transition knows of the world. */
export interface Moment {
  now: number;
  config: Config;
}

export interface Ending {
  phase: 'done' | 'failed' | 'cancelled';
  error?: TaskError;
}

export const CANCELLED: Ending = { phase: 'cancelled' };

/** An error's message is never paged, and a gateway may answer with a whole web page. */
const MAX_ERROR_CHARS = 2000;

export const shortened = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, '')}…` : text;

export const failure = (code: string, message: string, lastMessage?: string): Ending => ({
  phase: 'failed',
  error: { code, message: shortened(message, MAX_ERROR_CHARS), ...(lastMessage && { last_message: lastMessage }) },
});

export const endingOf = (reply: Reply): Ending =>
  reply.status === 'done' ? { phase: 'done' } : failure('worker_failed', 'The worker gave up; `result` says why.');

export const isFinal = (task: Task): boolean => task.finishedAt !== undefined;

export const isOutstanding = (task: Task): boolean => task.readAt === undefined;

export const isExpired = (task: Task, now: number): boolean => task.expiresAt !== undefined && task.expiresAt <= now;

export function finish(task: Task, ending: Ending, { now, config }: Moment): Task {
  if (isFinal(task)) return task;
  return { ...task, ...ending, lastMessage: undefined, finishedAt: now, expiresAt: now + config.tasks.unread_ttl };
}

export function markRead(task: Task, { now, config }: Moment): Task {
  if (!isFinal(task) || !isOutstanding(task)) return task;
  return { ...task, readAt: now, expiresAt: now + config.tasks.ttl };
}

/** A late reply is news to a caller who has read the ending, so the task is unread again. */
export function keepLateReply(task: Task, { now, config }: Moment): Task {
  return { ...task, hasLateReply: true, readAt: undefined, expiresAt: now + config.tasks.unread_ttl };
}
