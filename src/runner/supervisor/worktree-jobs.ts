// What happens in a worker's folder around its work: the worktree, its set-up, the check of a reply, and the commit.

import { join } from 'node:path';
import { tierNamed } from '../../core/config/lookup.ts';
import type { Tier } from '../../core/config/schema.ts';
import type { Task } from '../../core/model/records/task.ts';
import type { Worker, Worktree } from '../../core/model/records/worker.ts';
import { isFinal, withChanges } from '../../core/model/task.ts';
import { concludeReview, revises } from '../../core/model/verification.ts';
import { currentTask, needsStart, refuseStart, type WorkerWithTask, withWorker } from '../../core/model/worker.ts';
import { guard, workerEnv } from '../../core/policy/guard.ts';
import type { Commands } from '../../core/ports/commands.ts';
import { amendTask, changeWorker } from '../../core/state/registry.ts';
import { BridgeError, messageOf, problemOf } from '../../core/util/errors.ts';
import type { RunnerDeps } from '../deps.ts';
import type { BackgroundJob } from './background-job.ts';

const SETUP_MS = 15 * 60_000;
/** A task's error is short, and the end of a command's output says the most. */
const SETUP_QUOTE_CHARS = 1500;

const markOf = (worker: Worker): string => `chore-${worker.id}`;

export function backgroundJobFor(deps: RunnerDeps, pair: WorkerWithTask): BackgroundJob | undefined {
  const { worker } = pair;
  const tier = tierNamed(deps.core.config, worker.tier);
  const task = currentTask(pair);
  if (task?.review) {
    return {
      key: `review ${task.id} ${task.revisions ?? 0}`,
      run: (signal) => reviewReply(deps, worker, tier, task, signal),
    };
  }
  const wantsWorktree = tier?.isolation === 'worktree' && !worker.job?.inWorktree && !worker.worktree?.ready;
  if (!wantsWorktree || !needsStart(worker)) return undefined;
  return { key: 'prepare', run: (signal) => prepareWorktree(deps, worker, tier, signal) };
}

/** It gets what the guard lets the worker have, and neither of the worker's tokens. */
async function runInFolder(
  deps: RunnerDeps,
  worker: Worker,
  tier: Tier,
  argv: string[],
  ms: number,
  signal: AbortSignal,
): ReturnType<Commands['run']> {
  const { core, commands } = deps;
  const env = {
    ...workerEnv(core.config, tier, deps.env),
    BRIDGE_PROJECT: worker.worktree?.origin ?? deps.projectFolder,
  };
  await commands.endAll(markOf(worker));
  return commands.run({ argv, cwd: worker.cwd, env, ms, mark: markOf(worker), signal, redact: core.redact });
}

async function prepareWorktree(deps: RunnerDeps, worker: Worker, tier: Tier, signal: AbortSignal): Promise<void> {
  const { core, worktrees } = deps;
  try {
    guard(core.config, tier, deps.env);
    const worktree: Worktree = worker.worktree ?? {
      ...(await worktrees.inspect(worker.cwd)),
      origin: worker.cwd,
      path: join(deps.worktreesDir, worker.id),
      branch: `bridged/${tier.name.replaceAll('.', '-')}-${worker.id.slice(0, 8)}`,
    };
    await changeWorker(core, worker.name, (pair) => withWorker(pair, { worktree }));
    await deps.commands.endAll(markOf(worker));
    const cwd = await worktrees.create(worktree);
    const setup =
      tier.setup && (await runInFolder(deps, { ...worker, cwd, worktree }, tier, tier.setup, SETUP_MS, signal));
    if (signal.aborted) return;
    if (setup && !setup.passed) {
      throw new Error(`\`${tier.setup?.join(' ')}\` ${setup.ended}. ${setup.output.slice(-SETUP_QUOTE_CHARS)}`);
    }
    const ready = { tree: await worktrees.tree(worktree) };
    await changeWorker(core, worker.name, (pair) => withWorker(pair, { cwd, worktree: { ...worktree, ready } }));
  } catch (error) {
    const message = `The worktree could not be set up: ${messageOf(error)}`;
    const problem = problemOf(error instanceof BridgeError ? error : new BridgeError('setup_failed', message));
    if (problem.code === 'storage_unavailable') throw error;
    await changeWorker(core, worker.name, (pair, ctx) => refuseStart(pair, problem, ctx));
  }
}

type Saved = Pick<Task, 'changes' | 'warning'>;

const joined = (...warnings: (string | undefined)[]): string | undefined =>
  warnings.filter(Boolean).join(' ') || undefined;

async function commitWork({ worktrees }: RunnerDeps, { worktree, tier, job }: Worker, taskId: string): Promise<Saved> {
  if (!worktree) return {};
  // A standing worker's worktree may be older than the user's changes.
  const unseen = job ? worktree : await worktrees.inspect(worktree.origin).catch(() => undefined);
  const saved: Saved = await worktrees.save(worktree, `Work of tier ${tier} on task ${taskId}`).catch((error) => ({
    warning: `The changes could not be committed, and are in ${worktree.path}: ${messageOf(error)}`,
  }));
  return { ...saved, warning: joined(saved.warning, unseen?.warning) };
}

async function reviewReply(
  deps: RunnerDeps,
  worker: Worker,
  tier: Tier | undefined,
  task: Task,
  signal: AbortSignal,
): Promise<void> {
  const verify = task.phase === 'validating' ? tier?.verify : undefined;
  // First, so that the commit that is reported is the one that was checked.
  const { changes, warning } = await commitWork(deps, worker, task.id);
  const check = tier &&
    verify && {
      command: verify.command,
      ...(await runInFolder(deps, worker, tier, verify.command, verify.timeout, signal).catch((error) => ({
        passed: false,
        ended: `could not be run: ${messageOf(error)}`,
        output: '',
      }))),
    };
  if (signal.aborted) return;
  const worktree = changes && worker.worktree;
  const drift =
    check && worktree && (await deps.worktrees.changedSince(worktree, changes.commit).catch(() => undefined));
  if (worktree && worker.job && !(check && revises(deps.core.config, task, check)))
    await deps.worktrees.free(worktree).catch(() => {});
  await changeWorker(deps.core, worker.name, (pair, ctx) => {
    if (pair.task?.id !== task.id) return pair;
    const next = concludeReview(pair, check, ctx);
    if (!next.task || !isFinal(next.task)) return next;
    const handedOver = withWorker(next, {
      unsaved: undefined,
      ...(worktree && { worktree: { ...worktree, reported: true } }),
    });
    return { ...handedOver, task: withChanges(next.task, { changes, warning: joined(warning, drift) }) };
  });
}

/** For a task that ended with no review, once its worker has come to rest. */
export async function saveWork(deps: RunnerDeps, worker: Worker, taskId: string): Promise<void> {
  const saved = await commitWork(deps, worker, taskId);
  await changeWorker(deps.core, worker.name, (pair, _, tx) => {
    tx.later(() => amendTask(tx, taskId, (task) => withChanges(task, saved)));
    const worktree = pair.worker.worktree && { ...pair.worker.worktree, reported: undefined };
    return withWorker(pair, { unsaved: undefined, worktree });
  });
}

export async function cleanUpFolder(deps: RunnerDeps, worker: Worker): Promise<void> {
  const { core, commands, worktrees } = deps;
  const { worktree, name } = worker;
  if (worktree || tierNamed(core.config, worker.tier)?.verify) await commands.endAll(markOf(worker));
  if (!worktree) return;
  await worktrees
    .remove(worktree)
    .catch((error) => core.log.warn({ session: name, path: worktree.path, err: error }, 'a worktree was kept'));
}
