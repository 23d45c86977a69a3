import { lstat, realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';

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

export async function isInside(folder: string, path: string, editing: boolean): Promise<boolean> {
  const absolute = isAbsolute(path) ? path : `${folder}${sep}${path}`;
  // Agents resolve ".." before they follow links, and the operating system does so afterwards.
  const targets = await Promise.all([absolute, join(absolute)].map(realTarget));
  return targets.every((real) => {
    const parts = real ? relative(folder, real).split(sep) : ['..'];
    return parts[0] !== '..' && !(editing && parts.some((part) => PROTECTED.has(part.toLowerCase())));
  });
}

/** Where a path leads through symlinks, though its last parts may not exist yet. A dangling link has no known target. */
async function realTarget(path: string): Promise<string | undefined> {
  const real = await realpath(path).catch(() => undefined);
  if (real || dirname(path) === path || (await lstat(path).catch(() => false))) return real;
  const parent = await realTarget(dirname(path));
  return parent && basename(path) !== '..' ? join(parent, basename(path)) : undefined;
}
