// Between a reply and the task's end: its tier's command checks the work, and its worktree is committed.

import { type Config, tierNamed } from './config.ts';
import { currentTask, type Desk, endTask } from './desk.ts';
import { renewLease } from './leases.ts';
import { withQuestions } from './questions.ts';
import type { Reply, Task, Verification } from './records.ts';
import { addNews, endingOf, failure, type Moment } from './task.ts';

export function endOrReview(desk: Desk, reply: Reply, at: Moment): Desk {
  const task = currentTask(desk);
  const verifies = reply.status === 'done' && tierNamed(at.config, desk.worker.tier)?.verify !== undefined;
  if (!task || !(verifies || desk.worker.worktree)) return endTask(desk, endingOf(reply), at);
  const quiet = withQuestions({ ...task, news: undefined, told: undefined }, [], at.now);
  return { ...desk, task: { ...quiet, review: endingOf(reply), phase: verifies ? 'validating' : task.phase } };
}

export const revises = (
  config: Config,
  { tier, revisions = 0 }: Task,
  { passed }: Pick<Verification, 'passed'>,
): boolean => !passed && revisions < (tierNamed(config, tier)?.verify?.max_revisions ?? 0);

/** `check` is how the tier's command ended, if it was run. */
export function concludeReview(desk: Desk, check: Omit<Verification, 'revisions'> | undefined, at: Moment): Desk {
  const task = currentTask(desk);
  if (!task?.review) return desk;
  const { revisions = 0 } = task;
  const checked = { ...task, verification: check ? { ...check, revisions } : task.verification };
  if (!check || check.passed) return endTask({ ...desk, task: checked }, task.review, at);
  if (!revises(at.config, task, check)) {
    const message = `\`${check.command.join(' ')}\` ${check.ended}, after ${revisions} revision${revisions === 1 ? '' : 's'}.`;
    return endTask({ ...desk, task: checked }, failure('verification_failed', message), at);
  }
  const revising = { ...checked, phase: 'revising' as const, review: undefined, revisions: revisions + 1 };
  const told = { ...desk, task: addNews(revising, { kind: 'revision', id: task.id }) };
  if (desk.worker.run) return renewLease(told, at);
  return endTask(told, failure('worker_lost', 'The reply failed verification, and its worker had ended.'), at);
}
