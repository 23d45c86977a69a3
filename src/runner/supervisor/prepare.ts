// Makes a worker's worktree before its first start, and removes it at the end.

import { existsSync } from 'node:fs';
import { requireTier } from '../../core/config/lookup.ts';
import { type Delegation, WORKING } from '../../core/model/records/delegation.ts';
import type { Worker, Worktree } from '../../core/model/records/worker.ts';
import { refuseStart, withWorker } from '../../core/model/worker.ts';
import { guard } from '../../core/policy/guard.ts';
import { appendActivity } from '../../core/state/activity.ts';
import { KEYS } from '../../core/state/keys.ts';
import { changeWorker } from '../../core/state/registry.ts';
import { readerOf } from '../../core/state/transaction.ts';
import { BridgeError, messageOf, problemOf } from '../../core/util/errors.ts';
import { sentences } from '../../core/util/text.ts';
import { failureExcerpt } from '../../core/views/check-output.ts';
import { commitOfBase, scratchOf, withFolderLock } from '../changes/base.ts';
import { markOf } from '../changes/folder-commands.ts';
import { claimWorktreePath } from '../conversations/worktree-path.ts';
import type { RunnerDeps } from '../deps.ts';
import { removeBoxFolders } from '../sandbox/box.ts';
import { setUp } from '../setup/setup.ts';

/** A task's error is short. */
const SETUP_QUOTE_CHARS = 1500;

async function planWorktree(
  deps: RunnerDeps,
  worker: Worker,
  delegation: Delegation | undefined,
  signal: AbortSignal,
): Promise<Omit<Worktree, 'path'>> {
  const git = deps.git(signal);
  const { carried } = delegation ?? {};
  const name = `${worker.tier.replaceAll('.', '-')}-${worker.id.slice(0, 8)}`;
  // Its commits will hold the user's untracked files, which pushing branches must never publish.
  const isPrivate = delegation?.base === WORKING || delegation?.apply || carried?.branch.startsWith('refs/');
  return {
    ...(await withFolderLock(deps, worker.cwd, () =>
      commitOfBase(git, worker.cwd, carried?.base ?? delegation?.base, worker.rules.deny_read),
    )),
    origin: worker.cwd,
    sandboxed: worker.rules.sandbox && true,
    denyRead: worker.rules.deny_read,
    branch: isPrivate ? `refs/bridged/${name}` : await git.branchName(worker.cwd, name),
  };
}

const recordWorktree = (deps: RunnerDeps, worker: Worker, plan: Omit<Worktree, 'path'>): Promise<Worktree> =>
  claimWorktreePath(deps, worker, async (path) => {
    const worktree = { ...plan, path };
    await changeWorker(deps.core, worker.name, (pair) => withWorker(pair, { worktree }));
    return worktree;
  });

/** A parent that works in the user's own folder may have changed what a snapshot of it holds. */
export async function startsFromParentsWork({ core }: RunnerDeps, { job, current, queue }: Worker): Promise<boolean> {
  return (
    job?.under !== undefined && (await readerOf(core).get(KEYS.delegation(current ?? queue[0] ?? '')))?.base === WORKING
  );
}

export async function prepareWorktree(deps: RunnerDeps, worker: Worker, signal: AbortSignal): Promise<void> {
  const { core } = deps;
  const git = deps.git(signal);
  try {
    guard(core.config, requireTier(core.config, worker.tier), deps.env);
    const delegation = worker.job && (await readerOf(core).get(KEYS.delegation(worker.queue[0] as string)));
    const worktree =
      worker.worktree ?? (await recordWorktree(deps, worker, await planWorktree(deps, worker, delegation, signal)));
    if (worker.worktree) await deps.commands.endAll(markOf(worker));
    const cwd = await git.create(worktree);
    const warning = sentences(worktree.warning, await git.addSubmodules(worktree));
    const isUntrusted = await startsFromParentsWork(deps, worker);
    const setup = await setUp(deps, { ...worker, cwd, worktree, isUntrusted }, worker.rules, signal);
    if (setup && !setup.passed)
      throw new Error(
        `\`${setup.command.join(' ')}\` ${setup.ended}. ${failureExcerpt(setup.output, SETUP_QUOTE_CHARS)}`,
      );
    const ready = { tree: await git.tree(worktree, !setup) };
    if (delegation?.carried) await git.carry({ ...worktree, ready }, delegation.carried.commit);
    await changeWorker(core, worker.name, async (pair, _, tx) => {
      const task = setup?.reuse && (await tx.get(KEYS.task(pair.worker.queue[0] ?? '')));
      if (task) await appendActivity(tx, task, [{ kind: 'tool', text: 'setup', detail: setup.reuse }]);
      return withWorker(pair, { cwd, worktree: { ...worktree, warning, ready } });
    });
  } catch (error) {
    if (signal.aborted) return;
    const message = `The worktree could not be set up: ${core.redact(messageOf(error))}`;
    const isRefusal = error instanceof BridgeError && error.code !== 'invalid_request';
    const problem = problemOf(isRefusal ? error : new BridgeError('setup_failed', message));
    if (problem.code === 'storage_unavailable') throw error;
    await changeWorker(core, worker.name, (pair, ctx) => refuseStart(pair, problem, ctx));
  }
}

/** `mayHaveChecked` saves a search for processes where no check can have run. */
export async function cleanUpFolder(
  deps: RunnerDeps,
  worker: Omit<Worker, 'rules'>,
  mayHaveChecked = true,
): Promise<void> {
  const { core, commands } = deps;
  const { worktree, name } = worker;
  if (worktree || mayHaveChecked) await commands.endAll(markOf(worker));
  for (const site of worktree ? [worker, { ...worker, worktree: scratchOf(worktree) }] : [worker])
    await removeBoxFolders(deps, site);
  if (!worktree) return;
  // A crash during the check of the base leaves that worktree too.
  for (const one of [scratchOf(worktree), worktree]) {
    if (one !== worktree && !existsSync(one.path)) continue;
    await deps
      .git()
      .remove(one)
      .catch((error) => core.log.warn({ session: name, path: one.path, err: error }, 'a worktree was kept'));
  }
}
