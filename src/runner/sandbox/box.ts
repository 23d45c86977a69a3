// What a worker, its set-up and its check may reach.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Reach } from '../../core/config/sandbox.ts';
import type { Worker } from '../../core/model/records/worker.ts';
import type { Box, Mount } from '../../core/ports/sandbox.ts';
import { KEYS } from '../../core/state/keys.ts';
import type { Reader } from '../../core/state/transaction.ts';
import type { RunnerDeps } from '../deps.ts';
import { removeFolder } from '../remove-folder.ts';

/** Where work happens, and for whom. A child that works in its parent's worktree has that one here. */
export type Site = Pick<Worker, 'id' | 'agent' | 'cwd' | 'worktree'>;

export type BoxDeps = Pick<RunnerDeps, 'git' | 'workersDir'>;

/** The worker whose worktree this one works in: itself, or one above it. */
export async function worktreeOwner(reader: Reader, worker: Worker): Promise<Worker | undefined> {
  if (worker.worktree) return worker;
  const parent =
    worker.job?.inWorktree && worker.job.under ? await reader.get(KEYS.worker(worker.job.under)) : undefined;
  return parent && worktreeOwner(reader, parent);
}

/** It lies beside the worktree, so that what the set-up has downloaded serves the worker, its children and the check. */
export const cacheOf = (
  { workersDir }: Pick<BoxDeps, 'workersDir'>,
  { id, worktree }: Pick<Site, 'id' | 'worktree'>,
): string => `${worktree?.path ?? join(workersDir, id)}.cache`;

/** That of its check. Each run has a gate of its own. */
export const gateOf = ({ workersDir }: Pick<BoxDeps, 'workersDir'>, { id }: Pick<Site, 'id'>): string =>
  join(workersDir, `${id}.gate`);

export async function removeBoxFolders(
  deps: BoxDeps,
  { id, cwd, worktree }: Omit<Site, 'cwd'> & { cwd?: string },
): Promise<void> {
  for (const folder of [cacheOf(deps, { id, worktree }), gateOf(deps, { id })])
    if (existsSync(folder)) await removeFolder(folder);
  if (cwd && !worktree) await deps.git().releaseMounts({ id, cwd });
}

const isOutsidePath = (glob: string): boolean => /^(~|\/)/.test(glob) && !/[*?[{]/.test(glob.replace(/\/\*\*$/, ''));

export async function boxFor(deps: BoxDeps, site: Site, reach: Reach, denyRead: string[] = []): Promise<Box> {
  const { cwd, worktree } = site;
  const [checkout, ...forGit] = await deps.git().mountsFor(site);
  const own: Mount = { path: worktree?.path ?? cwd, access: 'write' };
  const cache = cacheOf(deps, site);
  return {
    cwd,
    mounts: [
      ...reach.read.map((path): Mount => ({ path, access: 'read', denyRead })),
      ...reach.write.map((path): Mount => ({ path, access: 'write', denyRead })),
      { ...(checkout as Mount), denyRead },
      own,
      ...forGit,
      ...denyRead.filter(isOutsidePath).map((glob): Mount => ({ path: glob.replace(/\/\*\*$/, ''), access: 'hidden' })),
    ],
    cache: reach.hosts.length > 0 || existsSync(cache) ? cache : undefined,
  };
}
