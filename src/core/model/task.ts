import type { Config } from '../config/schema.ts';
import type { FailureCode } from '../util/errors.ts';
import { truncate } from '../util/text.ts';
import type {
  ActiveTask,
  End,
  EndedTask,
  FinalState,
  Progress,
  Provider,
  QueuedTask,
  Reply,
  Task,
  Work,
} from './records/task.ts';

/** All that a transition knows besides its records. */
export interface TransitionContext {
  now: number;
  config: Config;
}

export const CANCELLED: FinalState = { phase: 'cancelled' };

/** An error's message is never paged, and a gateway may answer with a whole web page. */
const MAX_ERROR_CHARS = 2000;

export const failure = (code: FailureCode, message: string, lastMessage?: string): FinalState => ({
  phase: 'failed',
  error: { code, message: truncate(message, MAX_ERROR_CHARS), ...(lastMessage && { last_message: lastMessage }) },
});

export const finalStateOf = (reply: Reply): FinalState =>
  reply.status === 'done' ? { phase: 'done' } : failure('worker_failed', 'The worker gave up; `result` says why.');

export const isQueued = (task: Task | undefined): task is QueuedTask =>
  task?.phase === 'queued' || task?.phase === 'starting';

export const isActive = (task: Task | undefined): task is ActiveTask => task?.progress !== undefined;

export const isFinal = (task: Task | undefined): task is EndedTask => task?.end !== undefined;

/** The task has been delivered, and has neither ended nor a reply in review. */
export const isAtWork = (task: Task | undefined): task is ActiveTask & { review?: undefined } =>
  isActive(task) && !task.review;

/** The task has ended and its worktree has been committed, so its result is complete. */
export const isSettled = (task: Task): boolean => isFinal(task) && !task.end.unsaved;

export const isOutstanding = (task: Task): boolean => task.end?.readAt === undefined;

export const isExpired = (task: Task, now: number): boolean => isFinal(task) && task.end.expiresAt <= now;

export const openChild = (task: ActiveTask): { tier: string } | undefined =>
  task.work.children.find((child) => !child.ended);

/** The worker has nothing to do until a review, a question or a child task has ended. */
export const isOnHold = (task: ActiveTask): boolean =>
  task.review !== undefined || task.progress.questions.length > 0 || openChild(task) !== undefined;

export const modelCallsLeft = ({ request, progress }: ActiveTask): number | undefined =>
  request.maxModelCalls && Math.max(0, request.maxModelCalls - progress.modelCalls);

export const withWork = <T extends Task>(task: T, change: Partial<Work>): T =>
  task.work ? { ...task, work: { ...task.work, ...change } } : task;

export const withProgress = (task: ActiveTask, change: Partial<Progress>): ActiveTask => ({
  ...task,
  progress: { ...task.progress, ...change },
});

export const withEnd = (task: EndedTask, change: Partial<End>): EndedTask => ({
  ...task,
  end: { ...task.end, ...change },
});

/** Pauses the deadline while a question is open or a reply is in review, and resumes it afterwards. */
export function syncDeadline(task: ActiveTask, now: number): ActiveTask {
  const { deadline, questions } = task.progress;
  const leftMs = 'at' in deadline ? deadline.at - now : deadline.leftMs;
  const isPaused = questions.length > 0 || task.review !== undefined;
  return withProgress(task, { deadline: isPaused ? { leftMs } : { at: now + leftMs } });
}

export function activate(task: QueuedTask, provider: Provider | undefined, now: number): ActiveTask {
  const deadline = { at: now + task.request.timeoutMs };
  return {
    ...task,
    phase: 'delivering',
    work: { deliveredAt: now, provider, children: [], answered: [] },
    progress: { deadline, nudges: 0, modelCalls: 0, revisions: 0, questions: [], updates: [], sentUpdates: [] },
  };
}

export function finish(task: Task, finalState: FinalState, { now, config }: TransitionContext): EndedTask {
  if (isFinal(task)) return task;
  const end = { at: now, expiresAt: now + config.tasks.unread_ttl, unsaved: task.attempts?.at(-1)?.unsaved };
  return { ...task, ...finalState, rules: undefined, progress: undefined, review: undefined, end };
}

export function markRead(task: Task, { now, config }: TransitionContext): Task {
  if (!isFinal(task) || !isOutstanding(task)) return task;
  return withEnd(task, { readAt: now, expiresAt: now + config.tasks.ttl });
}

/** A caller who has read the result has not seen this reply, so the task becomes unread again. */
export const keepLateReply = (task: EndedTask, { now, config }: TransitionContext): EndedTask =>
  withEnd(task, { hasLateReply: true, readAt: undefined, expiresAt: now + config.tasks.unread_ttl });
