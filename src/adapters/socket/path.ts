import { once } from 'node:events';
import { chmod, lstat, mkdir, rm, stat } from 'node:fs/promises';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import type { Config } from '../../core/config/schema.ts';
import type { Log } from '../../core/ports/core.ts';
import { sha256 } from '../../core/util/hashing.ts';
import { type Project, pathIn, stateDirOf } from '../config/directories.ts';
import { platform } from '../platform/index.ts';

/** Node would cut a longer path short silently. */
const MAX_PATH_BYTES = platform.maxSocketPathBytes;

const fits = (path: string): boolean => Buffer.byteLength(path) <= MAX_PATH_BYTES;

export function socketPathOf(project: Project, config: Config): string {
  if (config.socket.path) {
    const path = pathIn(project, config.socket.path);
    if (fits(path)) return path;
    throw new Error(
      `socket.path, ${path}, is over the ${MAX_PATH_BYTES} bytes that can be bound. Choose a shorter one.`,
    );
  }
  const usual = join(stateDirOf(project, config), 'run', 'mcp.sock');
  if (fits(usual)) return usual;
  return `/tmp/bridged-${process.getuid?.()}/${sha256(usual).slice(0, 16)}.sock`;
}

/** A folder that the user chose may hold other things, so its mode is left as it is. */
export async function makePrivateFolder(path: string, isChosen: boolean, log: Log): Promise<void> {
  const folder = dirname(path);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  if (isChosen) {
    if ((await stat(folder)).mode & 0o077) log.warn({ folder }, "others can enter the socket's folder; make it 0700");
    return;
  }
  const found = await lstat(folder);
  if (!found.isDirectory() || found.uid !== process.getuid?.()) throw new Error(`${folder} is not a folder of yours`);
  await chmod(folder, 0o700);
}

/** Removes a socket that nobody listens on, and refuses anything else. */
export async function removeIfStale(path: string): Promise<void> {
  const found = await lstat(path).catch(() => undefined);
  if (!found) return;
  if (!found.isSocket())
    throw new Error(`it is ${found.isSymbolicLink() ? 'a symlink' : 'not a socket'}, and was left alone`);
  const probe = connect(path);
  const refusal = await once(probe, 'connect').then(
    () => undefined,
    (error: NodeJS.ErrnoException) => error.code,
  );
  probe.destroy();
  if (refusal !== 'ECONNREFUSED' && refusal !== 'ENOENT') throw new Error('it is in use by a live daemon');
  await rm(path, { force: true });
}
