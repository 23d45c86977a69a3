import { readdir } from 'node:fs/promises';
import type { CommitRange } from '../../core/ports/git.ts';
import type { RunGit } from './command.ts';
import { type WorkingTree, workingTreeOf } from './snapshot.ts';
import type { IsDenied } from './staging.ts';
import {
  ABSENT,
  commitTree,
  fields,
  type GitContext,
  lstatOf,
  onDisk,
  parentsOf,
  shown,
  type TreeChange,
  treeChanges,
} from './trees.ts';

/** git labels a conflict with the side's commit: in its markers, and after the name of a file that clashes with a folder. */
const MARKER = '^(<+|>+) [0-9a-f]{40}';
const SET_ASIDE = /~[\da-f]{40,}$/;

export interface Merge {
  folder: WorkingTree;
  /** What has changed in the folder since the base. */
  incoming: TreeChange[];
  /** It has markers where the text conflicts. */
  tree: string;
  /** What the folder lacks of `tree`. */
  writes: TreeChange[];
  conflicts: string[];
}

/** Whether something on disk, apart from the files that are to be deleted, stands where a new file is to go. */
export async function isObstructed(root: string, path: string, deleted: Set<string>): Promise<boolean> {
  for (const parent of parentsOf(path)) {
    const found = await lstatOf(root, parent);
    if (!found?.isDirectory()) return found !== undefined && !deleted.has(parent);
  }
  const found = await lstatOf(root, path);
  if (!found?.isDirectory()) return found !== undefined && !deleted.has(path);
  for (const name of await readdir(onDisk(root, path), 'latin1'))
    if (await isObstructed(root, `${path}/${name}`, deleted)) return true;
  return false;
}

/** Returns the merged tree, and then the paths that conflict. */
async function mergeTrees(git: RunGit, root: string, base: string, trees: string[]): Promise<string[]> {
  // merge-tree finds the base by history, so each side is committed with only that parent.
  const sides = await Promise.all(trees.map((tree) => commitTree(git, root, tree, [base], tree)));
  const flags = ['--write-tree', '--name-only', '--no-messages', '-z'];
  return fields(await git(root, ['merge-tree', ...flags, ...sides], { bytes: true, alsoExits: 1 }));
}

/** A three-way merge of the changes with the checkout's files, which writes none of them. */
export async function mergeWithFolder(
  context: GitContext,
  root: string,
  { base, commit }: CommitRange,
  isDenied?: IsDenied,
): Promise<Merge> {
  const { git } = context;
  const folder = await workingTreeOf(context, root, isDenied);
  const [baseTree = '', workersTree = ''] = (
    await git(root, ['rev-parse', `${base}^{tree}`, `${commit}^{tree}`])
  ).split('\n');
  const incoming = await treeChanges(git, root, baseTree, folder.tree);
  const [tree = '', ...clashes] =
    incoming.length === 0 ? [workersTree] : await mergeTrees(git, root, base, [folder.tree, workersTree]);
  const writes = await treeChanges(git, root, folder.tree, tree);

  // The snapshot lacks ignored and very large files, so the merge knows nothing of them.
  const deleted = new Set(writes.filter(({ modes }) => modes[1] === ABSENT).map(({ path }) => path));
  for (const { path, modes } of writes)
    if (modes[0] === ABSENT && (await isObstructed(root, path, deleted))) clashes.push(path);
  // The merge follows a file that the user has renamed, even to a denied name.
  clashes.push(...writes.map(({ path }) => path).filter((path) => isDenied?.(path)));
  const conflicts = clashes.map((path) => shown(path).replace(SET_ASIDE, ''));
  return { folder, incoming, tree, writes, conflicts: [...new Set(conflicts)] };
}

/** The files in which a merge's conflict is still there. */
export async function unresolvedIn(
  { git }: GitContext,
  root: string,
  { base, commit }: CommitRange,
): Promise<string[]> {
  const listed = async (...flags: string[]): Promise<string[]> =>
    fields(await git(root, ['diff-tree', '-r', '-z', '--name-only', '--no-renames', ...flags, base, commit]));
  const setAside = (await listed('--diff-filter=A')).filter((path) => SET_ASIDE.test(path));
  const marked: string[] = [];
  // -G also finds a file whose markers the worker has removed. Without --text it skips one that has `-diff`.
  for (const path of await listed(`-G${MARKER}`, '--text', '--diff-filter=d'))
    if (new RegExp(MARKER, 'm').test(await git(root, ['cat-file', 'blob', `${commit}:${path}`]))) marked.push(path);
  return [...marked, ...setAside];
}
