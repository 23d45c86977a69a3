import { execFile } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { promisify } from 'node:util';

/** Go, for one, makes its folders read-only, and only root could empty those. */
export async function removeFolder(path: string): Promise<void> {
  const remove = (): Promise<void> => rm(path, { recursive: true, force: true });
  await remove().catch(() => promisify(execFile)('/bin/chmod', ['-R', 'u+rwX', path]).then(remove, remove));
}
