import { abortTask, withWorker } from '../desk.ts';
import { KEYS } from '../records.ts';
import { changeDesk, requireTask, saveTask } from '../registry.ts';
import { CANCELLED, finish } from '../task.ts';
import { readerOf } from '../transaction.ts';
import { collect } from './collect.ts';
import { id } from './fields.ts';
import { OWNER, operation } from './operation.ts';

export const cancel = operation(OWNER, { task_id: id }, async (call, { task_id }) => {
  const { core } = call;
  const { session } = await requireTask(readerOf(core), task_id, core.clock.now());
  await changeDesk(core, session, async (desk, at, tx) => {
    const { current, queue } = desk.worker;
    if (current === task_id) return abortTask(desk, CANCELLED, at);
    const queued = queue.includes(task_id) ? await tx.get(KEYS.task(task_id)) : undefined;
    if (!queued) return desk;
    saveTask(tx, queued, finish(queued, CANCELLED, at));
    return withWorker(desk, { queue: queue.filter((other) => other !== task_id) });
  });
  return collect(call, task_id, 0);
});
