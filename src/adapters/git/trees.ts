// The plumbing that the other files share. A "raw" path is relative to a checkout's root, with one character for each byte.
import { copyFile, lstat, mkdir, rm, stat, utimes } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Environment } from '../../core/policy/guard.ts';
import type { Sandbox } from '../../core/ports/sandbox.ts';
import type { RunGit } from './command.ts';

export interface GitContext {
  git: RunGit;
  /** The same, but it is never aborted. */
  gitToTheEnd: RunGit;
  sandbox: Sandbox;
  env: Environment;
  projectFolder: string;
  stateDir: string;
  scratchDir: string;
}

// git's modes.
export const SYMLINK = '120000';
export const SUBMODULE = '160000';
export const ABSENT = '000000';

/** Without the flag, a partial clone would download every blob. */
export const WRITE_TREE = ['write-tree', '--missing-ok'];

export const fields = (output: string): string[] => output.split('\0').filter(Boolean);

export const shown = (raw: string): string => Buffer.from(raw, 'latin1').toString();

export const rawOf = (path: string): string => Buffer.from(path).toString('latin1');

export const onDisk = (root: string, raw: string): Buffer =>
  Buffer.concat([Buffer.from(`${root}/`), Buffer.from(raw, 'latin1')]);

export const lstatOf = (root: string, raw: string) => lstat(onDisk(root, raw)).catch(() => undefined);

/** The folders above a raw path, outermost first. */
export const parentsOf = (path: string): string[] => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));

/** Whether every folder above the path is a real one, and not a symlink or a file. */
export async function isReachable(root: string, path: string): Promise<boolean> {
  for (const parent of parentsOf(path)) if (!(await lstatOf(root, parent))?.isDirectory()) return false;
  return true;
}

/** bridged's own config is often left uncommitted, and no check depends on it. */
export const isBridgedConfig = (path: string): boolean => /(^|\/)bridged\.ya?ml$/.test(path);

export interface TreeChange {
  path: string;
  modes: [before: string, after: string];
  blobs: [before: string, after: string];
}

export async function treeChanges(git: RunGit, folder: string, from: string, to: string): Promise<TreeChange[]> {
  if (from === to) return [];
  const output = await git(folder, ['diff-tree', '-r', '-z', '--no-renames', '--ignore-submodules=none', from, to], {
    bytes: true,
  });
  return [...output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g)].map(
    ([, modeFrom, modeTo, blobFrom, blobTo, path]) =>
      ({ path, modes: [modeFrom, modeTo], blobs: [blobFrom, blobTo] }) as TreeChange,
  );
}

export async function withScratch<T>({ scratchDir }: GitContext, use: (folder: string) => Promise<T>): Promise<T> {
  const folder = join(scratchDir, crypto.randomUUID());
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return use(folder).finally(() => rm(folder, { recursive: true, force: true }));
}

/** Returns `tree` with the "after" side of those changes in it. */
export async function withChanges(
  context: GitContext,
  folder: string,
  tree: string,
  changes: TreeChange[],
): Promise<string> {
  if (changes.length === 0) return tree;
  const { git } = context;
  return withScratch(context, async (scratch) => {
    const index = join(scratch, 'index');
    const input = changes.map(({ path, modes, blobs }) => `${modes[1]} ${blobs[1]}\t${path}\0`).join('');
    await git(folder, ['read-tree', tree], { index });
    await git(folder, ['update-index', '-z', '--index-info'], { index, input, bytes: true });
    return git(folder, WRITE_TREE, { index });
  });
}

export const commitTree = (
  git: RunGit,
  folder: string,
  tree: string,
  parents: string[],
  message: string,
): Promise<string> =>
  git(folder, ['commit-tree', '--no-gpg-sign', ...parents.flatMap((parent) => ['-p', parent]), tree], {
    input: `${message}\n`,
  });

export const indexOf = async (git: RunGit, root: string): Promise<string> =>
  resolve(root, await git(root, ['rev-parse', '--git-path', 'index']));

/** git decides by an index's own time which of its entries it can trust. */
export async function copyIndex(from: string, to: string): Promise<void> {
  const times = await stat(from).catch(() => undefined);
  if (times) await copyFile(from, to).then(() => utimes(to, times.atime, times.mtime));
}

/** For a change to an index by a git that cannot see the files, and so cannot vouch for any more entries. */
export async function keepingTime(index: string, change: () => Promise<unknown>): Promise<void> {
  const times = await stat(index).catch(() => undefined);
  await change();
  if (times) await utimes(index, times.atime, times.mtime);
}

export const NOT_SPARSE = 'core.sparseCheckout=false';
