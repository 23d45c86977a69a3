// Which project a command is run in, and as whom.

import { existsSync } from 'node:fs';
import { isAbsolute, join, relative, resolve, sep } from 'node:path';
import { inMainCheckout } from '../adapters/config/checkouts.ts';
import { andAbove, configIn, type Project } from '../adapters/config/directories.ts';
import { runningIn } from '../adapters/config/running.ts';
import { wasEverTrusted } from '../adapters/config/trust.ts';

export const here = (): Project => ({ folder: process.cwd(), env: process.env });

/** Inside a worker, returns the worker's own way to its daemon. */
export function workerTarget(): { url: string; token: string } | undefined {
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

/** The path to send to the daemon. A daemon named by its URL may have the project in another folder. */
export function pathFor(given: string): string {
  const { project, copy } = locate();
  const inProject = relative(copy ?? project.folder, given);
  const isRemote = process.env.BRIDGED_URL && !isWorker();
  return isRemote && !isAbsolute(given) && inProject.split(sep)[0] !== '..' ? inProject || '.' : resolve(given);
}
