import { shownPhaseOf } from '../model/phases.ts';
import { questionsOf } from '../model/questions.ts';
import type { Changes } from '../model/records/delegation.ts';
import type { Attempt, Reply, Task, Work } from '../model/records/task.ts';
import { isFinal } from '../model/task.ts';
import { type Amounts, sum } from '../policy/amounts.ts';
import { addDollars } from '../policy/budgets.ts';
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

const NOT_RESUMED = 'Its worker could not resume the earlier conversation, and got a summary.';
const FILES_OF_AN_ATTEMPT = 5;

/** The sum of these tries. The gateway and the model are those of the last. */
function usageOf(tries: { work?: Work; endedAt?: number }[]): TaskView['usage'] {
  const begun = tries.flatMap(({ work, endedAt }) =>
    work ? { ...work, ms: endedAt && Math.max(0, endedAt - work.deliveredAt) } : [],
  );
  const { ms, ...spent } = begun.reduce((total, one) => sum(total, { ...one.spent, ms: one.ms }), {} as Amounts);
  const usage = {
    ...begun.at(-1)?.provider,
    ...spent,
    children_cost_usd: begun.map(({ spentBelow }) => spentBelow?.usd).reduce(addDollars, undefined),
    seconds: ms === undefined || tries.at(-1)?.endedAt === undefined ? undefined : ms / 1000,
  };
  return Object.values(usage).some((value) => value !== undefined) ? usage : undefined;
}

function attemptView(attempt: Attempt): NonNullable<TaskView['attempts']>[number] {
  const { tier, error, changes, warning } = attempt;
  const { files = [], more_files = 0, branch = '', base, commit = '' } = changes ?? {};
  const more = more_files + Math.max(0, files.length - FILES_OF_AN_ATTEMPT);
  return {
    tier,
    error: { code: error.code, message: truncate(error.message, 500) },
    usage: usageOf([attempt]),
    changes:
      files.length > 0
        ? { branch, base, commit, files: files.slice(0, FILES_OF_AN_ATTEMPT), more_files: more || undefined }
        : undefined,
    warning: warning && truncate(warning, 500),
  };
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
    continues: task.continues?.taskId,
    resumed: task.continues?.resumed,
    after: task.after,
    question: question && {
      id: question.id,
      kind: question.kind,
      text: question.text,
      task_id: question.taskId === task.id ? undefined : question.taskId,
    },
    delay: delay && { ...delay, since: iso(delay.since) },
    steering: task.steering,
    warning: sentences(
      task.warning,
      task.phase === 'done' && changes?.held && changes.state === 'pending' && HELD,
      task.notice,
      task.continues?.resumed === false && !task.attempts && NOT_RESUMED,
    ),
    changes,
    saving: task.end?.unsaved,
    verification: task.work?.verification && { ...task.work.verification, stale },
    message,
    news,
    result: result?.result,
    // A worker must not learn through its own task what is in a file that it cannot read.
    citations: message === undefined ? result?.cited?.checked : undefined,
    requires_citations: (message !== undefined && task.rules?.requires_citations) || undefined,
    data: result?.data,
    error: task.error,
    usage: usageOf([...(task.attempts ?? []), { work: task.work, endedAt: task.end?.at }]),
    attempts: task.attempts?.map(attemptView),
    late_reply: lateReply && {
      result: lateReply.result,
      status: lateReply.status === 'failed' ? 'failed' : undefined,
      data: lateReply.data,
    },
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
