import type { Config } from '../config/schema.ts';
import { truncate } from '../util/text.ts';
import type { FinalState, Reply, Task, WorkerUpdate } from './records/task.ts';

/** All that a transition knows of the world. */
export interface TransitionContext {
  now: number;
  config: Config;
}

export const CANCELLED: FinalState = { phase: 'cancelled' };

/** An error's message is never paged, and a gateway may answer with a whole web page. */
const MAX_ERROR_CHARS = 2000;

export const failure = (code: string, message: string, lastMessage?: string): FinalState => ({
  phase: 'failed',
  error: { code, message: truncate(message, MAX_ERROR_CHARS), ...(lastMessage && { last_message: lastMessage }) },
});

export const finalStateOf = (reply: Reply): FinalState =>
  reply.status === 'done' ? { phase: 'done' } : failure('worker_failed', 'The worker gave up; `result` says why.');

export const isFinal = (task: Task): boolean => task.finishedAt !== undefined;

/** It has ended, and its result is complete. */
export const isSettled = (task: Task): boolean => isFinal(task) && !task.unsaved;

export const isWorkOver = (task: Task): boolean => isFinal(task) || task.review !== undefined;

export const openChild = (task: Task): { tier: string } | undefined => task.children?.find((child) => !child.ended);

/** Its worker has nothing to do until a review, a question or a child has ended. */
export const isOnHold = (task: Task): boolean =>
  task.review !== undefined || task.questions !== undefined || openChild(task) !== undefined;

export const isOutOfTurns = ({ turns = 0, maxTurns }: Task): boolean => maxTurns !== undefined && turns >= maxTurns;

export function dropUpdate(task: Task, { kind, id }: WorkerUpdate): Task {
  const news = task.news?.filter((item) => item.kind !== kind || item.id !== id);
  return news?.length === task.news?.length ? task : { ...task, news: news?.length ? news : undefined };
}

export const addUpdate = (task: Task, item: WorkerUpdate): Task => ({
  ...task,
  news: [...(dropUpdate(task, item).news ?? []), item],
});

export function markUpdatesSent(task: Task): Task {
  const { news } = task;
  if (!news) return task;
  const answered = task.answered?.map((one) =>
    news.some(({ id }) => id === one.id) ? { ...one, collected: true as const } : one,
  );
  return { ...task, answered, news: undefined, told: news, nudges: 0 };
}

export const isOutstanding = (task: Task): boolean => task.readAt === undefined;

export const isExpired = (task: Task, now: number): boolean => task.expiresAt !== undefined && task.expiresAt <= now;

export function finish(task: Task, finalState: FinalState, { now, config }: TransitionContext): Task {
  if (isFinal(task)) return task;
  const over = { lastMessage: undefined, questions: undefined, news: undefined, told: undefined, review: undefined };
  return { ...task, ...finalState, ...over, finishedAt: now, expiresAt: now + config.tasks.unread_ttl };
}

export function markRead(task: Task, { now, config }: TransitionContext): Task {
  if (!isFinal(task) || !isOutstanding(task)) return task;
  return { ...task, readAt: now, expiresAt: now + config.tasks.ttl };
}

/** A late reply is news to a caller who has read the ending, so the task is unread again. */
export function keepLateReply(task: Task, { now, config }: TransitionContext): Task {
  return { ...task, hasLateReply: true, readAt: undefined, expiresAt: now + config.tasks.unread_ttl };
}

/** The worktree has been committed, or `warning` says why not. */
export function withChanges(task: Task, { changes, warning }: Pick<Task, 'changes' | 'warning'>): Task {
  return { ...task, unsaved: undefined, changes: changes ?? task.changes, warning: warning ?? task.warning };
}
