import { renewLease } from './attached-lease.ts';
import { failure, syncDeadline, type TransitionContext } from './task.ts';
import { addUpdate } from './updates.ts';
import { type CheckResult, withCheck } from './verification.ts';
import { currentTask, endTask, type WorkerWithTask } from './worker.ts';

/**
 * A message was added during the review, so the task goes back to its worker whatever the review found. That costs no
 * revision. The worker is also told of a check that failed.
 */
export function reopenForMessages(
  pair: WorkerWithTask,
  check: CheckResult | undefined,
  ctx: TransitionContext,
): WorkerWithTask {
  const task = currentTask(pair);
  if (!task) return pair;
  const found = check?.passed === false ? addUpdate(withCheck(task, check), { kind: 'revision', id: task.id }) : task;
  const reopened = { ...pair, task: syncDeadline({ ...found, phase: 'revising', review: undefined }, ctx.now) };
  if (pair.worker.run) return renewLease(reopened, ctx);
  return endTask(reopened, failure('worker_lost', 'The worker ended before it had seen the last message.'), ctx);
}
