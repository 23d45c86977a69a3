// Copies a conversation's files. A sandboxed worker may have made them, so only plain files count, and no link is followed.

import { constants, createWriteStream } from 'node:fs';
import { lstat, mkdir, open, opendir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';

const MAX_BYTES = 64 * 1024 * 1024;
const MAX_ENTRIES = 2000;

/** The plain files below `folder`. It and they are relative to `root`. */
export async function plainFilesIn(root: string, folder: string): Promise<string[]> {
  let above = root;
  for (const part of ['', ...folder.split('/')]) {
    above = join(above, part);
    if (!(await lstat(above).catch(() => undefined))?.isDirectory()) return [];
  }
  const [folders, files] = [[folder], [] as string[]];
  let entries = 0;
  for (const one of folders) {
    for await (const entry of await opendir(join(root, one))) {
      if (++entries > MAX_ENTRIES) throw new Error(`${folder} holds over ${MAX_ENTRIES} files and folders.`);
      if (entry.isDirectory()) folders.push(join(one, entry.name));
      else if (entry.isFile()) files.push(join(one, entry.name));
    }
  }
  return files;
}

/** Makes private copies of the files at `paths`, which are relative to both folders. */
export async function copyFiles(from: string, to: string, paths: string[]): Promise<void> {
  let bytes = 0;
  for (const path of paths) {
    const source = await open(join(from, path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const stats = await source.stat();
      if (!stats.isFile()) throw new Error(`${path} is not a plain file.`);
      bytes += stats.size;
      if (bytes > MAX_BYTES) throw new Error(`Its files hold over ${MAX_BYTES} bytes.`);
      await mkdir(dirname(join(to, path)), { recursive: true, mode: 0o700 });
      const copy = createWriteStream(join(to, path), { flags: 'wx', mode: 0o600 });
      await pipeline(source.createReadStream({ autoClose: false }), copy);
    } finally {
      await source.close();
    }
  }
}
