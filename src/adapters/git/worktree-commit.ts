// Commits a worker's work, without what only the set-up wrote.
import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import type { Worktree } from '../../core/model/records/worker.ts';
import { boxedFiles } from './boxed-files.ts';
import { deniedBy, withDeniedFrom } from './denied.ts';
import { besideOf } from './private-dir.ts';
import { isWholeRef, refOf } from './repository.ts';
import type { IsDenied } from './staging.ts';
import { commitTree, type GitContext, SUBMODULE, shown, type TreeChange, treeChanges, withChanges } from './trees.ts';
import { plainFiles, type WorktreeFiles } from './worktree-files.ts';

export const lateBranchOf = ({ branch }: Worktree): string => `${branch}-late`;

/** Holds the tree that the set-up left, which `git gc` would otherwise prune. */
export const setupRefOf = ({ path }: Pick<Worktree, 'path'>): string => `refs/bridged/setup/${basename(path)}`;

export type Files = WorktreeFiles & { isDenied?: IsDenied };

export async function filesOf(context: GitContext, worktree: Worktree): Promise<Files> {
  const isDenied = await deniedBy(context, worktree.denyRead);
  // The caller's record may be older than the start of a sandboxed child.
  const isBoxed = worktree.sandboxed || existsSync(besideOf(worktree).folder);
  return { ...(await (isBoxed ? boxedFiles : plainFiles)(context, worktree, isDenied)), isDenied };
}

/** Returns the worktree's files twice: all of them, and the worker's work, which lacks what only the set-up wrote. */
export async function treesOf(
  { context, stage, isDenied }: Files,
  { path, base, ready }: Worktree,
): Promise<{ all: string; work: string; leftOut: string[] }> {
  const { git } = context;
  const { tree, leftOut } = await stage();
  const all = await withDeniedFrom(context, path, tree, base, isDenied);
  const backToBase = ready ? await treeChanges(git, path, ready.tree, base) : [];
  if (!ready || backToBase.length === 0) return { all, work: all, leftOut };
  const touched = new Set((await treeChanges(git, path, ready.tree, all)).map((change) => change.path));
  const undoSetup = backToBase.filter((change) => !touched.has(change.path));
  return { all, work: await withChanges(context, path, all, undoSetup), leftOut };
}

/** Refs and objects are shared, so the project will do once the lead has removed its own worktree. */
export const repositoryOf = (context: GitContext, { origin }: Worktree): string =>
  existsSync(origin) ? origin : context.projectFolder;

export const tipOf = (context: GitContext, worktree: Worktree, branch = worktree.branch): Promise<string> =>
  context.git(repositoryOf(context, worktree), ['rev-parse', '--quiet', '--verify', refOf(branch)], { alsoExits: 1 });

export async function keepSetupTree(run: GitContext['git'], worktree: Worktree, tree: string): Promise<void> {
  const holder = await commitTree(run, worktree.path, tree, [], "What a tier's setup left");
  await run(worktree.path, ['update-ref', setupRefOf(worktree), holder]);
}

/** Returns the new tip, and where there is work that is not in it. */
export async function commitWorktree(
  context: GitContext,
  worktree: Worktree,
  message: string,
  branch = worktree.branch,
): Promise<{ tip: string; nested: string[]; shelvedIn?: string }> {
  const files = await filesOf(context, worktree);
  const { git } = files.context;
  const { path, base } = worktree;
  const old = (await tipOf(context, worktree)) || base;
  const { all, work, leftOut } = await treesOf(files, worktree);
  // The worker may have committed, on this branch or off it.
  const head = await git(path, ['rev-parse', '--revs-only', 'HEAD']);
  const parents =
    head && head !== old ? (await git(path, ['merge-base', '--independent', old, head])).split('\n') : [old];
  const isCommitted = parents.length === 1 && work === (await git(path, ['rev-parse', `${parents[0]}^{tree}`]));
  const earlier = branch === worktree.branch ? '' : await tipOf(context, worktree, branch);
  const tip = isCommitted
    ? (parents[0] as string)
    : await commitTree(git, path, work, [...parents, earlier].filter(Boolean), message);
  if (tip !== old || branch === worktree.branch) await git(path, ['update-ref', refOf(branch), tip]);
  if (!isCommitted && branch === worktree.branch) {
    if (isWholeRef(branch)) await git(path, ['update-ref', '--no-deref', 'HEAD', tip]);
    await files.resetIndex().catch(() => {});
  }
  const moved = (await treeChanges(git, path, base, tip))
    .filter(({ modes }) => modes[1] === SUBMODULE)
    .map((change) => change.path);
  const nested = [...[...moved, ...leftOut].map(shown), ...(await files.submodulesWithWork(all))];
  return { tip, nested: [...new Set(nested)], shelvedIn: await files.shelvedIn() };
}

/** What has changed in the worktree since that commit. */
export async function driftOf(files: Files, worktree: Worktree, commit: string): Promise<TreeChange[]> {
  const changes = await treeChanges(files.context.git, worktree.path, commit, (await treesOf(files, worktree)).work);
  return changes.filter(({ path }) => !files.isDenied?.(path));
}
