// Where a repository keeps its objects, and how those that were made in a box get there.
import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { mkdir, open, readdir, readFile, realpath, rename, rm } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { RunGit } from './command.ts';

const linesOf = async (file: string): Promise<string[]> =>
  (await readFile(file, 'utf8').catch(() => '')).split('\n').filter((line) => line && !line.startsWith('#'));

/** The folder of objects, and all those that it borrows from. */
export async function objectFoldersOf(common: string): Promise<string[]> {
  const folders = new Set([join(common, 'objects')]);
  for (const folder of folders)
    for (const line of await linesOf(join(folder, 'info/alternates')))
      folders.add(resolve(await realpath(folder), line));
  return [...folders];
}

/** Brings a tree that `inBox` wrote into the project. git refuses one that has a path such as `.git` or `..`. */
export async function importTree(
  inBox: RunGit,
  outside: RunGit,
  root: string,
  tree: string,
  packFile: string,
): Promise<void> {
  if (!/^[\da-f]+$/.test(tree)) throw new Error('git write-tree named no tree');
  const pack = ['pack-objects', '-q', '--revs', '--local', '--window=0', '--missing=allow-any', '--stdout'];
  const written = await open(packFile, 'wx');
  await inBox(root, pack, { input: `${tree}\n`, stdout: written.fd }).finally(() => written.close());
  const read = await open(packFile);
  await outside(root, ['unpack-objects', '-q', '--strict'], { stdin: read.fd }).finally(() => read.close());
}

/** The plain files at the end of these names, one for each level. It follows no link. */
async function filesAt(folder: string, [name, ...deeper]: RegExp[]): Promise<string[]> {
  const found = (await readdir(folder, { withFileTypes: true })).map((entry) => {
    const path = join(folder, entry.name);
    if (!name?.test(entry.name)) return [];
    if (deeper.length === 0) return entry.isFile() ? [path] : [];
    return entry.isDirectory() ? filesAt(path, deeper) : [];
  });
  return (await Promise.all(found)).flat();
}

/** Copies the LFS objects from the git dir of a box that has ended. It takes only a file whose name is its hash. */
export async function importLfsObjects(gitDir: string, store: string): Promise<void> {
  for (const file of await filesAt(gitDir, [/^lfs$/, /^objects$/, /^..$/, /^..$/, /^[\da-f]{64}$/])) {
    const id = basename(file);
    const target = join(store, id.slice(0, 2), id.slice(2, 4), id);
    if (existsSync(target)) continue;
    const draft = `${target}-${crypto.randomUUID()}`;
    await mkdir(dirname(target), { recursive: true });
    try {
      const hash = createHash('sha256');
      const content = createReadStream(file).on('data', (chunk) => hash.update(chunk));
      await pipeline(content, createWriteStream(draft));
      if (hash.digest('hex') === id) await rename(draft, target);
    } finally {
      await rm(draft, { force: true });
    }
  }
}
