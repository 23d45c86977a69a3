// Between a reply and the task's end: its tier's command checks the work, and its worktree is committed.

import { tierNamed } from '../config/lookup.ts';
import type { Config } from '../config/schema.ts';
import { renewLease } from './attached-lease.ts';
import { withQuestions } from './questions.ts';
import type { Reply, Task, Verification } from './records/task.ts';
import { addUpdate, failure, finalStateOf, type TransitionContext } from './task.ts';
import { currentTask, endTask, type WorkerWithTask } from './worker.ts';

export function endOrReview(pair: WorkerWithTask, reply: Reply, ctx: TransitionContext): WorkerWithTask {
  const task = currentTask(pair);
  const verifies = reply.status === 'done' && tierNamed(ctx.config, pair.worker.tier)?.verify !== undefined;
  if (!task || !(verifies || pair.worker.worktree)) return endTask(pair, finalStateOf(reply), ctx);
  const quiet = withQuestions({ ...task, news: undefined, told: undefined }, [], ctx.now);
  return { ...pair, task: { ...quiet, review: finalStateOf(reply), phase: verifies ? 'validating' : task.phase } };
}

export const revises = (
  config: Config,
  { tier, revisions = 0 }: Task,
  { passed }: Pick<Verification, 'passed'>,
): boolean => !passed && revisions < (tierNamed(config, tier)?.verify?.max_revisions ?? 0);

/** `check` is how the tier's command ended, if it was run. */
export function concludeReview(
  pair: WorkerWithTask,
  check: Omit<Verification, 'revisions'> | undefined,
  ctx: TransitionContext,
): WorkerWithTask {
  const task = currentTask(pair);
  if (!task?.review) return pair;
  const { revisions = 0 } = task;
  const checked = { ...task, verification: check ? { ...check, revisions } : task.verification };
  if (!check || check.passed) return endTask({ ...pair, task: checked }, task.review, ctx);
  if (!revises(ctx.config, task, check)) {
    const message = `\`${check.command.join(' ')}\` ${check.ended}, after ${revisions} revision${revisions === 1 ? '' : 's'}.`;
    return endTask({ ...pair, task: checked }, failure('verification_failed', message), ctx);
  }
  const revising = { ...checked, phase: 'revising' as const, review: undefined, revisions: revisions + 1 };
  const told = { ...pair, task: addUpdate(revising, { kind: 'revision', id: task.id }) };
  if (pair.worker.run) return renewLease(told, ctx);
  return endTask(told, failure('worker_lost', 'The reply failed verification, and its worker had ended.'), ctx);
}
