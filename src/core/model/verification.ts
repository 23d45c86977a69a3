// Between a reply and the task's end, the reply is in review: the worktree is committed, and the tier's check runs.

import { renewLease } from './attached-lease.ts';
import { withQuestions } from './questions.ts';
import type { ActiveTask, FinalState, Reply, Verification } from './records/task.ts';
import { failure, finalStateOf, syncDeadline, type TransitionContext, withProgress, withWork } from './task.ts';
import { addUpdate } from './updates.ts';
import { currentTask, endTask, type WorkerWithTask } from './worker.ts';

export type CheckResult = Omit<Verification, 'revisions'>;

/** Ends the task on its worker's reply, unless there is something to review first. */
export function endOrReview(pair: WorkerWithTask, reply: Reply, ctx: TransitionContext): WorkerWithTask {
  const task = currentTask(pair);
  if (!task) return pair;
  const review = finalStateOf(reply);
  const owesCheck = reply.status === 'done' && (task.rules.verify !== undefined || task.phase === 'revising');
  if (!owesCheck && !pair.worker.worktree) return endTask(pair, review, ctx);
  const inReview: ActiveTask = { ...task, review, phase: owesCheck ? 'validating' : task.phase };
  return { ...pair, task: withQuestions(withProgress(inReview, { updates: [], sentUpdates: [] }), [], ctx.now) };
}

export const earnsRevision = ({ rules, progress }: ActiveTask, check: CheckResult | undefined): boolean =>
  check?.passed === false && progress.revisions < (rules.verify?.max_revisions ?? 0);

function checkFailure(check: CheckResult | undefined, revisions: number): FinalState {
  const message = check
    ? `\`${check.command.join(' ')}\` ${check.ended}, after ${revisions} revision${revisions === 1 ? '' : 's'}.`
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
  const checked = check ? withWork(task, { verification: { ...check, revisions } }) : task;
  if (task.phase !== 'validating' || check?.passed) return endTask({ ...pair, task: checked }, task.review, ctx);
  if (!earnsRevision(task, check)) return endTask({ ...pair, task: checked }, checkFailure(check, revisions), ctx);

  const revising = withProgress({ ...checked, phase: 'revising', review: undefined }, { revisions: revisions + 1 });
  const sentBack = { ...pair, task: addUpdate(syncDeadline(revising, ctx.now), { kind: 'revision', id: task.id }) };
  if (pair.worker.run) return renewLease(sentBack, ctx);
  return endTask(sentBack, failure('worker_lost', 'The reply failed verification, and its worker had ended.'), ctx);
}
