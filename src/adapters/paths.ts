import { existsSync, realpathSync } from 'node:fs';
import { lstat, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, relative, sep } from 'node:path';
import { absolute, type FileFact, type FileFacts } from '../core/policy/files.ts';

/** An edit in one of these would run code later, outside any permission check. */
export const PROTECTED = new Set([
  '.git',
  '.claude',
  '.codex',
  '.opencode',
  '.mcp.json',
  'opencode.json',
  'opencode.jsonc',
  'bridged.yaml',
  'bridged.yml',
]);

/** Whether an absolute path is that folder or below it, by their names alone. */
export const isWithin = (folder: string, path: string): boolean => relative(folder, path).split(sep)[0] !== '..';

/** The real path of a folder whose last parts may not exist yet. */
export const realPathOnceMade = (path: string): string =>
  existsSync(path) ? realpathSync(path) : join(realPathOnceMade(dirname(path)), basename(path));

export async function isInside(folder: string, path: string, editing: boolean): Promise<boolean> {
  return (await realTargets(absolute(folder, path))).every((real) => {
    const parts = real ? relative(folder, real).split(sep) : ['..'];
    return parts[0] !== '..' && !(editing && parts.some((part) => PROTECTED.has(part.toLowerCase())));
  });
}

export async function factOf(path: string): Promise<FileFact> {
  const [targets, found] = await Promise.all([realTargets(path), stat(path).catch(() => undefined)]);
  const leadsTo = targets.every((real) => real !== undefined) ? [...new Set(targets)] : [];
  return { leadsTo, kind: found && (found.isFile() ? 'file' : found.isDirectory() ? 'folder' : 'other') };
}

export const lookUp = async (paths: string[]): Promise<FileFacts> =>
  Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await factOf(path)])));

/** Agents resolve ".." before they follow links, and the operating system does so afterwards. */
const realTargets = (path: string): Promise<(string | undefined)[]> => Promise.all([path, join(path)].map(realTarget));

/** Where a path leads through symlinks, though its last parts may not exist yet. A dangling link has no known target. */
async function realTarget(path: string): Promise<string | undefined> {
  const real = await realpath(path).catch(() => undefined);
  if (real || dirname(path) === path || (await lstat(path).catch(() => false))) return real;
  const parent = await realTarget(dirname(path));
  return parent && basename(path) !== '..' ? join(parent, basename(path)) : undefined;
}
