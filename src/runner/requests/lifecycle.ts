import { hostOf, requireTier } from '../../core/config/lookup.ts';
import type { Tier } from '../../core/config/schema.ts';
import type { Instruction } from '../../core/model/records/runner.ts';
import type { Worker } from '../../core/model/records/worker.ts';
import { clearWorker, isAttached, stateOf, stopWorker, withWorker } from '../../core/model/worker.ts';
import { rulesOf, withCurrentRules } from '../../core/policy/rules.ts';
import { createWorker, unknownSession } from '../../core/services/sessions.ts';
import { KEYS } from '../../core/state/keys.ts';
import { changeWorker } from '../../core/state/registry.ts';
import { retryCommit } from '../../core/state/retry-commit.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';
import { waitFor } from '../../core/state/waits.ts';
import { BridgeError, errorFrom } from '../../core/util/errors.ts';
import { admit, existingFolder } from '../admission.ts';
import type { RunnerDeps } from '../deps.ts';

/** Long enough to catch a program that fails as it starts. A slower one is reported as `starting`. */
const READY_MS = 5000;
const LAUNCH_MS = 30_000;
const CLEAN_UP_MS = 3000;

/** Runs a worker's supervisor until it has nothing more to do. */
export type Settle = (name: string) => Promise<void>;

type Spawn = Omit<Extract<Instruction, { kind: 'spawn' }>, 'kind'> & Pick<Worker, 'tierChosen'>;
type Ensure = Extract<Instruction, { kind: 'ensure' }>;
type Origin = Pick<Worker, 'host' | 'agent' | 'cwd' | 'run' | 'wanted'>;

async function originOf(deps: RunnerDeps, tier: Tier, { cwd, tokenHash }: Spawn): Promise<Origin> {
  const { core } = deps;
  if (hostOf(core.config, tier) !== 'attached') {
    const admission = await admit(deps, tier, cwd);
    if (tier.isolation === 'worktree') await deps.git().inspect(admission.cwd);
    return { host: admission.host, agent: tier.agent, cwd: admission.cwd, wanted: true };
  }
  if (!tokenHash) {
    const hint = 'Spawn one with bridge_spawn, which gives its token, and send to that session.';
    throw new BridgeError('unknown_session', `Tier "${tier.name}" is attached, so it cannot start on first use.`, hint);
  }
  if (cwd !== undefined)
    throw new BridgeError('invalid_request', 'An attached worker chooses its own folder: leave out `cwd`.');
  const run = { id: core.newId(), tokenHash, startedAt: core.clock.now(), place: {}, lease: { ms: tier.lease } };
  return { host: 'attached', cwd: deps.projectFolder, run: { ...run, ready: true, idleOnReply: true } };
}

function watchWorker(
  { core, stopped }: RunnerDeps,
  name: string,
  ms: number,
  until: (worker: Worker) => boolean,
): Promise<Worker | undefined> {
  const key = KEYS.worker(name);
  return waitFor(core, {
    keys: [key],
    ms,
    signal: stopped,
    read: () => readerOf(core).get(key),
    until: (worker) => !worker || until(worker),
  });
}

/** Waits for the host's answer, and `readyMs` more for the program. Throws why it could not be started. */
async function awaitStart(deps: RunnerDeps, name: string, readyMs: number): Promise<void> {
  // A quick program is ready before its host has answered, and the host may yet fail. A worktree's set-up may be slow.
  await watchWorker(
    deps,
    name,
    LAUNCH_MS,
    (worker) =>
      stateOf(worker) === 'gone' || worker.run?.place !== undefined || (worker.worktree !== undefined && !worker.run),
  );
  const worker = await watchWorker(deps, name, readyMs, (worker) => stateOf(worker) !== 'starting');
  if (!worker || worker.stopping) throw new BridgeError('conflict', `${name} was stopped as it started.`);
  if (stateOf(worker) === 'gone' && worker.lost) throw errorFrom(worker.lost.problem);
  if (deps.stopped.aborted && !worker.run?.place)
    throw new BridgeError('host_unavailable', `bridged stopped before ${name} had started.`);
}

/** A caller is about to be told of the worker, so a restart must not mistake it for an interrupted spawn. */
const confirm = (deps: RunnerDeps, name: string): Promise<unknown> =>
  retryCommit(deps, () => changeWorker(deps.core, name, (pair) => withWorker(pair, { provisional: undefined })));

export async function spawn(deps: RunnerDeps, settle: Settle, request: Spawn, readyMs = READY_MS): Promise<string> {
  const { core } = deps;
  const tier = requireTier(core.config, request.tier);
  const origin = await originOf(deps, tier, request);
  const existing = request.name === undefined ? undefined : await readerOf(core).get(KEYS.worker(request.name));
  if (existing && stateOf(existing) === 'gone') await stop(deps, settle, existing.name);

  const fields = {
    ...origin,
    tier: tier.name,
    rules: rulesOf(core.config, tier),
    tierChosen: request.tierChosen ?? true,
    runner: deps.name,
    provisional: true as const,
  };
  const name = await transact(core, KEYS.workerIndex, (tx) => createWorker(tx, fields, request.name));
  try {
    await awaitStart(deps, name, readyMs);
    await confirm(deps, name);
    return name;
  } catch (error) {
    await retryCommit(deps, () => changeWorker(core, name, stopWorker));
    // A host that hangs is cleaned up when it answers again. The caller need not wait for that.
    await watchWorker(deps, name, CLEAN_UP_MS, () => false);
    throw error;
  }
}

/** Makes sure that a task queued under this name will be run, or throws why not. */
export async function ensure(deps: RunnerDeps, settle: Settle, request: Ensure): Promise<string> {
  const { core } = deps;
  const { name, tier, tierIsRequired } = request;
  const worker = await readerOf(core).get(KEYS.worker(name));
  const cwd = request.cwd === undefined ? undefined : await existingFolder(request.cwd, 'workspace');
  const folder = worker?.worktree?.origin ?? worker?.cwd;
  const moves = cwd !== undefined && cwd !== folder;
  if (worker?.provisional && worker.runner === deps.name) await confirm(deps, name);
  if (worker && stateOf(worker) !== 'gone') {
    if (!moves && (!tierIsRequired || worker.tier === tier)) return name;
    const message = `Session ${JSON.stringify(name)} runs tier "${worker.tier}" in ${folder}.`;
    throw new BridgeError('conflict', message, 'Stop it, or name another session.');
  }
  if (!worker || worker.stopping || worker.tier !== tier || moves)
    return spawn(
      deps,
      settle,
      { name, tier, cwd: cwd ?? (worker?.stopping ? undefined : folder), tierChosen: tierIsRequired === true },
      0,
    );
  await admit(deps, requireTier(core.config, tier), worker.cwd);
  return name;
}

export async function stop(deps: RunnerDeps, settle: Settle, name: string): Promise<undefined> {
  const stopped = await changeWorker(deps.core, name, stopWorker);
  if (!stopped) return;
  await settle(name);
  // The worker is removed only after its children, so wait for that.
  await watchWorker(deps, name, LAUNCH_MS, (worker) => worker.id !== stopped.worker.id);
}

export async function clear(deps: RunnerDeps, settle: Settle, name: string): Promise<undefined> {
  const cleared = await changeWorker(deps.core, name, (pair, ctx) => withCurrentRules(clearWorker(pair, ctx), ctx));
  if (!cleared) throw unknownSession(name);
  if (isAttached(cleared.worker) || !cleared.worker.wanted) return;
  await settle(name);
  await awaitStart(deps, name, 0);
}
