// All that git does with a worktree's files. `boxed-files.ts` does the same where a sandboxed worker may have written.
import { existsSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Worktree } from '../../core/model/records/worker.ts';
import type { RunGit } from './command.ts';
import { type IsDenied, type Staged, type Staging, stageFiles } from './staging.ts';
import { copySubmodules, isEdited, submodulesWithWork } from './submodules.ts';
import { type GitContext, indexOf, NOT_SPARSE, shown, type TreeChange, withChanges, withScratch } from './trees.ts';

export interface WorktreeFiles {
  /** For refs and objects. */
  context: GitContext;
  stage(): Promise<Staged>;
  write(changes: TreeChange[]): Promise<void>;
  /** Brings the index up to `HEAD`. */
  resetIndex(): Promise<unknown>;
  /** Has the worker's own `git status` compare with the merge. */
  followMerge(merged: string): Promise<unknown>;
  /** Checks out the submodules of that commit, from the user's checkout. */
  moveSubmodules(root: string, commit: string): Promise<unknown>;
  submodulesWithWork(tree: string): Promise<string[]>;
  /** The git dir that holds a stash or a branch of the worker's, if that would go with the worktree. */
  shelvedIn(): Promise<string | undefined>;
}

/** `git` is the one that may look into a nested repository. */
export const stagingOf = (git: RunGit, { path, base }: Worktree, isDenied?: IsDenied): Staging => ({
  root: path,
  // git can record a nested repository only if that has a commit.
  includes: async (name) =>
    !name.endsWith('/') || (await git(join(path, shown(name)), ['rev-parse', '--revs-only', 'HEAD'])) !== '',
  tracked: base,
  isDenied,
  settings: ['core.fileMode=true'],
});

export function plainFiles(context: GitContext, worktree: Worktree, isDenied?: IsDenied): WorktreeFiles {
  const { git } = context;
  const { path } = worktree;
  const resetIndex = (): Promise<unknown> => git(path, ['reset', '-q'], { settings: [NOT_SPARSE] });
  const staging = <T>(use: (staged: Staged, index: string) => Promise<T>): Promise<T> =>
    withScratch(context, async (scratch) => {
      // Without its link, git would find whatever repository lies above the folder.
      if (!existsSync(join(path, '.git'))) throw new Error('its .git file has gone');
      const index = join(scratch, 'index');
      return use(await stageFiles(git, { ...stagingOf(git, worktree, isDenied), index }), index);
    });

  return {
    context,
    stage: () => staging(async (staged) => staged),
    write: (changes) =>
      staging(async ({ tree }, index) => {
        const target = await withChanges(context, path, tree, changes);
        await git(path, ['read-tree', '--reset', '-u', target], { index, settings: [NOT_SPARSE] });
        await copyFile(index, await indexOf(git, path));
      }),
    resetIndex,
    // The index that `write` left lacks the denied files.
    followMerge: async () => isDenied && resetIndex(),
    moveSubmodules: (root, commit) => copySubmodules(git, root, path, commit),
    submodulesWithWork: (tree) =>
      submodulesWithWork(git, (root, commit) => isEdited(context, root, commit), path, tree),
    shelvedIn: async () => undefined,
  };
}
