// Between a reply and the task's end, the reply is in review: its citations are read, the worktree is committed, and
// the tier's check runs.

import { someOf } from '../util/text.ts';
import { renewLease } from './attached-lease.ts';
import { withQuestions } from './questions.ts';
import type { Delegation } from './records/delegation.ts';
import type { ActiveTask, FinalState, Reply, Verification } from './records/task.ts';
import type { Worker } from './records/worker.ts';
import { failure, finalStateOf, syncDeadline, type TransitionContext, withProgress, withWork } from './task.ts';
import { addUpdate } from './updates.ts';
import { currentTask, endTask, type WorkerWithTask } from './worker.ts';

const MAX_CONFLICTS = 3;
/** For a tier with no `verify` to say. */
const MAX_CITATION_REVISIONS = 2;

export type CheckResult = Omit<Verification, 'revisions'>;

/** Ends the task on its worker's reply, unless there is something to review first. */
export function endOrReview(pair: WorkerWithTask, reply: Reply, ctx: TransitionContext): WorkerWithTask {
  const task = currentTask(pair);
  if (!task) return pair;
  const review = finalStateOf(reply);
  const owesCheck =
    reply.status === 'done' && (task.rules.verify !== undefined || task.work.verification !== undefined);
  const owesCitations = reply.citations !== undefined || (reply.status === 'done' && task.rules.requires_citations);
  if (!owesCheck && !owesCitations && !pair.worker.worktree) return endTask(pair, review, ctx);
  const inReview: ActiveTask = { ...task, review, phase: owesCheck ? 'validating' : task.phase };
  const cleared = withProgress(inReview, { updates: [], sentUpdates: [], citationProblems: undefined });
  return { ...pair, task: withQuestions(cleared, [], ctx.now) };
}

export const earnsRevision = ({ rules, progress }: ActiveTask, check: CheckResult | undefined): boolean =>
  check?.passed === false && progress.revisions < (rules.verify?.max_revisions ?? 0);

export const withCheck = (task: ActiveTask, check: CheckResult | undefined): ActiveTask =>
  check ? withWork(task, { verification: { ...check, revisions: task.progress.revisions } }) : task;

const afterRevisions = (count: number): string => `after ${count} revision${count === 1 ? '' : 's'}`;

function checkFailure(check: CheckResult | undefined, revisions: number): FinalState {
  const message = check
    ? `\`${check.command.join(' ')}\` ${check.ended}, ${afterRevisions(revisions)}.`
    : 'The reply could not be checked, because its tier was not in the config when the store was migrated.';
  return failure('verification_failed', message);
}

/** Ends the task, or sends it back to its worker. A task that owed a check ends `done` only if `check` passed. */
export function concludeReview(
  pair: WorkerWithTask,
  check: CheckResult | undefined,
  ctx: TransitionContext,
): WorkerWithTask {
  const task = currentTask(pair);
  if (!task?.review) return pair;
  const { revisions } = task.progress;
  const checked = withCheck(task, check);
  if (task.phase !== 'validating' || check?.passed) return endTask({ ...pair, task: checked }, task.review, ctx);
  if (!earnsRevision(task, check)) return endTask({ ...pair, task: checked }, checkFailure(check, revisions), ctx);

  return sendBack(pair, withProgress(checked, { revisions: revisions + 1 }), 'revision', ctx);
}

export const mayCiteAgain = ({ rules, progress }: ActiveTask): boolean =>
  progress.revisions < (rules.verify?.max_revisions ?? MAX_CITATION_REVISIONS);

/** The reply lacks citations, or has some that do not exist. The tier's check has not run on it. */
export function concludeCitations(pair: WorkerWithTask, problems: string, ctx: TransitionContext): WorkerWithTask {
  const task = currentTask(pair);
  if (!task?.review) return pair;
  const { revisions } = task.progress;
  if (mayCiteAgain(task))
    return sendBack(
      pair,
      withProgress(task, { revisions: revisions + 1, citationProblems: problems }),
      'revision',
      ctx,
    );
  const message = `The reply failed the check of its citations, ${afterRevisions(revisions)}. ${problems}`;
  // An earlier reply's failed check is not why the task ends.
  const unchecked = withWork(task, { verification: undefined });
  return endTask({ ...pair, task: unchecked }, failure('verification_failed', message), ctx);
}

function sendBack(
  pair: WorkerWithTask,
  task: ActiveTask,
  kind: 'revision' | 'conflict',
  ctx: TransitionContext,
): WorkerWithTask {
  const revising = syncDeadline({ ...task, phase: 'revising', review: undefined }, ctx.now);
  const sentBack = { ...pair, task: addUpdate(revising, { kind, id: task.id }) };
  if (pair.worker.run) return renewLease(sentBack, ctx);
  return endTask(sentBack, failure('worker_lost', 'The reply failed verification, and its worker had ended.'), ctx);
}

export const canResolve = (worker: Worker, { conflicts }: Delegation): boolean =>
  worker.run !== undefined && (conflicts?.count ?? 0) < MAX_CONFLICTS;

/** The changes conflict with the lead's folder. The worker is asked to resolve that, if `canResolve` said that it can. */
export function concludeConflict(
  pair: WorkerWithTask,
  paths: string[],
  resolves: boolean,
  ctx: TransitionContext,
): WorkerWithTask {
  const task = currentTask(pair);
  if (!task?.review) return pair;
  if (resolves && pair.worker.run) return sendBack(pair, task, 'conflict', ctx);
  const message = `The changes conflict with the folder in ${someOf(paths)}, and the worker did not resolve that.`;
  return endTask(pair, { phase: 'failed', error: { code: 'apply_conflict', message, paths } }, ctx);
}
