// Removes one artifact, unless something has begun to need it since it was judged.

import { basename } from 'node:path';
import type { Changes } from '../../core/model/records/delegation.ts';
import { type Artifact, isInUse } from '../../core/policy/artifacts.ts';
import { amendDelegation } from '../../core/state/delegations.ts';
import { KEYS } from '../../core/state/keys.ts';
import { readInUse } from '../../core/state/known-tasks.ts';
import { retryCommit } from '../../core/state/retry-commit.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';
import { repositoryOf, withFolderLock } from '../changes/base.ts';
import type { RunnerDeps } from '../deps.ts';
import { removeFolder } from '../remove-folder.ts';
import { foldersOf } from './find.ts';

const OVERTAKEN = 'it was used while gc ran';

const changeState = (deps: RunnerDeps, taskId: string, from: Changes['state'], to: Changes['state']): Promise<void> =>
  retryCommit(deps, () =>
    transact(deps.core, KEYS.delegation(taskId), async (tx) => {
      const { changes } = (await tx.get(KEYS.delegation(taskId))) ?? {};
      if (changes?.state === to) return;
      if (!changes || changes.state !== from) throw new Error(OVERTAKEN);
      await amendDelegation(tx, taskId, { changes: { ...changes, state: to } });
    }),
  );

/** Pending changes are discarded before their branch goes, since a follow-up does not wait for the folder's lock. */
async function removeBranch(deps: RunnerDeps, { name, commit = '', state, task }: Artifact): Promise<void> {
  const discards = state === 'pending' && task?.isInHistory && task.state === 'pending' && task.own?.name === name;
  if (discards) await changeState(deps, task.id, 'pending', 'discarded');
  try {
    await deps.git().deleteBranch(deps.projectFolder, { branch: name, commit });
  } catch (error) {
    if (discards) await changeState(deps, task.id, 'discarded', 'pending');
    throw error;
  }
}

async function removeIfUnused(deps: RunnerDeps, artifact: Artifact): Promise<void> {
  const { kind, name, task } = artifact;
  const now = task && (await readerOf(deps.core).get(KEYS.delegation(task.id)))?.changes?.state;
  const hasChanged = now !== undefined && now !== task?.state && now !== 'discarded';
  if (hasChanged || isInUse(artifact, await readInUse(deps.core, deps.name))) throw new Error(OVERTAKEN);
  if (kind === 'branch') return removeBranch(deps, artifact);
  for (const folder of foldersOf(artifact)) await removeFolder(folder);
  if (kind === 'worktree') await deps.git().forgetWorktree(deps.projectFolder, name);
}

/** Takes the lock of whatever else could use the artifact: a follow-up's claim on a path, or an apply or an undo. */
export async function removeArtifact(deps: RunnerDeps, artifact: Artifact): Promise<void> {
  const { kind, name, task } = artifact;
  const remove = (): Promise<void> => removeIfUnused(deps, artifact);
  if (kind === 'worktree') return deps.core.locks(`worktree ${basename(name)}`, remove);
  const delegation = task && kind !== 'conversation' && (await readerOf(deps.core).get(KEYS.delegation(task.id)));
  return delegation ? withFolderLock(deps, repositoryOf(deps, delegation.folder), remove) : remove();
}
