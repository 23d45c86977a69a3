import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Git } from '../../core/ports/git.ts';
import type { Sandbox } from '../../core/ports/sandbox.ts';
import { sha256 } from '../../core/util/hashing.ts';
import type { Project } from '../config/directories.ts';
import { endTree } from '../processes.ts';
import { branches } from './branches.ts';
import { gitRunner } from './command.ts';
import { folderMounts, releaseFolder } from './folder-mounts.ts';
import { folderWriter } from './folder-writer.ts';
import { ensurePrivateDir, sourceOf, worktreeMounts } from './private-dir.ts';
import { repository } from './repository.ts';
import { worktreeMerging } from './worktree-merging.ts';
import { worktrees } from './worktrees.ts';

/** `owner` tells this runner's processes and files from those of another runner or command with the same state folder. */
export function gitFor(
  { folder, env }: Project,
  stateDir: string,
  owner: string,
  sandbox: Sandbox,
): (signal?: AbortSignal) => Git {
  const mark = `git-${sha256(`${stateDir} ${owner}`).slice(0, 16)}`;
  const scratchDir = join(stateDir, 'scratch', mark);
  const gitToTheEnd = gitRunner(env, mark, undefined, folder);
  const shared = { gitToTheEnd, sandbox, env, projectFolder: folder, stateDir, scratchDir };
  return (signal) => {
    const context = { ...shared, git: gitRunner(env, mark, signal, folder) };
    return {
      ...repository(context),
      ...branches(context),
      ...worktrees(context),
      ...worktreeMerging(context),
      ...folderWriter(context),
      async mountsFor({ id, cwd, worktree }) {
        if (!worktree) return folderMounts(context, cwd, id);
        const source = await sourceOf(context, worktree);
        await ensurePrivateDir(context, worktree, source);
        return worktreeMounts(context, worktree, source);
      },
      releaseMounts: ({ id, cwd }) => releaseFolder(cwd, id),
      async recover() {
        await endTree(mark, undefined);
        await rm(scratchDir, { recursive: true, force: true });
      },
    };
  };
}
