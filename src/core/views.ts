import { isAttached, stateOf } from './desk.ts';
import type { Phase, Reply, Task, Worker } from './records.ts';
import type { SessionView, TaskView, UsageView } from './shapes.ts';
import { isFinal, isWorkOver, openChild } from './task.ts';
import { shortened } from './text.ts';

const PROGRESS = {
  queued: { outcome: 'queued', status: 'queued' },
  starting: { outcome: 'queued', status: 'queued' },
  delivering: { outcome: 'working', status: 'running' },
  running: { outcome: 'working', status: 'running' },
  validating: { outcome: 'working', status: 'running' },
  revising: { outcome: 'working', status: 'running' },
  waiting: { outcome: 'needs_input', status: 'running' },
  done: { outcome: 'replied', status: 'done' },
  failed: { outcome: 'failed', status: 'error' },
  cancelled: { outcome: 'cancelled', status: 'cancelled' },
} as const satisfies Record<Phase | 'waiting', object>;

type Progress = (typeof PROGRESS)[keyof typeof PROGRESS] & { phase: Phase | 'waiting' | `running:${string}` };

export function progressOf(task: Task): Progress {
  if (task.questions?.length) return { ...PROGRESS.waiting, phase: 'waiting' };
  const child = isWorkOver(task) ? undefined : openChild(task);
  return { ...PROGRESS[task.phase], phase: child ? `running:${child.tier}` : task.phase };
}

export interface TaskTexts {
  message?: string;
  news?: string;
  reply?: Reply;
  lateReply?: Reply;
}

export const iso = (time: number): string => new Date(time).toISOString();

function usageOf({ provider, spent, deliveredAt, finishedAt }: Task): UsageView | undefined {
  if (deliveredAt === undefined) return undefined;
  const usage = { ...provider, ...spent, seconds: finishedAt && Math.max(0, finishedAt - deliveredAt) / 1000 };
  return Object.values(usage).some((value) => value !== undefined) ? usage : undefined;
}

export function taskView(task: Task, { message, news, reply, lateReply }: TaskTexts = {}): TaskView {
  const [question] = task.questions ?? [];
  // A reply is no result until it has passed its review.
  const kept = isFinal(task) ? reply : undefined;
  return {
    task_id: task.id,
    ...progressOf(task),
    session: task.session,
    tier: task.tier,
    parent_id: task.parent,
    question: question && {
      id: question.id,
      kind: question.kind,
      text: question.text,
      task_id: question.taskId === task.id ? undefined : question.taskId,
    },
    warning: task.warning,
    changes: task.changes,
    saving: task.unsaved,
    verification: task.verification,
    message,
    news,
    result: kept?.result,
    data: kept?.data,
    error: task.error,
    late_reply: lateReply && { ...lateReply, status: lateReply.status === 'failed' ? 'failed' : undefined },
    usage: usageOf(task),
    created_at: iso(task.createdAt),
    finished_at: task.finishedAt === undefined ? undefined : iso(task.finishedAt),
  };
}

/** The view for a list, which carries none of the long texts. */
export const taskSummary = (task: Task): TaskView =>
  taskView({
    ...task,
    error: task.error && { ...task.error, last_message: undefined },
    questions: task.questions?.map((question) => ({ ...question, text: shortened(question.text, 500) })),
    changes: undefined,
    verification: undefined,
  });

/** As `taskSummary`, with enough of its text to know it again. */
export const titledSummary = (task: Task): TaskView => ({ ...taskSummary(task), title: task.title });

export function sessionView(worker: Worker): SessionView {
  const { run } = worker;
  return {
    session: worker.name,
    tier: worker.tier,
    host: worker.host,
    agent: worker.agent,
    runner: worker.runner,
    delegated: worker.job && true,
    ...run?.provider,
    state: stateOf(worker),
    reason: worker.held ? 'It is waiting for a place.' : run ? run.obstacle : worker.lost?.problem.message,
    queued: worker.queue.length,
    current_task: worker.current,
    guarded: !isAttached(worker),
    cwd: isAttached(worker) ? undefined : worker.cwd,
    branch: worker.worktree?.branch,
    session_id: worker.conversation?.id,
    pane_id: run?.place?.paneId,
    tab_id: run?.place?.tabId,
    pid: run?.place?.process?.pid,
    created_at: iso(worker.createdAt),
  };
}
