import { progressOf } from '../model/phases.ts';
import type { Reply, Task } from '../model/records/task.ts';
import { isFinal } from '../model/task.ts';
import { truncate } from '../util/text.ts';
import type { TaskView, UsageView } from './schemas.ts';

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
    questions: task.questions?.map((question) => ({ ...question, text: truncate(question.text, 500) })),
    changes: undefined,
    verification: undefined,
  });

/** As `taskSummary`, with enough of its text to know it again. */
export const titledSummary = (task: Task): TaskView => ({ ...taskSummary(task), title: task.title });
