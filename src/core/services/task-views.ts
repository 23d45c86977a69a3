// Views of a task that need its delegation's record.

import type { Task } from '../model/records/task.ts';
import type { Core } from '../ports/core.ts';
import { changesOf } from '../state/delegations.ts';
import { KEYS } from '../state/keys.ts';
import { type Reader, readerOf } from '../state/transaction.ts';
import type { BriefTask } from '../views/brief.ts';
import { withFewFiles } from '../views/paging.ts';
import type { TaskView } from '../views/schemas.ts';
import { titledSummary } from '../views/task.ts';

const FILES_IN_A_LIST = 5;

export async function listedTask(reader: Reader, task: Task): Promise<TaskView> {
  const { changes } = await changesOf(reader, task);
  return withFewFiles({ ...titledSummary(task), changes }, FILES_IN_A_LIST);
}

export async function withShortDiff(core: Core, task: TaskView): Promise<BriefTask> {
  const delegation = task.changes && (await readerOf(core).get(KEYS.delegation(task.task_id)));
  return { ...task, shortDiff: delegation?.shortDiff };
}

export const isApplied = async (core: Core, taskId: string): Promise<boolean> =>
  (await readerOf(core).get(KEYS.delegation(taskId)))?.changes?.state === 'applied';
