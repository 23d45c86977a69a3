// What a caller can do with a delegation's changes. The runner that has the folder does the work.

import * as v from 'valibot';
import type { ChangeAction } from '../model/records/runner.ts';
import { CHANGE_ACTIONS } from '../model/records/runner.ts';
import type { Task } from '../model/records/task.ts';
import { isSettled } from '../model/task.ts';
import { requireReach } from '../policy/access.ts';
import type { Core } from '../ports/core.ts';
import { callRunner } from '../services/runner-rpc.ts';
import { requireFolderRunner } from '../services/runners.ts';
import { delegationOf } from '../state/delegations.ts';
import { requireInHistory } from '../state/history.ts';
import { readerOf } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { pageOfText } from '../views/paging.ts';
import type { TaskView } from '../views/schemas.ts';
import { showTask } from './collect.ts';
import { id, pageFields } from './fields.ts';
import type { Call } from './operation.ts';
import { ANYONE, OWNER, operation } from './operation.ts';

/** Returns the runner that has the task's changes, or throws why there are none to use. */
async function runnerWithChanges(core: Core, task: Task): Promise<string> {
  const delegation = await delegationOf(readerOf(core), task);
  if (!isSettled(task)) throw new BridgeError('conflict', 'The task has not ended yet.', 'Wait for it, or cancel it.');
  if (delegation?.changes) return requireFolderRunner(core, delegation.runner);
  const branch = task.end?.changes?.branch;
  if (branch) {
    const message = "The task is a standing worker's, or an older release made it, so bridged keeps only its branch.";
    throw new BridgeError('conflict', message, `Use git on ${branch}.`);
  }
  throw new BridgeError(
    'conflict',
    'The task has no changes, because it had no worktree or that could not be committed.',
    task.warning,
  );
}

export const readDiff = operation(
  ANYONE,
  { task_id: id, ...pageFields },
  async ({ core, caller, pageBytes }, { task_id, ...page }) => {
    const task = await requireInHistory(readerOf(core), task_id);
    requireReach(caller, task);
    const diff = await callRunner(core, await runnerWithChanges(core, task), { kind: 'diff', taskId: task_id });
    const { text, next_offset } = pageOfText(diff, { bytes: pageBytes, ...page });
    return { next_offset, diff: text };
  },
);

async function act(call: Call, taskId: string, action: ChangeAction, force = false): Promise<TaskView> {
  const { core } = call;
  const task = await requireInHistory(readerOf(core), taskId);
  const runner = await runnerWithChanges(core, task);
  if (action === 'apply' && task.parent)
    throw new BridgeError('conflict', 'A child task is never applied.', 'Use git on its branch.');
  await callRunner(core, runner, { kind: 'change', taskId, action, force });
  return showTask(call, await requireInHistory(readerOf(core), taskId));
}

const force = v.optional(v.pipe(v.boolean(), v.description('Apply a task that is not done.')));

export const apply = operation(OWNER, { task_id: id, force }, (call, { task_id, force }) =>
  act(call, task_id, 'apply', force),
);

export const undo = operation(OWNER, { task_id: id }, (call, { task_id }) => act(call, task_id, 'undo'));

export const discard = operation(OWNER, { task_id: id }, (call, { task_id }) => act(call, task_id, 'discard'));

/** The three above as one, since each tool costs the lead's context. */
export const actOnChanges = operation(
  OWNER,
  { task_id: id, action: v.optional(v.picklist(CHANGE_ACTIONS), 'apply'), force },
  (call, { task_id, action, force }) => act(call, task_id, action, force),
);
