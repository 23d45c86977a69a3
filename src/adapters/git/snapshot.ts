import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { someOf } from '../../core/util/text.ts';
import { withDeniedFrom } from './denied.ts';
import { type IsDenied, stageFiles } from './staging.ts';
import { commitTree, type GitContext, lstatOf, shown, withScratch } from './trees.ts';

export const MOST_UNTRACKED_BYTES = 10_000_000;

export interface Snapshot {
  base: string;
  warning?: string;
}

/** A checkout's files as they are on disk. */
export interface WorkingTree {
  tree: string;
  /** Returns a commit of `tree`. That is `HEAD` itself if nothing is uncommitted. */
  commit(): Promise<string>;
  /** The untracked files that `tree` lacks for their size. */
  tooLarge: string[];
}

export async function workingTreeOf(context: GitContext, root: string, isDenied?: IsDenied): Promise<WorkingTree> {
  const { git } = context;
  // A `state_dir` in the project holds the owner's token, and every worker's worktree.
  const state = `${await realpath(context.stateDir).catch(() => context.stateDir)}/`;
  const tooLarge: string[] = [];
  async function includes(path: string): Promise<boolean> {
    if (path.endsWith('/') || (state.length > root.length + 1 && join(root, shown(path)).startsWith(state)))
      return false;
    const fits = ((await lstatOf(root, path))?.size ?? 0) <= MOST_UNTRACKED_BYTES;
    if (!fits) tooLarge.push(shown(path));
    return fits;
  }
  const staged = await withScratch(context, (scratch) =>
    stageFiles(git, { root, index: join(scratch, 'index'), includes, isDenied }),
  );

  const [head, headTree] = (await git(root, ['rev-parse', '--revs-only', 'HEAD', 'HEAD^{tree}'])).split('\n');
  const tree = await withDeniedFrom(context, root, staged.tree, head, isDenied);
  const commit = async (): Promise<string> =>
    head && tree === headTree ? head : commitTree(git, root, tree, head ? [head] : [], 'Uncommitted work');
  return { tree, commit, tooLarge };
}

export async function snapshot(context: GitContext, root: string, isDenied?: IsDenied): Promise<Snapshot> {
  const { commit, tooLarge } = await workingTreeOf(context, root, isDenied);
  const base = await commit();
  if (tooLarge.length === 0) return { base };
  return {
    base,
    warning: `These untracked files are over 10 MB, so the worker does not have them: ${someOf(tooLarge.sort())}.`,
  };
}
