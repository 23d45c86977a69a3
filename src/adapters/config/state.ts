import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../core/guard.ts';
import { newToken } from '../../core/hashing.ts';

function writePrivately(path: string, text: string): void {
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, text, { mode: 0o600, flush: true });
  renameSync(draft, path);
}

/** `file` is where the token is kept, unless it came from the environment. */
export function ownerToken(stateDir: string, env: Environment): { token: string; file?: string } {
  const given = env.BRIDGED_TOKEN?.trim();
  if (given) return { token: given };
  const file = join(stateDir, 'token');
  const kept = existsSync(file) ? readFileSync(file, 'utf8').trim() : '';
  const token = kept || newToken();
  if (!kept) writePrivately(file, `${token}\n`);
  return { token, file };
}

export interface Address {
  url: string;
  port: number;
  pid: number;
  socket: string;
}

export const rememberAddress = (stateDir: string, address: Address): void =>
  writePrivately(join(stateDir, 'daemon.json'), `${JSON.stringify(address)}\n`);

export function lastAddress(stateDir: string): Address | undefined {
  try {
    return JSON.parse(readFileSync(join(stateDir, 'daemon.json'), 'utf8'));
  } catch {
    return undefined;
  }
}
