// What becomes of the workers of a runner that has died and not come back.

import type { Worker } from '../model/records/worker.ts';
import { failure } from '../model/task.ts';
import { endTask, isAttached, markApplying, withWorker } from '../model/worker.ts';
import { KEYS } from '../state/keys.ts';
import { applyTransition, saveWorker, saveWorkOf } from '../state/registry.ts';
import type { Tx } from '../state/transaction.ts';
import { workersOf } from '../state/worker-index.ts';
import type { Runner } from './runners.ts';

async function failWorker(tx: Tx, runner: string, name: string): Promise<Worker | undefined> {
  const lost = failure('worker_lost', `Its runner, ${runner}, stopped and did not come back in time.`);
  const ended = await applyTransition(tx, name, (pair, ctx) => ({
    ...withWorker(endTask(markApplying(pair, undefined), lost, ctx), { stopping: true }),
    endQueue: lost,
  }));
  const worker = await tx.get(KEYS.worker(name));
  const { unsaved, worktree } = ended?.worker ?? {};
  if (unsaved) {
    const warning = `Its changes are in ${worktree?.path} on runner ${runner}, which commits them to ${worktree?.branch} if it comes back.`;
    tx.later(() => saveWorkOf(tx, unsaved, { warning }));
  }
  saveWorker(tx, worker, undefined);
  return worker;
}

/**
 * Fails a dead runner's tasks and frees its workers' names and slots, unless its lease was just renewed. Attached
 * workers need a runner only for their timers, so they go to the `successor`, or wait for one.
 */
export async function failOverRunner(
  tx: Tx,
  { name, instance, expiresAt }: Runner,
  successor: string | undefined,
): Promise<void> {
  const lease = await tx.get(KEYS.lease(name));
  if (lease?.instance !== instance || lease.expiresAt !== expiresAt) return;
  if (await tx.get(KEYS.fence(name))) tx.remove(KEYS.fence(name));
  let needsSuccessor = false;
  for (const one of workersOf(await tx.get(KEYS.workerIndex), name)) {
    const worker = await tx.get(KEYS.worker(one));
    if (worker && isAttached(worker)) {
      if (successor) saveWorker(tx, worker, { ...worker, runner: successor });
      else needsSuccessor = true;
      continue;
    }
    const removed = await failWorker(tx, name, one);
    const orphans = (await tx.get(KEYS.orphans(name)))?.workers ?? [];
    if (removed && !removed.held) tx.put(KEYS.orphans(name), { workers: [...orphans, removed] });
  }
  if (needsSuccessor) return;
  tx.remove(KEYS.lease(name));
  tx.put(KEYS.runners, { names: ((await tx.get(KEYS.runners))?.names ?? []).filter((other) => other !== name) });
  tx.afterCommit(() => tx.core.log.warn({ runner: name }, 'gave up on a runner'));
}
