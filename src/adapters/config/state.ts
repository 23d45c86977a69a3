import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../core/policy/guard.ts';
import { newToken } from '../../core/util/hashing.ts';
import { readRecord, writePrivately } from './private-files.ts';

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
  socket?: string;
}

export const rememberAddress = (path: string, address: Address): void =>
  writePrivately(path, `${JSON.stringify(address)}\n`);

export const lastAddress = (path: string): Address | undefined => readRecord(path);
