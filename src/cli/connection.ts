import { existsSync, readFileSync } from 'node:fs';
import { isAbsolute, join, relative, resolve, sep } from 'node:path';
import { inMainCheckout } from '../adapters/config/checkouts.ts';
import { andAbove, configIn, type Project } from '../adapters/config/directories.ts';
import { type Running, releaseNotice, runningIn, textOf } from '../adapters/config/running.ts';
import { wasEverTrusted } from '../adapters/config/trust.ts';
import { type Client, createClient } from '../client.ts';
import { BridgeError, messageOf } from '../core/util/errors.ts';
import { fetchDaemon } from './fetch-daemon.ts';
import { remark } from './output.ts';
import { whileResponsive } from './unresponsive.ts';

export class NoDaemon extends Error {}

export interface Target {
  url: string;
  token: string;
  /** Set for a daemon that was found on this machine. */
  running?: Running;
}

export const here = (): Project => ({ folder: process.cwd(), env: process.env });

/** Inside a worker, returns the worker's own way to its daemon. */
function workerTarget(): Target | undefined {
  const { BRIDGE_URL: url, BRIDGE_TOKEN: token } = process.env;
  return url && token ? { url, token } : undefined;
}

export const isWorker = (): boolean => workerTarget() !== undefined;

const isSetUp = (project: Project): boolean => Boolean(runningIn(project) || configIn(project.folder));

/** The nearest folder, from `start` up, with a daemon or a config, or that is the top of a repository. */
function nearestProject(start: string): Project {
  const projects = andAbove(start).map((folder) => ({ folder, env: process.env }));
  return projects.find((project) => isSetUp(project) || existsSync(join(project.folder, '.git'))) ?? here();
}

/** In another git worktree, the project is the main checkout's, and `copy` is that project's folder in this worktree. */
function locate(): { project: Project; copy?: string } {
  const own = nearestProject(process.cwd());
  const config = configIn(own.folder);
  const twin = inMainCheckout(process.cwd());
  if (!twin || runningIn(own) || (config && wasEverTrusted(own))) return { project: own };
  const main = nearestProject(twin);
  // The only config is this worktree's, so the user must be asked to approve it.
  if (config && !isSetUp(main)) return { project: own };
  return { project: main, copy: resolve(relative(twin, main.folder)) };
}

export const findProject = (): Project => locate().project;

/**
 * The folder to send as a delegation's `cwd`, when this runs in another git worktree of the project. There is none for a
 * worker, which may not give one, or for a daemon named by its URL, which may be on another machine.
 */
export const leadCwd = (): string | undefined => (isWorker() || process.env.BRIDGED_URL ? undefined : locate().copy);

export function findTarget(): Target | undefined {
  // When a worker runs the command, it gets that worker's rights and not the owner's.
  if (isWorker()) return workerTarget();
  const { BRIDGED_URL, BRIDGED_TOKEN } = process.env;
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
  const { project, copy } = locate();
  const inProject = relative(copy ?? project.folder, given);
  const isRemote = process.env.BRIDGED_URL && !isWorker();
  return isRemote && !isAbsolute(given) && inProject.split(sep)[0] !== '..' ? inProject || '.' : resolve(given);
}

export const unreachable = (url: string, error: unknown): NoDaemon =>
  new NoDaemon(`The daemon at ${url} could not be reached: ${messageOf((error as Error).cause ?? error)}.`);

let hasRemarked = false;

/** Says once if the daemon is of another release, unless the command `knows`. */
export function connect({ knows = false } = {}): Target & { client: Client } {
  const target = findTarget();
  if (!target)
    throw new NoDaemon(
      `No daemon is running for ${findProject().folder}. Start one there with \`bridged serve --detach\`.`,
    );
  const notice = target.running && !knows && !hasRemarked && releaseNotice(target.running);
  if (notice) remark(textOf(notice), 'yellow');
  hasRemarked = true;
  const send = (url: string, init: RequestInit): Promise<Response> =>
    whileResponsive(target.running, (signal) =>
      fetchDaemon(url, { ...init, signal: init.signal ? AbortSignal.any([init.signal, signal]) : signal }).catch(
        (error) => Promise.reject(unreachable(target.url, error)),
      ),
    );
  return { ...target, client: createClient({ ...target, fetch: send }) };
}
