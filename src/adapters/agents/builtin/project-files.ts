import { existsSync } from 'node:fs';
import { lstat, readdir, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import type { RunGit } from '../../git/command.ts';

/** A file to read or, with a reason, a path that is left out. */
export interface Found {
  path: string;
  skipped?: string;
}

/** A partial clone may fetch a missing .gitignore, with a program that the project's config names. */
const NO_FETCH = ['', '.file', '.ssh', '.ext', '.git', '.http', '.https'].map((name) => `protocol${name}.allow=never`);
const LIST = ['ls-files', '-z', '--cached', '--others', '--exclude-standard', '--exclude=node_modules'];
const GENERATED_NAMES = ['node_modules', '.venv', '__pycache__'];
/** Python's virtual environments and many caches, such as Cargo's `target`, hold one of these. */
const GENERATED_MARKS = ['pyvenv.cfg', 'CACHEDIR.TAG'];

export const reasonOf = (error: NodeJS.ErrnoException): string => error.code ?? error.message;

async function* walk(folder: string, git: RunGit): AsyncGenerator<Found> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(reasonOf);
  if (typeof entries === 'string') return yield { path: folder, skipped: entries };
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (entry.isFile()) yield { path };
    if (!entry.isDirectory() || entry.name === '.git') continue;
    const has = (name: string): boolean => existsSync(join(path, name));
    if (GENERATED_NAMES.includes(entry.name) || GENERATED_MARKS.some(has)) yield { path, skipped: 'generated' };
    else yield* (has('.git') ? filesUnder : walk)(path, git);
  }
}

/** The files under a folder's real path that git does not ignore. Follows no symlink, so it never leaves the folder. */
export async function* filesUnder(folder: string, git: RunGit): AsyncGenerator<Found> {
  const listed = await git(folder, LIST, { settings: NO_FETCH }).catch(() => '');
  const names = [...new Set(listed.split('\0'))].filter((name) => name && name !== './').sort();
  // There is no repository, or the folder was asked for by name although git ignores it.
  if (names.length === 0) return yield* walk(folder, git);
  for (const name of names) {
    const path = join(folder, name.replace(/\/$/, ''));
    const found = await realpath(path)
      .then((real) => (real === path ? lstat(path) : undefined))
      .catch(reasonOf);
    if (typeof found === 'string') {
      // git also lists deleted files. A name that is not UTF-8 only seems to be one.
      if (!['ENOENT', 'ENOTDIR'].includes(found) || name.includes('\ufffd')) yield { path, skipped: found };
    } else if (found?.isFile()) yield { path };
    // A submodule, or another repository.
    else if (found?.isDirectory() && existsSync(join(path, '.git'))) yield* filesUnder(path, git);
  }
}
