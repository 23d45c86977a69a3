import { readdir } from 'node:fs/promises';
import { BridgeError } from '../../core/util/errors.ts';
import { matcherOf } from '../../core/util/globs.ts';
import { andAbove } from '../config/directories.ts';
import { isWithin } from '../paths.ts';

/** Each is a mount of its own. */
const MAX_HIDDEN = 1000;
/** Installed packages are public and many, and some need a file that looks secret, such as a `.pem`. */
const NOT_SEARCHED = ['.git', 'node_modules', 'site-packages'];

/** The files and folders under `root` that match. It follows no link. */
export async function deniedIn(root: string, cwd: string, globs: string[]): Promise<string[]> {
  const matches = matcherOf(globs);
  const starts = [...new Set([root, ...andAbove(cwd).filter((folder) => isWithin(root, folder))])].map(
    (folder) => `${folder}/`,
  );
  const isDenied = (path: string): boolean =>
    starts.some((start) => path.startsWith(start) && matches(path.slice(start.length)));

  async function search(folder: string): Promise<string[]> {
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    const found = entries.map((entry) => {
      const path = `${folder}/${entry.name}`;
      if (entry.isSymbolicLink()) return [];
      if (isDenied(path) && !isWithin(path, cwd)) return [path];
      return entry.isDirectory() && !NOT_SEARCHED.includes(entry.name) ? search(path) : [];
    });
    return (await Promise.all(found)).flat();
  }

  const denied = await search(root);
  if (denied.length <= MAX_HIDDEN) return denied;
  throw new BridgeError(
    'sandbox_unavailable',
    `deny_read matches ${denied.length} files, and a sandbox can hide ${MAX_HIDDEN}.`,
    'Name their folders instead.',
  );
}
