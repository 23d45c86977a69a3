import { readdir } from 'node:fs/promises';
import type { CommitRange } from '../../core/ports/git.ts';
import { snapshot } from './snapshot.ts';
import {
  ABSENT,
  commitTree,
  fields,
  type GitContext,
  lstatOf,
  onDisk,
  shown,
  type TreeChange,
  treeChanges,
} from './trees.ts';

export interface Merge {
  /** A commit of the folder as it is now. */
  snapshot: string;
  /** It has markers where the text conflicts. */
  tree: string;
  /** What the folder lacks of `tree`. */
  writes: TreeChange[];
  conflicts: string[];
}

/** The folders above a raw path, outermost first. */
export const parentsOf = (path: string): string[] => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));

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

/** A three-way merge of the changes with the checkout's files, which writes none of them. */
export async function mergeWithFolder(
  context: GitContext,
  root: string,
  { base, commit }: CommitRange,
): Promise<Merge> {
  const { git } = context;
  const { base: now } = await snapshot(context, root);
  // merge-tree finds the base by history, so each side is committed again with only that parent.
  const sides = await Promise.all([now, commit].map((side) => commitTree(git, root, `${side}^{tree}`, [base], side)));
  const merged = await git(root, ['merge-tree', '--write-tree', '--name-only', '--no-messages', '-z', ...sides], {
    bytes: true,
    alsoExits: 1,
  });
  const [tree = '', ...clashes] = fields(merged);
  const writes = await treeChanges(git, root, now, tree);

  // The snapshot lacks ignored and very large files, so the merge knows nothing of them.
  const deleted = new Set(writes.filter(({ modes }) => modes[1] === ABSENT).map(({ path }) => path));
  for (const { path, modes } of writes)
    if (modes[0] === ABSENT && (await isObstructed(root, path, deleted))) clashes.push(path);
  // git appends the side's commit to the name of a file that clashes with a folder.
  const conflicts = clashes.map((path) => shown(path).replace(/~[\da-f]{40,}$/, ''));
  return { snapshot: now, tree, writes, conflicts: [...new Set(conflicts)] };
}
