// Removes one artifact, unless something has begun to need it since it was judged.

import { basename } from 'node:path';
import { type Artifact, isInUse } from '../../core/policy/artifacts.ts';
import { KEYS } from '../../core/state/keys.ts';
import { readInUse } from '../../core/state/known-tasks.ts';
import { readerOf } from '../../core/state/transaction.ts';
import { repositoryOf, withFolderLock } from '../changes/base.ts';
import { leavePending } from '../changes/leave-pending.ts';
import type { RunnerDeps } from '../deps.ts';
import { removeFolder } from '../remove-folder.ts';
import { foldersOf } from './find.ts';

const OVERTAKEN = 'it was used while gc ran';

/** Changes that the user has merged with git count as applied from now on. */
function removeBranch(deps: RunnerDeps, { name, commit = '', state, task }: Artifact): Promise<void> {
  const remove = (): Promise<void> => deps.git().deleteBranch(deps.projectFolder, { branch: name, commit });
  const isPending = task?.isInHistory && task.state === 'pending' && task.own?.name === name;
  if (!isPending || (state !== 'pending' && state !== 'merged')) return remove();
  return leavePending(deps, task.id, state === 'merged' ? 'applied' : 'discarded', remove);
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
