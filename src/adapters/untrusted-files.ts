import { constants } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';

const MAX_TEXT_BYTES = 1024 * 1024;

/** Opens a file that a worker can write. It could be a pipe, which would never answer, or a device, which would never end. */
export async function openRegular(path: string): Promise<FileHandle> {
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  if ((await file.stat()).isFile()) return file;
  await file.close();
  throw new Error(`${path} is not a regular file.`);
}

/** Reads its first MiB, and closes it. */
export async function textOf(file: FileHandle): Promise<string> {
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min((await file.stat()).size, MAX_TEXT_BYTES)));
    return buffer.toString('utf8', 0, bytesRead);
  } finally {
    await file.close();
  }
}

export const readUntrusted = async (path: string): Promise<string> => textOf(await openRegular(path));
