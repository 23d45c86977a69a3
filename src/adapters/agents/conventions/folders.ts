import { existsSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { Launch } from '../../../core/ports/run.ts';
import { andAbove } from '../../config/directories.ts';

/** A sandbox leaves an empty `.git` where a worker must not make a repository. */
const isRepository = (folder: string): boolean =>
  existsSync(join(folder, '.git/HEAD')) || Boolean(statSync(join(folder, '.git'), { throwIfNoEntry: false })?.isFile());

/** The folder and those above it, as far as its repository's root, or else the file system's. */
export function upToRepository(folder: string): string[] {
  const upwards = andAbove(folder);
  const root = upwards.findIndex(isRepository);
  return root < 0 ? upwards : upwards.slice(0, root + 1);
}

/** Where a project's instructions and settings are looked for. */
export interface ProjectFolders {
  /** The root of the worker's checkout. For a worktree, that of the user's follows: it has the files that git ignores. */
  roots: string[];
  /** Each folder from a root down to the worker's, relative to that root. */
  levels: string[];
}

export function projectFolders({ worker: { cwd, worktree }, clearance }: Launch): ProjectFolders {
  const folder = worktree?.origin ?? cwd;
  // A home folder that is a repository holds the user's own instructions and settings, not the project's.
  const root = andAbove(folder).find((at) => isRepository(at) && (worktree || at !== clearance.env.HOME)) ?? folder;
  const levels = andAbove(`/${relative(root, folder)}`).map((level) => level.slice(1));
  return { roots: worktree ? [worktree.path, root] : [root], levels: levels.reverse() };
}
