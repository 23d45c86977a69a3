// Looks on this runner's disk for what tasks have left behind.

import { lstat, readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Artifact, Found } from '../../core/policy/artifacts.ts';
import type { RunnerDeps } from '../deps.ts';

const WORKTREE = /^[\da-f-]{36}(-base)?/;

const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => []);

/** A sandboxed worktree has its git dir and its cache beside it. */
export const foldersOf = ({ kind, name }: Artifact): string[] =>
  kind === 'worktree' ? [name, `${name}.git`, `${name}.cache`] : [name];

/** `hasRepository` is false for a project that git does not manage. */
export async function findOnDisk(deps: RunnerDeps): Promise<Found & { hasRepository: boolean }> {
  const { projectFolder, worktreesDir, conversationsDir } = deps;
  const git = deps.git(deps.stopped);
  const listed = await git.listBranches(projectFolder);
  const { branches = [], checkouts = [] } = listed ?? {};

  const own = checkouts.filter(({ path }) => dirname(path) === worktreesDir && WORKTREE.test(basename(path)));
  const present = await namesIn(worktreesDir);
  const names = [...present, ...own.map(({ path }) => basename(path))].flatMap((one) => WORKTREE.exec(one)?.[0] ?? []);
  const worktrees: Found['worktrees'] = [];
  for (const name of new Set(names)) {
    const checkout = own.find(({ path }) => basename(path) === name);
    const exists = present.includes(name) || present.includes(`${name}.git`);
    const tip = checkout && (await git.describeTip(projectFolder, checkout.head));
    worktrees.push({ path: join(worktreesDir, name), exists, checkout, tip });
  }

  const folders: Found['folders'] = [];
  for (const [kind, parent] of [
    ['undo', git.plansDir],
    ['conversation', conversationsDir],
  ] as const)
    for (const name of await namesIn(parent))
      if (!name.startsWith('.')) folders.push({ kind, path: join(parent, name) });
  const otherCheckouts = checkouts.filter((checkout) => !own.includes(checkout));
  return { branches, worktrees, otherCheckouts, folders, hasRepository: listed !== undefined };
}

async function bytesIn(path: string): Promise<number> {
  const found = await lstat(path).catch(() => undefined);
  if (!found?.isDirectory()) return found?.size ?? 0;
  return sumOf((await namesIn(path)).map((name) => join(path, name)));
}

const sumOf = async (paths: string[]): Promise<number> =>
  (await Promise.all(paths.map(bytesIn))).reduce((sum, bytes) => sum + bytes, 0);

export const sizeOf = (deps: RunnerDeps, artifact: Artifact): Promise<number | undefined> =>
  artifact.commit
    ? deps.git(deps.stopped).bytesOnlyIn(deps.projectFolder, artifact.commit)
    : sumOf(foldersOf(artifact));
