import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { RunGit } from './command.ts';
import { stageFiles } from './staging.ts';
import { type GitContext, SUBMODULE, withScratch } from './trees.ts';

export const BRANCHES_AND_STASH = ['--branches', '--glob=refs/stas[h]'];

async function submodulesOf(git: RunGit, root: string, tree: string): Promise<{ path: string; commit: string }[]> {
  const listed = await git(root, ['ls-tree', '-r', '-z', tree]);
  const entries = listed.matchAll(new RegExp(`(?<=^|\\0)${SUBMODULE} commit (\\w+)\\t([^\\0]+)`, 'g'));
  return [...entries].map(([, commit = '', path = '']) => ({ path, commit }));
}

const isCheckedOut = (folder: string): boolean => existsSync(join(folder, '.git'));

/** The git that writes in the worktree, and where that git can fetch one of the user's checkouts. */
interface Receiver {
  git: RunGit;
  offer(checkout: string): Promise<string>;
}

/** Clones the user's own checkouts, so that no network is needed. Returns the submodules that differ from the user's. */
export async function copySubmodules(
  git: RunGit,
  from: string,
  to: string,
  tree: string,
  receiver: Receiver = { git, offer: async (checkout) => checkout },
): Promise<string[]> {
  const differing: string[] = [];
  const options = { settings: ['protocol.file.allow=always'] };
  for (const { path, commit } of await submodulesOf(git, from, tree)) {
    const [source, target] = [join(from, path), join(to, path)];
    if (!isCheckedOut(source)) continue;
    try {
      const offered = await receiver.offer(source);
      // Through a hard link, a worker could change the user's own objects.
      const clone = ['clone', '-q', '--no-checkout', '--no-hardlinks', '--template=', offered, target];
      if (isCheckedOut(target)) await receiver.git(target, ['fetch', '-q', offered, 'HEAD'], options);
      else await receiver.git(to, clone, options);
      await receiver.git(target, ['checkout', '-q', '--detach', commit]);
      const inner = await copySubmodules(git, source, target, commit, receiver);
      differing.push(...inner.map((name) => `${path}/${name}`));
      if (await git(source, ['status', '--porcelain', '--untracked-files=no'])) differing.push(path);
    } catch {
      differing.push(path);
    }
  }
  return differing;
}

/** Whether a submodule's files differ from that commit. */
export async function isEdited(context: GitContext, root: string, commit: string): Promise<boolean> {
  const { git } = context;
  const includes = async (path: string): Promise<boolean> => !path.endsWith('/');
  const { tree, leftOut } = await withScratch(context, (scratch) =>
    stageFiles(git, { root, index: join(scratch, 'index'), includes }),
  );
  return leftOut.length > 0 || tree !== (await git(root, ['rev-parse', `${commit}^{tree}`]));
}

/** A tree records a nested repository as a pointer, so these would lose their edits or commits with the worktree. */
export async function submodulesWithWork(
  git: RunGit,
  hasEdits: (root: string, commit: string) => Promise<boolean>,
  root: string,
  tree: string,
): Promise<string[]> {
  async function holdsWork(folder: string, commit: string): Promise<boolean> {
    // git sees nothing of what is written into a submodule that was never checked out.
    if (!isCheckedOut(folder)) return (await readdir(folder).catch(() => [])).length > 0;
    if (await hasEdits(folder, commit)) return true;
    if (await git(folder, ['rev-list', '-1', ...BRANCHES_AND_STASH, '--not', '--remotes', commit])) return true;
    return (await submodulesWithWork(git, hasEdits, folder, commit)).length > 0;
  }
  const found: string[] = [];
  for (const { path, commit } of await submodulesOf(git, root, tree))
    if (await holdsWork(join(root, path), commit).catch(() => true)) found.push(path);
  return found;
}
