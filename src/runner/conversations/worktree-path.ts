// A history is full of absolute paths, so a follow-up's worktree goes where the earlier one was, if that is free.

import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Worker } from '../../core/model/records/worker.ts';
import { KEYS } from '../../core/state/keys.ts';
import { readerOf } from '../../core/state/transaction.ts';
import { allWorkers } from '../../core/state/worker-index.ts';
import type { RunnerDeps } from '../deps.ts';
import { manifestFor } from './stored.ts';

/** The records are read before the disk, since a worker's record outlasts all that it does to its worktree. */
async function isFree({ core, name: runner, worktreesDir }: RunnerDeps, name: string): Promise<boolean> {
  const reader = readerOf(core);
  const workers = [...(await allWorkers(reader)), ...((await reader.get(KEYS.orphans(runner)))?.workers ?? [])];
  if (workers.some(({ worktree }) => worktree?.path === join(worktreesDir, name))) return false;
  // A worktree that was kept holds somebody's work, and so may a folder beside it.
  const present = existsSync(worktreesDir) ? await readdir(worktreesDir) : [];
  return !present.some((entry) => entry.startsWith(name));
}

/** Chooses the path of a new worktree. `record` must commit it to the worker's record, which claims it. */
export async function claimWorktreePath<T>(
  deps: RunnerDeps,
  worker: Worker,
  record: (path: string) => Promise<T>,
): Promise<T> {
  const earlier = (await manifestFor(deps, worker))?.worktree;
  if (earlier?.origin !== worker.cwd) return record(join(deps.worktreesDir, worker.id));
  return deps.core.locks(`worktree ${earlier.name}`, async () =>
    record(join(deps.worktreesDir, (await isFree(deps, earlier.name)) ? earlier.name : worker.id)),
  );
}
