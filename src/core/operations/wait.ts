import * as v from 'valibot';
import { isFinal } from '../model/task.ts';
import { awaitTasks, showTask } from './collect.ts';
import { DEFAULT_WAIT_S, id, waitSeconds } from './fields.ts';
import { ANYONE, blocking, operation } from './operation.ts';

export const wait = operation(
  ANYONE,
  {
    task_ids: v.pipe(v.array(id), v.nonEmpty('must name at least one task'), v.maxLength(1000)),
    mode: v.optional(v.picklist(['any', 'all']), 'any'),
    wait_s: waitSeconds(DEFAULT_WAIT_S),
  },
  (call, { task_ids, mode, wait_s }) =>
    blocking(call, wait_s, async () => {
      const tasks = await awaitTasks(call, [...new Set(task_ids)], mode, wait_s);
      // The results share one page, since a client cuts the answer as a whole.
      const bytes = call.pageBytes && call.pageBytes / Math.max(1, tasks.filter(isFinal).length);
      return { tasks: await Promise.all(tasks.map((task) => showTask(call, task, { bytes }))) };
    }),
);
