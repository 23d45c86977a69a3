import { requireCreator } from '../policy/access.ts';
import { KEYS } from '../state/keys.ts';
import { cancelTask, requireTask } from '../state/registry.ts';
import { readerOf, transact } from '../state/transaction.ts';
import { collect } from './collect.ts';
import { id } from './fields.ts';
import { ANYONE, operation } from './operation.ts';

export const cancel = operation(ANYONE, { task_id: id }, async (call, { task_id }) => {
  const { core, caller } = call;
  const task = await requireTask(readerOf(core), task_id, core.clock.now());
  requireCreator(caller, task);
  await transact(core, KEYS.worker(task.session), (tx) => cancelTask(tx, task_id));
  return collect(call, task_id, 0);
});
