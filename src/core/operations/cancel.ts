import { requireMaker } from '../auth.ts';
import { cancelTask } from '../family.ts';
import { KEYS } from '../records.ts';
import { requireTask } from '../registry.ts';
import { readerOf, transact } from '../transaction.ts';
import { collect } from './collect.ts';
import { id } from './fields.ts';
import { ANYONE, operation } from './operation.ts';

export const cancel = operation(ANYONE, { task_id: id }, async (call, { task_id }) => {
  const { core, caller } = call;
  const task = await requireTask(readerOf(core), task_id, core.clock.now());
  requireMaker(caller, task);
  await transact(core, KEYS.worker(task.session), (tx) => cancelTask(tx, task_id));
  return collect(call, task_id, 0);
});
