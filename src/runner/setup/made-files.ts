// Tells what a set-up has made, by comparing the worktree before and after. Paths are relative to the worktree.

import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';

const FOLDER = 'folder';

export type Listing = Map<string, string>;

/** Lists every entry with a stamp of its state. With `known`, it does not look inside a folder that is new. */
export async function listFiles(root: string, known?: Listing): Promise<Listing> {
  const listing: Listing = new Map();
  async function visit(path: string): Promise<void> {
    const found = await lstat(join(root, path));
    listing.set(path, found.isDirectory() ? FOLDER : `${found.mode} ${found.size} ${found.mtimeMs}`);
    if (found.isDirectory() && (!known || known.has(path)))
      await Promise.all((await readdir(join(root, path))).map((name) => visit(join(path, name))));
  }
  await visit('.');
  return listing;
}

/** Returns the outermost of the new entries, and the earlier ones that have changed or gone. */
export async function compareWith(root: string, before: Listing): Promise<{ made: string[]; changed: string[] }> {
  const after = await listFiles(root, before);
  return {
    made: [...after.keys()].filter((path) => !before.has(path)),
    changed: [...before].flatMap(([path, stamp]) => (after.get(path) === stamp ? [] : path)),
  };
}
