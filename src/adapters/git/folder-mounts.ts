// Keeps a sandboxed worker in the user's own folder from all that git would later run there.
import { existsSync } from 'node:fs';
import { mkdir, realpath, rmdir } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import type { Mount } from '../../core/ports/sandbox.ts';
import { homeOf } from '../config/directories.ts';
import { isWithin } from '../paths.ts';
import type { RunGit } from './command.ts';
import { objectFoldersOf } from './objects.ts';
import { hooksPathOf } from './repository.ts';
import { fields, type GitContext, parentsOf, SUBMODULE } from './trees.ts';

const readable = (path: string): Mount => ({ path, access: 'read' });

/** The paths of a checkout and its submodules that hold git's settings and hooks, or where a repository could be put. */
async function controlsOf(git: RunGit, root: string): Promise<string[]> {
  const [staged, origins, hooks] = await Promise.all([
    git(root, ['ls-files', '--stage', '-z']),
    git(root, ['config', '--list', '--show-origin', '--name-only', '-z']),
    hooksPathOf(git, root),
  ]);
  const submodules = [...staged.matchAll(new RegExp(`(?<=^|\\0)${SUBMODULE} [^\\t]+\\t([^\\0]+)`, 'g'))].map(
    ([, path = '']) => join(root, path),
  );
  const inner = await Promise.all(
    submodules.map((path) => (existsSync(join(path, '.git')) ? controlsOf(git, path).catch(() => [path]) : [path])),
  );
  const configs = fields(origins).flatMap((field) => /^file:(.+)/s.exec(field)?.[1] ?? []);
  // husky's hooks, in `_`, run the scripts beside that folder.
  const named = ['.git', ...configs, ...(hooks ? [hooks.replace(/\/_\/?$/, '')] : [])];
  return [...named.map((path) => resolve(root, path)), ...inner.flat()];
}

/** Each worker marks the `.git` that was made for it, so that the last one to go removes it. */
const markIn = (cwd: string, id: string): string => join(cwd, '.git', `bridged-${id}`);

export const releaseFolder = (cwd: string, id: string): Promise<void> =>
  rmdir(markIn(cwd, id))
    .then(() => rmdir(join(cwd, '.git')))
    .catch(() => {});

export async function folderMounts({ git, env }: GitContext, folder: string, id: string): Promise<Mount[]> {
  const cwd = await realpath(folder);
  const place = await git(cwd, ['rev-parse', '--show-toplevel', '--git-common-dir']).catch((error) =>
    error.name === 'AbortError' ? Promise.reject(error) : '',
  );
  const [root, commonDir] = place ? place.split('\n') : [];
  const common = commonDir && resolve(cwd, commonDir);
  const home = await realpath(homeOf(env)).catch(() => homeOf(env));
  const first: Mount = root && root !== cwd && !isWithin(root, home) ? readable(root) : { path: cwd, access: 'write' };
  const repository = root && common ? [join(root, '.git'), common, ...(await objectFoldersOf(common))] : [];

  // A repository that the worker made in `cwd` would be the one that git finds there. git passes over an empty `.git`.
  const controls = [...new Set([join(cwd, '.git'), ...(root ? await controlsOf(git, root) : [])])].filter(
    (path) => path !== cwd && isWithin(cwd, path),
  );
  // Only what exists can be mounted.
  for (const path of root === cwd ? controls : [markIn(cwd, id), ...controls])
    await mkdir(path, { recursive: true }).catch(() => {});
  // A folder above one of them could be moved away and made anew, but a mount cannot be moved.
  const above = new Set(controls.flatMap((path) => parentsOf(relative(cwd, path)).map((name) => join(cwd, name))));
  const pinned: Mount[] = [];
  for (const path of above) {
    const isWritable = ![...controls, ...repository].some((control) => isWithin(control, path));
    if (isWritable && (await realpath(path).catch(() => '')) === path)
      pinned.push({ path, from: path, access: 'write' });
  }
  return [first, ...pinned, ...[...repository, ...controls].map(readable)];
}
