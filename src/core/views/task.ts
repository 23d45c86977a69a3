import { shownPhaseOf } from '../model/phases.ts';
import { questionsOf } from '../model/questions.ts';
import type { Changes } from '../model/records/delegation.ts';
import type { Reply, Task } from '../model/records/task.ts';
import { isFinal } from '../model/task.ts';
import { sentences, truncate } from '../util/text.ts';
import type { TaskView } from './schemas.ts';
import { HELD } from './warnings.ts';

/** The parts of a task that are stored in records of their own. */
export interface TaskParts {
  message?: string;
  news?: string;
  reply?: Reply;
  lateReply?: Reply;
  changes?: Changes;
  stale?: true;
}

export const iso = (time: number): string => new Date(time).toISOString();

function usageOf({ work, end }: Task): TaskView['usage'] {
  if (!work) return undefined;
  const usage = {
    ...work.provider,
    ...work.spent,
    children_cost_usd: work.spentBelow?.usd,
    seconds: end && Math.max(0, end.at - work.deliveredAt) / 1000,
  };
  return Object.values(usage).some((value) => value !== undefined) ? usage : undefined;
}

export function taskView(task: Task, { message, news, reply, lateReply, changes, stale }: TaskParts = {}): TaskView {
  const [question] = questionsOf(task);
  const { delay } = task.progress ?? {};
  // A reply that is still in review is not a result yet.
  const result = isFinal(task) ? reply : undefined;
  return {
    task_id: task.id,
    ...shownPhaseOf(task),
    session: task.session,
    tier: task.tier,
    parent_id: task.parent?.taskId,
    question: question && {
      id: question.id,
      kind: question.kind,
      text: question.text,
      task_id: question.taskId === task.id ? undefined : question.taskId,
    },
    delay: delay && { ...delay, since: iso(delay.since) },
    warning: sentences(task.warning, task.phase === 'done' && changes?.held && changes.state === 'pending' && HELD),
    changes,
    saving: task.end?.unsaved,
    verification: task.work?.verification && { ...task.work.verification, stale },
    message,
    news,
    result: result?.result,
    data: result?.data,
    error: task.error,
    late_reply: lateReply && { ...lateReply, status: lateReply.status === 'failed' ? 'failed' : undefined },
    usage: usageOf(task),
    created_at: iso(task.createdAt),
    finished_at: task.end && iso(task.end.at),
  };
}

/** The view for a list, which carries none of the long texts. */
export function taskSummary(task: Task): TaskView {
  const view = taskView(task);
  return {
    ...view,
    question: view.question && { ...view.question, text: truncate(view.question.text, 500) },
    verification: undefined,
    error: view.error && { ...view.error, last_message: undefined },
  };
}

/** As `taskSummary`, with the start of the task's text. */
export const titledSummary = (task: Task): TaskView => ({ ...taskSummary(task), title: task.title });
