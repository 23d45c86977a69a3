import { existsSync, lstatSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../core/policy/guard.ts';
import { newToken } from '../../core/util/hashing.ts';
import { createPrivately, readRecord, writePrivately } from './private-files.ts';

const tokenFileOf = (stateDir: string): string => join(stateDir, 'token');

/** The owner's token, if it has been given or made already. */
export function knownOwnerToken(stateDir: string, env: Environment): string | undefined {
  const file = tokenFileOf(stateDir);
  return env.BRIDGED_TOKEN?.trim() || (existsSync(file) ? readFileSync(file, 'utf8').trim() : undefined);
}

/** Makes the token if there is none. `file` is where it is kept, unless it came from the environment. */
export function ownerToken(stateDir: string, env: Environment): { token: string; file?: string } {
  const file = env.BRIDGED_TOKEN?.trim() ? undefined : tokenFileOf(stateDir);
  const known = knownOwnerToken(stateDir, env);
  if (known || !file) return { token: known as string, file };
  // An emptied file asks for a new token, and so does a link to a file that has gone.
  if (known === '' || lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink()) rmSync(file, { force: true });
  createPrivately(file, `${newToken()}\n`);
  return { token: readFileSync(file, 'utf8').trim(), file };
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
