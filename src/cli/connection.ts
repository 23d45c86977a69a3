import { existsSync, readFileSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { configIn, type Project } from '../adapters/config/directories.ts';
import { type Running, runningIn } from '../adapters/config/running.ts';
import { type Client, createClient } from '../client.ts';
import { BridgeError, messageOf } from '../core/util/errors.ts';

export class NoDaemon extends Error {}

export interface Target {
  url: string;
  token: string;
  /** Set for a daemon that was found on this machine. */
  running?: Running;
}

export const here = (): Project => ({ folder: process.cwd(), env: process.env });

/** The nearest folder, from here up, with a daemon or a config, or that is the top of a repository. */
export function findProject(): Project {
  for (let folder = process.cwd(); ; folder = dirname(folder)) {
    const project = { folder, env: process.env };
    if (runningIn(project) || configIn(folder) || existsSync(join(folder, '.git'))) return project;
    if (folder === dirname(folder)) return here();
  }
}

export function findTarget(): Target | undefined {
  const { BRIDGE_URL, BRIDGE_TOKEN, BRIDGED_URL, BRIDGED_TOKEN } = process.env;
  // When a worker runs the command, it gets that worker's rights and not the owner's.
  if (BRIDGE_URL && BRIDGE_TOKEN) return { url: BRIDGE_URL, token: BRIDGE_TOKEN };
  const running = BRIDGED_URL ? undefined : runningIn(findProject());
  const url = BRIDGED_URL?.replace(/\/+$/, '') || running?.url;
  if (!url) return undefined;
  const token = running?.tokenFile ? readFileSync(running.tokenFile, 'utf8') : BRIDGED_TOKEN;
  if (token?.trim()) return { url, token: token.trim(), running };
  throw new BridgeError(
    'unauthorized',
    `The daemon at ${url} takes its token from BRIDGED_TOKEN.`,
    'Set that here too.',
  );
}

/** The path to send to the daemon. A daemon named by its URL may have the project in another folder. */
export function pathFor(given: string): string {
  const inProject = relative(findProject().folder, given);
  const isRemote = process.env.BRIDGED_URL && !process.env.BRIDGE_URL;
  return isRemote && !isAbsolute(given) && inProject.split(sep)[0] !== '..' ? inProject || '.' : resolve(given);
}

export const unreachable = (url: string, error: unknown): NoDaemon =>
  new NoDaemon(`The daemon at ${url} could not be reached: ${messageOf((error as Error).cause ?? error)}.`);

export function connect(): Target & { client: Client } {
  const target = findTarget();
  if (!target)
    throw new NoDaemon(
      `No daemon is running for ${findProject().folder}. Start one there with \`bridged serve --detach\`.`,
    );
  const send = (url: string, init: RequestInit): Promise<Response> =>
    fetch(url, init).catch((error) => Promise.reject(unreachable(target.url, error)));
  return { ...target, client: createClient({ ...target, fetch: send }) };
}
