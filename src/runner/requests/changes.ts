// Diff, apply, undo and discard, for a delegation that has ended.

import type { Changes, Delegation, Direction } from '../../core/model/records/delegation.ts';
import type { Instruction } from '../../core/model/records/runner.ts';
import { redactDiff } from '../../core/policy/secrets.ts';
import type { CommitRange, Git } from '../../core/ports/git.ts';
import { amendDelegation } from '../../core/state/delegations.ts';
import { requireInHistory } from '../../core/state/history.ts';
import { KEYS } from '../../core/state/keys.ts';
import { retryCommit } from '../../core/state/retry-commit.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';
import { BridgeError } from '../../core/util/errors.ts';
import { someOf } from '../../core/util/text.ts';
import { repositoryOf, withFolderLock } from '../changes/base.ts';
import { leavePending } from '../changes/leave-pending.ts';
import { finishWrite } from '../changes/write.ts';
import type { RunnerDeps } from '../deps.ts';
import type { Settle } from './lifecycle.ts';
import { stop } from './lifecycle.ts';

const MOST_DIFF_MIB = 32;

type Ended = Delegation & { changes: Changes & CommitRange };

async function readDelegation({ core }: RunnerDeps, taskId: string): Promise<Ended> {
  const delegation = await readerOf(core).get(KEYS.delegation(taskId));
  if (!delegation?.changes) throw new BridgeError('unknown_task', `Task ${taskId} has left the history.`);
  return delegation as Ended;
}

async function requireCommits(git: Git, folder: string, changes: CommitRange): Promise<void> {
  await git.locate(folder);
  await Promise.all([changes.base, changes.commit].map((commit) => git.resolve(folder, commit))).catch(() => {
    throw new BridgeError(
      'conflict',
      `The repository in ${folder} no longer has the task's commit, ${changes.commit}.`,
    );
  });
}

export async function diffOf(deps: RunnerDeps, taskId: string): Promise<string> {
  const git = deps.git(deps.stopped);
  const { changes, ...delegation } = await readDelegation(deps, taskId);
  const folder = repositoryOf(deps, delegation.folder);
  await requireCommits(git, folder, changes);
  const diff = await git.diff(folder, changes, MOST_DIFF_MIB * 2 ** 20);
  if (diff !== undefined) return redactDiff(diff, deps.core.redact);
  throw new BridgeError(
    'too_large',
    `The diff is over ${MOST_DIFF_MIB} MiB.`,
    `Use \`git diff ${changes.base} ${changes.commit}\`.`,
  );
}

function refuseIfMoved(changes: Changes | undefined): void {
  if (changes?.moved_to)
    throw new BridgeError('conflict', `The changes have moved to the follow-up ${changes.moved_to}.`, 'Use that task.');
}

const conflictIn = (paths: string[], direction: Direction): BridgeError =>
  new BridgeError(
    'apply_conflict',
    `Nothing was written, because the ${direction} conflicts with the folder in ${someOf(paths)}.`,
    direction === 'apply'
      ? 'Make the edits from the diff yourself, or delegate again.'
      : 'Take the change out by hand.',
    paths,
  );

async function planApply(git: Git, taskId: string, delegation: Ended): ReturnType<Git['planApply']> {
  const { folder, changes, denyRead } = delegation;
  await requireCommits(git, folder, changes);
  await git.requireMerging(folder);
  const unresolved = await git.unresolved(folder, changes);
  return unresolved.length > 0 ? { conflicts: unresolved } : git.planApply(taskId, folder, changes, denyRead);
}

async function write(deps: RunnerDeps, taskId: string, delegation: Ended, direction: Direction): Promise<void> {
  const git = deps.git(deps.stopped);
  const { conflicts, stale } =
    direction === 'apply'
      ? await planApply(git, taskId, delegation)
      : { ...(await git.planUndo(taskId)), stale: undefined };
  if (conflicts.length > 0) throw conflictIn(conflicts, direction);
  await retryCommit(deps, () =>
    transact(deps.core, KEYS.delegation(taskId), async (tx) => {
      // A follow-up does not wait for the folder's lock.
      refuseIfMoved((await tx.get(KEYS.delegation(taskId)))?.changes);
      await amendDelegation(tx, taskId, { writing: { direction, stale } });
    }),
  );
  const { changed, error } = await finishWrite(deps, taskId, false);
  if (error) throw new BridgeError('conflict', `The ${direction} failed: ${error}`);
  if (changed.length > 0) throw conflictIn(changed, direction);
}

export async function actOnChanges(
  deps: RunnerDeps,
  settle: Settle,
  { taskId, action, force }: Extract<Instruction, { kind: 'change' }>,
): Promise<undefined> {
  const { core } = deps;
  const task = await requireInHistory(readerOf(core), taskId);
  // Removing the worktree would bring the branch back.
  if (action === 'discard' && (await readerOf(core).get(KEYS.worker(task.session)))?.id === task.workerId)
    await stop(deps, settle, task.session);

  const { folder } = await readDelegation(deps, taskId);
  await withFolderLock(deps, action === 'discard' ? repositoryOf(deps, folder) : folder, async () => {
    const delegation = await readDelegation(deps, taskId);
    const { state } = delegation.changes;
    refuseIfMoved(delegation.changes);
    if (state === { apply: 'applied', undo: 'pending', discard: 'discarded' }[action]) return;
    if (state === 'discarded') throw new BridgeError('conflict', 'The changes have been discarded.');
    if (action === 'apply' && task.phase !== 'done' && !force)
      throw new BridgeError(
        'conflict',
        `The task is ${task.phase}, not done.`,
        'Read its diff, and apply it with force if you want it all the same.',
      );
    if (action !== 'discard') return write(deps, taskId, delegation, action);

    if (state === 'applied') throw new BridgeError('conflict', 'The changes have been applied.', 'Undo them first.');
    await leavePending(deps, taskId, 'discarded', () =>
      deps.git().deleteBranch(repositoryOf(deps, folder), delegation.changes),
    );
    await deps.git().forget(taskId);
  });
}
