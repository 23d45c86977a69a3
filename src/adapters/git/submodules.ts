import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { RunGit } from './command.ts';
import { type GitContext, SUBMODULE, stageFiles, withScratch } from './trees.ts';

async function submodulesOf(git: RunGit, root: string, tree: string): Promise<{ path: string; commit: string }[]> {
  const listed = await git(root, ['ls-tree', '-r', '-z', tree]);
  const entries = listed.matchAll(new RegExp(`(?<=^|\\0)${SUBMODULE} commit (\\w+)\\t([^\\0]+)`, 'g'));
  return [...entries].map(([, commit = '', path = '']) => ({ path, commit }));
}

const isCheckedOut = (folder: string): boolean => existsSync(join(folder, '.git'));

/** Clones the user's own checkouts, so that no network is needed. Returns the submodules that differ from the user's. */
export async function copySubmodules(git: RunGit, from: string, to: string, tree: string): Promise<string[]> {
  const differing: string[] = [];
  for (const { path, commit } of await submodulesOf(git, to, tree)) {
    const [source, target] = [join(from, path), join(to, path)];
    if (!isCheckedOut(source)) continue;
    try {
      if (isCheckedOut(target))
        await git(target, ['fetch', '-q', source, 'HEAD'], { settings: ['protocol.file.allow=always'] });
      else
        await git(to, ['clone', '-q', '--no-checkout', '--template=', source, target], {
          settings: ['protocol.file.allow=always'],
        });
      await git(target, ['checkout', '-q', '--detach', commit]);
      const inner = await copySubmodules(git, source, target, commit);
      differing.push(...inner.map((name) => `${path}/${name}`));
      if (await git(source, ['status', '--porcelain', '--untracked-files=no'])) differing.push(path);
    } catch {
      differing.push(path);
    }
  }
  return differing;
}

async function holdsWork(context: GitContext, root: string, commit: string): Promise<boolean> {
  const { git } = context;
  // git sees nothing of what is written into a submodule that was never checked out.
  if (!isCheckedOut(root)) return (await readdir(root).catch(() => [])).length > 0;
  const includes = async (path: string): Promise<boolean> => !path.endsWith('/');
  const { tree, leftOut } = await withScratch(context, (scratch) =>
    stageFiles(git, { root, index: join(scratch, 'index'), includes }),
  );
  if (leftOut.length > 0 || tree !== (await git(root, ['rev-parse', `${commit}^{tree}`]))) return true;
  if (await git(root, ['rev-list', '-1', '--branches', '--glob=refs/stas[h]', '--not', '--remotes', commit]))
    return true;
  return (await submodulesWithWork(context, root, tree)).length > 0;
}

/** A tree records a nested repository as a pointer, so these would lose their edits or commits with the worktree. */
export async function submodulesWithWork(context: GitContext, root: string, tree: string): Promise<string[]> {
  const found: string[] = [];
  for (const { path, commit } of await submodulesOf(context.git, root, tree))
    if (await holdsWork(context, join(root, path), commit).catch(() => true)) found.push(path);
  return found;
}
