import { requireCreator } from '../policy/access.ts';
import { KEYS } from '../state/keys.ts';
import { cancelTask, requireTask } from '../state/registry.ts';
import { readerOf, transact } from '../state/transaction.ts';
import { collect } from './collect.ts';
import { id } from './fields.ts';
import { ANYONE, operation } from './operation.ts';

const APPLY_WAIT_S = 10;

export const cancel = operation(ANYONE, { task_id: id }, async (call, { task_id }) => {
  const { core, caller } = call;
  const task = await requireTask(readerOf(core), task_id, core.clock.now());
  requireCreator(caller, task);
  await transact(core, KEYS.worker(task.session), (tx) => cancelTask(tx, task_id));
  // A task that is being applied cannot be cancelled, and is about to end.
  const isApplying = (await readerOf(core).get(KEYS.task(task_id)))?.progress?.applying;
  return collect(call, task_id, isApplying ? APPLY_WAIT_S : 0);
});
