// The kept copies of what set-ups have made. Workers only ever get copies of them, so no write can reach one.

import { existsSync } from 'node:fs';
import { lstat, mkdir, readdir, readFile, realpath, rename, stat, utimes, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { removeFolder } from '../remove-folder.ts';

const MOST_KEPT = 4;
const MANIFEST = 'made.json';

/** Runs one of the system's programs. It throws unless that exits with 0 or `alsoExits`. */
export type RunTool = (argv: string[], alsoExits?: number) => Promise<string>;

/** Where a set-up writes: its worktree and, in a sandbox, the folder of its downloads. */
export interface SetupFolders {
  worktree: string;
  cache: string;
}

/** Each entry's place beside a worker and in the kept copy. */
const placesOf = ({ worktree, cache }: SetupFolders, copy: string, made: string[]): [own: string, kept: string][] => [
  ...made.map((path, at): [string, string] => [join(worktree, path), join(copy, String(at))]),
  [cache, join(copy, 'cache')],
];

/** A file that names its worktree, as a virtual environment's do, would lead the next worker into this one's. */
async function findMention(run: RunTool, worktree: string, copy: string): Promise<boolean> {
  const name = basename(worktree);
  const inFiles = await run(['grep', '-rlF', '-D', 'skip', name, copy], 1);
  return Boolean(inFiles || (await run(['find', copy, '-type', 'l', '-lname', `*${name}*`])));
}

/** The rename comes first, so that a copy which is being read is either whole or gone. */
async function removeCopy(copy: string): Promise<void> {
  const doomed = join(dirname(copy), crypto.randomUUID());
  await rename(copy, doomed).then(
    () => removeFolder(doomed),
    () => {},
  );
}

async function removeLeastUsed(folder: string): Promise<void> {
  const copies = await Promise.all(
    (await readdir(folder)).map(async (name) => ({
      path: join(folder, name),
      usedAt: (await stat(join(folder, name)).catch(() => undefined))?.mtimeMs ?? 0,
    })),
  );
  for (const { path } of copies.sort((a, b) => b.usedAt - a.usedAt).slice(MOST_KEPT)) await removeCopy(path);
}

/** Throws why the files cannot be kept. */
export async function keep(run: RunTool, from: SetupFolders, made: string[], copy: string): Promise<void> {
  const partial = join(dirname(copy), crypto.randomUUID());
  await mkdir(partial, { recursive: true, mode: 0o700 });
  try {
    for (const [own, kept] of placesOf(from, partial, made))
      if (own !== from.cache || existsSync(own)) await run(['cp', '-a', own, kept]);
    if (await findMention(run, from.worktree, partial)) throw new Error('its files name the folder that they are in');
    await writeFile(join(partial, MANIFEST), JSON.stringify(made));
    // Another worker's set-up may have been kept meanwhile, which does as well.
    await rename(partial, copy).catch((error) => existsSync(copy) || Promise.reject(error));
  } finally {
    await removeFolder(partial);
  }
  await removeLeastUsed(dirname(copy));
}

/** The base may differ from the one that the copy was made on, and have a file or a link in the way. */
async function hasRoomFor(path: string): Promise<boolean> {
  const isTaken = await lstat(path).catch(() => undefined);
  return !isTaken && (await realpath(dirname(path)).catch(() => undefined)) === dirname(path);
}

/** Returns false, with nothing left written, if there is no such copy or it does not fit. */
export async function restore(run: RunTool, into: SetupFolders, copy: string): Promise<boolean> {
  const made = await readFile(join(copy, MANIFEST), 'utf8')
    .then(JSON.parse)
    .catch(() => undefined);
  if (!made) return false;
  const places = placesOf(into, copy, made).filter(([own, kept]) => own !== into.cache || existsSync(kept));
  for (const [own] of places) if (!(await hasRoomFor(own))) return false;
  try {
    for (const [own, kept] of places) await run(['cp', '-a', kept, own]);
    // This also fails if the copy has been removed meanwhile.
    await utimes(copy, new Date(), new Date());
    return true;
  } catch {
    for (const [own] of places) await removeFolder(own);
    return false;
  }
}
