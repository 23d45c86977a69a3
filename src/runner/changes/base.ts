// What a worktree starts from, and whether the check passes there.

import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { WORKING } from '../../core/model/records/delegation.ts';
import type { Rules } from '../../core/model/records/rules.ts';
import type { Worktree } from '../../core/model/records/worker.ts';
import type { CheckResult } from '../../core/model/verification.ts';
import type { Git } from '../../core/ports/git.ts';
import type { RunnerDeps } from '../deps.ts';
import { removeBoxFolders } from '../sandbox/box.ts';
import { type SetupDeps, setUp } from '../setup/setup.ts';
import type { CommandSite } from './folder-commands.ts';
import { runCheck } from './folder-commands.ts';

/** Keeps a snapshot from seeing half of an apply, and two writes from overlapping. */
export const withFolderLock = async <T>(
  { core, git }: RunnerDeps,
  folder: string,
  work: () => Promise<T>,
): Promise<T> => core.locks(`folder ${(await git().locate(folder)).root}`, work);

/** Where to read commits and refs. They are shared, so the project will do once the lead has removed its own worktree. */
export const repositoryOf = ({ projectFolder }: RunnerDeps, folder: string): string =>
  existsSync(folder) ? folder : projectFolder;

/** Turns a caller's or a tier's `base` into a delegation's: `WORKING`, a commit, or nothing for `HEAD`. */
export async function resolveBase(git: Git, folder: string, base = 'head'): Promise<string | undefined> {
  await git.locate(folder);
  const word = base.trim().toLowerCase();
  return word === 'head' ? undefined : word === WORKING ? WORKING : git.resolve(folder, base.trim());
}

/** Returns the commit to start from, and a warning of what the worker will not see. */
export async function commitOfBase(
  git: Git,
  folder: string,
  base: string | undefined,
  denyRead?: string[],
): Promise<{ base: string; warning?: string }> {
  if (base === undefined) return git.inspect(folder, denyRead);
  return base === WORKING ? git.snapshot(folder, denyRead) : { base };
}

export const scratchOf = ({ path, origin, base, sandboxed, denyRead }: Omit<Worktree, 'branch'>): Worktree => ({
  origin,
  base,
  sandboxed,
  denyRead,
  path: `${path}-base`,
  branch: `refs/bridged/base/${basename(path)}`,
});

/** Runs the set-up and the check on a base alone, in a worktree of its own. A set-up that fails leaves out the check. */
export async function checkBase(
  deps: SetupDeps,
  site: Omit<CommandSite, 'cwd'>,
  worktree: Worktree,
  rules: Rules,
  signal?: AbortSignal,
): Promise<{ setup?: CheckResult; check?: CheckResult }> {
  const git = deps.git(signal);
  try {
    const scratch = { ...site, worktree, cwd: await git.create(worktree) };
    await git.addSubmodules(worktree);
    const setup = await setUp(deps, scratch, rules, signal);
    return setup?.passed === false ? { setup } : { setup, check: await runCheck(deps, scratch, rules, signal) };
  } finally {
    await removeBoxFolders(deps, { ...site, worktree });
    await deps.git().remove(worktree);
  }
}
