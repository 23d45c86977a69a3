// Where a repository keeps its objects.
import { readFile, realpath } from 'node:fs/promises';
import { join, resolve } from 'node:path';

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
