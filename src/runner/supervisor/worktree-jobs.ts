// What happens in a worker's folder around its work: the worktree, its set-up, the check of a reply, and the commit.

import { join } from 'node:path';
import { requireTier, tierNamed } from '../../core/config/lookup.ts';
import type { Rules } from '../../core/model/records/rules.ts';
import type { ActiveTask } from '../../core/model/records/task.ts';
import type { Worker, Worktree } from '../../core/model/records/worker.ts';
import { isFinal } from '../../core/model/task.ts';
import { type CheckResult, concludeReview, earnsRevision } from '../../core/model/verification.ts';
import { refuseStart, withWorker } from '../../core/model/worker.ts';
import { guard, workerEnv } from '../../core/policy/guard.ts';
import { redact, secretsOf } from '../../core/policy/secrets.ts';
import type { Commands } from '../../core/ports/commands.ts';
import { amendDelegation, type SavedWork, withSavedWork } from '../../core/state/delegations.ts';
import { changeWorker, saveWorkOf } from '../../core/state/registry.ts';
import { BridgeError, messageOf, problemOf } from '../../core/util/errors.ts';
import type { RunnerDeps } from '../deps.ts';

const SETUP_MS = 15 * 60_000;
/** A task's error is short, and the end of a command's output says the most. */
const SETUP_QUOTE_CHARS = 1500;

const markOf = (worker: Pick<Worker, 'id'>): string => `chore-${worker.id}`;

/** Runs `setup` or the check. The command gets the worker's environment, but neither of the worker's tokens. */
async function runInFolder(
  deps: RunnerDeps,
  worker: Worker,
  rules: Rules,
  argv: string[],
  ms: number,
  signal: AbortSignal,
): ReturnType<Commands['run']> {
  const { core, commands } = deps;
  // The rules lack the secrets of the tier's `env`, so those come from the config.
  const tier = tierNamed(core.config, rules.name);
  const asked = { ...rules, agent: worker.agent ?? 'custom', env: { ...tier?.env, ...rules.env } };
  const env = {
    ...workerEnv(core.config, asked, deps.env),
    BRIDGE_PROJECT: worker.worktree?.origin ?? deps.projectFolder,
  };
  const secrets = secretsOf(core.config, deps.env, [rules]);
  await commands.endAll(markOf(worker));
  return commands.run({
    argv,
    cwd: worker.cwd,
    env,
    ms,
    mark: markOf(worker),
    signal,
    redact: (text) => secrets.reduce(redact, core.redact(text)),
  });
}

export async function prepareWorktree(deps: RunnerDeps, worker: Worker, signal: AbortSignal): Promise<void> {
  const { core, worktrees } = deps;
  const { rules } = worker;
  try {
    guard(core.config, requireTier(core.config, worker.tier), deps.env);
    const worktree: Worktree = worker.worktree ?? {
      ...(await worktrees.inspect(worker.cwd)),
      origin: worker.cwd,
      path: join(deps.worktreesDir, worker.id),
      branch: `bridged/${worker.tier.replaceAll('.', '-')}-${worker.id.slice(0, 8)}`,
    };
    await changeWorker(core, worker.name, async (pair, _, tx) => {
      if (worker.job) await amendDelegation(tx, worker.queue[0] as string, { base: worktree.base });
      return withWorker(pair, { worktree });
    });
    await deps.commands.endAll(markOf(worker));
    const cwd = await worktrees.create(worktree);
    const setup =
      rules.setup && (await runInFolder(deps, { ...worker, cwd, worktree }, rules, rules.setup, SETUP_MS, signal));
    if (signal.aborted) return;
    if (setup && !setup.passed) {
      throw new Error(`\`${rules.setup?.join(' ')}\` ${setup.ended}. ${setup.output.slice(-SETUP_QUOTE_CHARS)}`);
    }
    const ready = { tree: await worktrees.tree(worktree) };
    await changeWorker(core, worker.name, (pair) => withWorker(pair, { cwd, worktree: { ...worktree, ready } }));
  } catch (error) {
    const message = `The worktree could not be set up: ${core.redact(messageOf(error))}`;
    const problem = problemOf(error instanceof BridgeError ? error : new BridgeError('setup_failed', message));
    if (problem.code === 'storage_unavailable') throw error;
    await changeWorker(core, worker.name, (pair, ctx) => refuseStart(pair, problem, ctx));
  }
}

