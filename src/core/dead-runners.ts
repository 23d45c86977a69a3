// What becomes of the workers of a runner that has died and not come back.
import { endTask, isAttached, withWorker } from './desk.ts';
import { KEYS, type Worker } from './records.ts';
import { amendTask, applyToDesk, saveWorker } from './registry.ts';
import { workersOf } from './roster.ts';
import type { Runner } from './runners.ts';
import { failure, withChanges } from './task.ts';
import type { Tx } from './transaction.ts';

async function dismiss(tx: Tx, runner: string, name: string): Promise<Worker | undefined> {
  const lost = failure('worker_lost', `Its runner, ${runner}, stopped and did not come back in time.`);
  const ended = await applyToDesk(tx, name, (desk, at) => ({
    ...withWorker(endTask(desk, lost, at), { stopping: true }),
    endQueue: lost,
  }));
  const worker = await tx.get(KEYS.worker(name));
  const { unsaved, worktree } = ended?.worker ?? {};
  if (unsaved) {
    const warning = `Its changes are in ${worktree?.path} on runner ${runner}, which commits them to ${worktree?.branch} if it comes back.`;
    tx.later(() => amendTask(tx, unsaved, (task) => withChanges(task, { warning })));
  }
  await saveWorker(tx, worker, undefined);
  return worker;
}

/**
 * Fails their tasks and frees their names and places, unless the lease has been renewed since it was read. Attached
 * workers need a runner only for their timers, so they go to the `heir`, or wait for one.
 */
export async function giveUpRunner(
  tx: Tx,
  { name, instance, expiresAt }: Runner,
  heir: string | undefined,
): Promise<void> {
  const lease = await tx.get(KEYS.lease(name));
  if (lease?.instance !== instance || lease.expiresAt !== expiresAt) return;
  if (await tx.get(KEYS.fence(name))) tx.remove(KEYS.fence(name));
  let waitsForHeir = false;
  for (const one of workersOf(await tx.get(KEYS.roster), name)) {
    const worker = await tx.get(KEYS.worker(one));
    if (worker && isAttached(worker)) {
      if (heir) await saveWorker(tx, worker, { ...worker, runner: heir });
      else waitsForHeir = true;
      continue;
    }
    const dismissed = await dismiss(tx, name, one);
    const remains = (await tx.get(KEYS.remains(name)))?.workers ?? [];
    if (dismissed && !dismissed.held) tx.put(KEYS.remains(name), { workers: [...remains, dismissed] });
  }
  if (waitsForHeir) return;
  tx.remove(KEYS.lease(name));
  tx.put(KEYS.runners, { names: ((await tx.get(KEYS.runners))?.names ?? []).filter((other) => other !== name) });
  tx.afterCommit(() => tx.core.log.warn({ runner: name }, 'gave up on a runner'));
}
