import { isAttached, stateOf, type WorkerState } from './desk.ts';
import type { Phase, Reply, Task, TaskError, Worker } from './records.ts';

const PROGRESS = {
  queued: { outcome: 'queued', status: 'queued' },
  starting: { outcome: 'queued', status: 'queued' },
  delivering: { outcome: 'working', status: 'running' },
  running: { outcome: 'working', status: 'running' },
  done: { outcome: 'replied', status: 'done' },
  failed: { outcome: 'failed', status: 'error' },
  cancelled: { outcome: 'cancelled', status: 'cancelled' },
} as const satisfies Record<Phase, object>;

export interface TaskView {
  task_id: string;
  outcome: (typeof PROGRESS)[Phase]['outcome'];
  status: (typeof PROGRESS)[Phase]['status'];
  phase: Phase;
  session: string;
  tier: string;
  message?: string;
  result?: string;
  data?: Record<string, unknown>;
  error?: TaskError;
  late_reply?: Omit<Reply, 'status'> & { status?: 'failed' };
  next_offset?: number;
  created_at: string;
  finished_at?: string;
}

export interface TaskTexts {
  message?: string;
  reply?: Reply;
  lateReply?: Reply;
}

const iso = (time: number): string => new Date(time).toISOString();

export function taskView(task: Task, { message, reply, lateReply }: TaskTexts = {}): TaskView {
  return {
    task_id: task.id,
    ...PROGRESS[task.phase],
    phase: task.phase,
    session: task.session,
    tier: task.tier,
    message,
    result: reply?.result,
    data: reply?.data,
    error: task.error,
    late_reply: lateReply && { ...lateReply, status: lateReply.status === 'failed' ? 'failed' : undefined },
    created_at: iso(task.createdAt),
    finished_at: task.finishedAt === undefined ? undefined : iso(task.finishedAt),
  };
}

/** The view for a list, which carries none of the long texts. */
export const taskSummary = (task: Task): TaskView =>
  taskView({ ...task, error: task.error && { ...task.error, last_message: undefined } });

export interface SessionView {
  session: string;
  tier: string;
  host: Worker['host'];
  agent?: Worker['agent'];
  state: WorkerState;
  reason?: string;
  queued: number;
  current_task?: string;
  guarded: boolean;
  cwd?: string;
  session_id?: string;
  pane_id?: string;
  tab_id?: string;
  pid?: number;
  created_at: string;
}

/** The default session before its first use. */
export type UnstartedView = Pick<SessionView, 'session' | 'tier' | 'state' | 'reason' | 'queued'>;

export function sessionView(worker: Worker): SessionView {
  const { run } = worker;
  return {
    session: worker.name,
    tier: worker.tier,
    host: worker.host,
    agent: worker.agent,
    state: stateOf(worker),
    reason: run ? run.obstacle : worker.lost?.problem.message,
    queued: worker.queue.length,
    current_task: worker.current,
    guarded: !isAttached(worker),
    cwd: isAttached(worker) ? undefined : worker.cwd,
    session_id: worker.conversation?.id,
    pane_id: run?.place?.paneId,
    tab_id: run?.place?.tabId,
    pid: run?.place?.process?.pid,
    created_at: iso(worker.createdAt),
  };
}
