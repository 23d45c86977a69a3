import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Environment } from '../../core/guard.ts';
import { newToken } from '../../core/hashing.ts';
import type { ProcessId } from '../../core/records.ts';
import { isAlive } from '../processes.ts';
import { findConfig, type Project, usualStateDir } from './places.ts';

function writePrivately(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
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
  socket?: string;
}

export const rememberAddress = (path: string, address: Address): void =>
  writePrivately(path, `${JSON.stringify(address)}\n`);

function readRecord<T>(path: string): T | undefined {
  try {
    return JSON.parse(readFileSync(path, 'utf8'));
  } catch {
    return undefined;
  }
}

export const lastAddress = (path: string): Address | undefined => readRecord(path);

/** What the other commands need to reach a project's daemon. */
export interface Running {
  url: string;
  process: ProcessId;
  runner?: string;
  tokenFile?: string;
  config?: ConfigNote;
}

/** `named` is the file that `--config` gave. There is no `digest` if it started with no config. */
export interface ConfigNote {
  named?: string;
  digest?: string;
}

export const digestOf = (config: Buffer): string => createHash('sha256').update(config).digest('hex');

export function hasOldConfig(project: Project, { config }: Running): boolean {
  if (!config) return false;
  const file = config.named ?? findConfig(project);
  return config.digest !== (file && existsSync(file) ? digestOf(readFileSync(file)) : undefined);
}

const runningFile = (project: Project): string => join(usualStateDir(project), 'running.json');

export const noteRunning = (project: Project, running: Running): void =>
  writePrivately(runningFile(project), `${JSON.stringify(running)}\n`);

/** A dead daemon's port may be a stranger's by now, who must not be sent the token. */
export function runningIn(project: Project): Running | undefined {
  const running = readRecord<Running>(runningFile(project));
  return running?.process && isAlive(running.process) ? running : undefined;
}

const trustFile = (project: Project, config: Buffer): string =>
  join(usualStateDir(project), 'trusted', digestOf(config));

/** A config can run commands and name gateways, and a project's may have come with a clone. */
export const trust = (project: Project, config: Buffer): void => writePrivately(trustFile(project, config), '');

export const isTrusted = (project: Project, config: Buffer): boolean => existsSync(trustFile(project, config));
