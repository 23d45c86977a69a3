// Writes a plan to the user's folder, all or nothing: the intent is committed first, and a restart finishes it.

import type { Delegation, Direction } from '../../core/model/records/delegation.ts';
import type { EndedTask } from '../../core/model/records/task.ts';
import { CANCELLED, withEnd } from '../../core/model/task.ts';
import { endTask, markApplying, markReported } from '../../core/model/worker.ts';
import { amendDelegation } from '../../core/state/delegations.ts';
import { INDEXES, KEYS } from '../../core/state/keys.ts';
import { amendTask, applyTransition } from '../../core/state/registry.ts';
import { retryCommit } from '../../core/state/retry-commit.ts';
import type { Tx } from '../../core/state/transaction.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';
import { messageOf } from '../../core/util/errors.ts';
import { sentences, someOf } from '../../core/util/text.ts';
import type { RunnerDeps } from '../deps.ts';

export interface WriteOutcome {
  /** Files that the user changed after the plan was made. */
  changed: string[];
  error?: string;
}

function warningOf(direction: Direction, { changed, error }: WriteOutcome): string | undefined {
  if (error) return `The ${direction} failed: ${error}`;
  if (changed.length === 0) return undefined;
  return `bridged stopped during the ${direction}. These files changed meanwhile, and were left alone: ${someOf(changed)}.`;
}

/** Clears the intent, and ends the task if it was waiting for this. A review whose files changed under it runs again. */
async function record(
  tx: Tx,
  taskId: string,
  { direction, stale }: NonNullable<Delegation['writing']>,
  outcome: WriteOutcome,
  resuming: boolean,
): Promise<void> {
  const isWritten = !outcome.error && (resuming || outcome.changed.length === 0);
  const { changes } = (await tx.get(KEYS.delegation(taskId))) ?? {};
  const isStale = stale || (direction === 'apply' && outcome.changed.length > 0) || undefined;
  const state = direction === 'apply' ? 'applied' : 'pending';
  await amendDelegation(tx, taskId, {
    writing: undefined,
    ...(isWritten && { stale: isStale, changes: changes && { ...changes, state } }),
  });

  const task = await tx.get(KEYS.task(taskId));
  const warning = sentences(task?.warning, warningOf(direction, outcome));
  if (!task?.progress?.applying) {
    if (resuming && warning !== task?.warning) await amendTask(tx, taskId, (task) => ({ ...task, warning }));
    return;
  }
  await applyTransition(tx, task.session, (applying, ctx) => {
    const pair = markApplying(applying, undefined);
    if (!isWritten && !outcome.error) return pair.worker.stopping ? endTask(pair, CANCELLED, ctx) : pair;
    const ended = endTask(pair, { phase: 'done' }, ctx);
    return { ...markReported(ended), task: { ...withEnd(ended.task as EndedTask, { unsaved: undefined }), warning } };
  });
}

/** The caller holds the folder's lock, and has committed the intent. */
export async function finishWrite(deps: RunnerDeps, taskId: string, resuming: boolean): Promise<WriteOutcome> {
  const { core } = deps;
  const delegation = await retryCommit(deps, () => readerOf(core).get(KEYS.delegation(taskId)));
  const writing = delegation?.writing;
  if (!writing) return { changed: [] };
  const outcome: WriteOutcome = await deps
    .git()
    .write(taskId, writing.direction, resuming)
    .then(
      (changed) => ({ changed: changed.map((path) => core.redact(path)) }),
      (error) => ({ changed: [], error: core.redact(messageOf(error)) }),
    );
  if (resuming) core.log.warn({ task_id: taskId, ...outcome }, `finished an interrupted ${writing.direction}`);
  await retryCommit(deps, () =>
    transact(core, KEYS.delegation(taskId), (tx) => record(tx, taskId, writing, outcome, resuming)),
  );
  return outcome;
}

/** Runs before any supervisor, so that no snapshot sees a folder that is half written. */
export async function resumeWrites(deps: RunnerDeps): Promise<void> {
  const { core } = deps;
  const index = INDEXES.writing(deps.name);
  for (const taskId of await core.store.list(index, 1000)) {
    await finishWrite(deps, taskId, true);
    await transact(core, index, async (tx) => tx.index(index, taskId, false));
  }
}

/** Deletes the saved files of tasks that have left the history. */
export async function forgetExpiredPlans({ core, git }: RunnerDeps): Promise<void> {
  for (const taskId of await git().planned())
    if (!(await readerOf(core).get(KEYS.delegation(taskId)))) await git().forget(taskId);
}
