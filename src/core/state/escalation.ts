// Hands a failed delegation to its tier's `escalate_to`, in the commit that would have ended it.

import { tierNamed } from '../config/lookup.ts';
import { nextTierOf, requeue } from '../model/attempts.ts';
import type { ActiveTask, EndedTask } from '../model/records/task.ts';
import type { Worker } from '../model/records/worker.ts';
import { isFinal } from '../model/task.ts';
import { currentTask, stopWorker, type WorkerWithTask } from '../model/worker.ts';
import { within } from '../policy/limits.ts';
import { rulesOf } from '../policy/rules.ts';
import { sentences, truncate } from '../util/text.ts';
import { dayBudgetRefusal } from './budgets.ts';
import { amendDelegation } from './delegations.ts';
import { KEYS } from './keys.ts';
import { type Tx, transitionContext } from './transaction.ts';
import { addAttempt } from './usage.ts';
import { newWorker } from './worker-index.ts';

const RESULT_CHARS = 2000;

/** Returns the worker of the next attempt, or why there can be none. */
async function successorOf(tx: Tx, worker: Worker, task: ActiveTask, name: string): Promise<Worker | string> {
  const tier = tierNamed(tx.core.config, name);
  if (!tier) return `Tier "${name}" has left the config.`;
  const spent = await dayBudgetRefusal(tx.core, tx, name);
  if (spent) return spent;
  const own = rulesOf(tx.core.config, tier);
  const parent = task.parent && (await tx.get(KEYS.task(task.parent.taskId)));
  const { depth = 1, above = [], under, inWorktree } = worker.job ?? {};
  const made = await newWorker(tx, {
    tier: name,
    rules: { ...own, ...(parent?.rules && within(parent.rules, own)), isolation: task.rules.isolation },
    agent: tier.agent,
    host: worker.host,
    cwd: worker.worktree?.origin ?? worker.cwd,
    runner: worker.runner,
    held: true,
    job: { depth, above, under, inWorktree, taskId: task.id, follows: worker.name, isEscalation: true },
  });
  return { ...made, queue: [task.id] };
}

/** Moves what the task's records hold of the failed attempt into the task. */
async function takeAttemptOutput(tx: Tx, { id, work }: EndedTask): Promise<Parameters<typeof requeue>[1]> {
  const reply = work?.hasReply && (await tx.get(KEYS.reply(id)));
  const { changes } = (await tx.get(KEYS.delegation(id))) ?? {};
  tx.remove(KEYS.reply(id));
  await amendDelegation(tx, id, { changes: undefined, shortDiff: undefined, conflicts: undefined });
  return { result: reply && truncate(reply.result, RESULT_CHARS), changes };
}

/** Returns what to save in place of `after`: with an escalation, a stopped worker, its task queued again, and a new worker. */
export async function withEscalation(
  tx: Tx,
  before: WorkerWithTask,
  after: WorkerWithTask,
): Promise<WorkerWithTask & { successor?: Worker }> {
  const [active, failed] = [currentTask(before), after.task];
  if (!active || !before.worker.job || !isFinal(failed) || after.isDecided) return after;
  const tier = nextTierOf(active, failed);
  if (!tier) return after;
  const successor = await successorOf(tx, after.worker, active, tier);
  if (typeof successor === 'string')
    return { ...after, task: { ...failed, notice: sentences(failed.notice, `It was not escalated. ${successor}`) } };
  addAttempt(tx, failed, { escalated: 1 });
  const task = requeue(failed, await takeAttemptOutput(tx, failed), successor);
  return { ...stopWorker(after, transitionContext(tx)), task, successor };
}