const joined = (...warnings: (string | undefined)[]): string | undefined =>
  warnings.filter(Boolean).join(' ') || undefined;

async function commitWork(
  { worktrees }: RunnerDeps,
  { worktree, tier, job }: Worker,
  taskId: string,
): Promise<SavedWork> {
  if (!worktree) return {};
  // A standing worker's worktree may be older than the user's changes.
  const unseen = job ? worktree : await worktrees.inspect(worktree.origin).catch(() => undefined);
  const saved: SavedWork = await worktrees.save(worktree, `Work of tier ${tier} on task ${taskId}`).catch((error) => ({
    warning: `The changes could not be committed, and are in ${worktree.path}: ${messageOf(error)}`,
  }));
  return { ...saved, warning: joined(saved.warning, unseen?.warning) };
}

async function runCheck(
  deps: RunnerDeps,
  worker: Worker,
  { phase, rules }: ActiveTask,
  signal: AbortSignal,
): Promise<CheckResult | undefined> {
  if (phase !== 'validating' || !rules.verify) return undefined;
  const { command, timeout } = rules.verify;
  const result = await runInFolder(deps, worker, rules, command, timeout, signal).catch((error) => ({
    passed: false,
    ended: `could not be run: ${messageOf(error)}`,
    output: '',
  }));
  return { command, ...result };
}

export async function reviewReply(
  deps: RunnerDeps,
  worker: Worker,
  task: ActiveTask,
  signal: AbortSignal,
): Promise<void> {
  // The commit comes first, so that the commit that is reported is the one that was checked.
  const { changes, warning } = await commitWork(deps, worker, task.id);
  const check = await runCheck(deps, worker, task, signal);
  if (signal.aborted) return;
  const worktree = changes && worker.worktree;
  const drift =
    check && worktree && (await deps.worktrees.changedSince(worktree, changes.commit).catch(() => undefined));
  if (worktree && worker.job && !earnsRevision(task, check)) await deps.worktrees.free(worktree).catch(() => {});
  await changeWorker(deps.core, worker.name, async (pair, ctx, tx) => {
    if (pair.task?.id !== task.id) return pair;
    const next = concludeReview(pair, check, ctx);
    if (!isFinal(next.task)) return next;
    const saved = withWorker(next, {
      unsaved: undefined,
      ...(worktree && { worktree: { ...worktree, reported: true } }),
    });
    return { ...saved, task: await withSavedWork(tx, next.task, { changes, warning: joined(warning, drift) }) };
  });
}

/** Commits the worktree of a task that ended with no review, once its worker's turn is over. */
export async function saveWork(deps: RunnerDeps, worker: Worker, taskId: string): Promise<void> {
  const saved = await commitWork(deps, worker, taskId);
  await changeWorker(deps.core, worker.name, (pair, _, tx) => {
    tx.later(() => saveWorkOf(tx, taskId, saved));
    const worktree = pair.worker.worktree && { ...pair.worker.worktree, reported: undefined };
    return withWorker(pair, { unsaved: undefined, worktree });
  });
}

/** `mayHaveChecked` saves a search for processes where no check can have run. */
export async function cleanUpFolder(
  deps: RunnerDeps,
  worker: Omit<Worker, 'rules'>,
  mayHaveChecked = true,
): Promise<void> {
  const { core, commands, worktrees } = deps;
  const { worktree, name } = worker;
  if (worktree || mayHaveChecked) await commands.endAll(markOf(worker));
  if (!worktree) return;
  await worktrees
    .remove(worktree)
    .catch((error) => core.log.warn({ session: name, path: worktree.path, err: error }, 'a worktree was kept'));
}
