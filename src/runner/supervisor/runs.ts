import { mkdir } from 'node:fs/promises';
import { gatewaysOf, isProxied, providerOf, requireTier } from '../../core/config/lookup.ts';
import type { Tier } from '../../core/config/schema.ts';
import type { Run, Worker } from '../../core/model/records/worker.ts';
import {
  beginRun,
  loseRun,
  needsStart,
  refuseStart,
  restartRun,
  type WorkerWithTask,
  withRun,
  withWorker,
} from '../../core/model/worker.ts';
import { throughProxy } from '../../core/policy/guard.ts';
import { limitsOf, sandboxFor } from '../../core/policy/limits.ts';
import { denial } from '../../core/policy/permissions.ts';
import type { Agent } from '../../core/ports/agent.ts';
import type { Handle } from '../../core/ports/host.ts';
import type { RunContext } from '../../core/ports/run.ts';
import { awaitsPermission, permit } from '../../core/services/permissions.ts';
import { KEYS } from '../../core/state/keys.ts';
import { changeRun, changeWorker, saveWorker } from '../../core/state/registry.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';
import { type Problem, problemOf } from '../../core/util/errors.ts';
import { newToken, sha256 } from '../../core/util/hashing.ts';
import { admit } from '../admission.ts';
import { restoreConversation, storeConversation } from '../conversations/stored.ts';
import { dirOf, type RunnerDeps } from '../deps.ts';
import { removeFolder } from '../remove-folder.ts';
import { urlInside } from '../sandbox/agent.ts';
import { connectRun } from '../sandbox/run.ts';
import { notingVersions } from './failed-start.ts';
import { folderIdOf } from './folder-id.ts';
import { cleanUpFolder } from './prepare.ts';
import { signalsOf } from './signals.ts';

/** A run that this process is connected to. */
export interface ActiveRun {
  runId: string;
  handle: Handle;
}

function contextOf(deps: RunnerDeps, worker: Worker, run: Run, token?: string): RunContext {
  const { core } = deps;
  const { report, note, committed } = signalsOf(deps, worker, run.id, token);
  const asItIsNow = async (): Promise<Worker> => {
    // Wait for earlier signals to commit, so that the turn that asks is known to be open.
    await committed();
    const now = await readerOf(core).get(KEYS.worker(worker.name));
    return now?.run?.id === run.id ? now : { ...worker, current: undefined };
  };
  return {
    worker,
    run,
    async permit(request, signal) {
      const verdict = await permit(core, await asItIsNow(), { request, signal, token, ms: Number.POSITIVE_INFINITY });
      return verdict ?? denial('nobody answered');
    },
    awaitsPermission: async () => awaitsPermission(core, await asItIsNow()),
    dir: dirOf(deps, worker),
    report,
    note,
    redact: (text) => core.redact(text, token),
  };
}

export async function giveUpRun(
  deps: RunnerDeps,
  name: string,
  runId: string,
  problem: Problem,
  token?: string,
): Promise<undefined> {
  const message = deps.core.redact(problem.message, token);
  await changeRun(deps.core, name, runId, (pair, ctx) => loseRun(pair, { ...problem, message }, ctx));
}

/** The tier under the rules of the task that the run is for. An agent's own settings allow some calls unasked. */
async function tierFor({ core }: RunnerDeps, { tier, current, queue, rules: newest }: Worker): Promise<Tier> {
  const id = current ?? queue[0];
  const rules = (id && (await readerOf(core).get(KEYS.task(id)))?.rules) || newest;
  const { permissions, allow_commands, deny_commands, deny_read, sandbox = false } = rules;
  return { ...requireTier(core.config, tier), permissions, allow_commands, deny_commands, deny_read, sandbox };
}

/** The address that a run calls back. */
const urlFor = (deps: RunnerDeps, { sandbox }: Pick<Run, 'sandbox'>): string =>
  sandbox ? urlInside(deps.localUrl) : deps.url;

function withRestored(pair: WorkerWithTask, id: string | undefined): WorkerWithTask {
  const { job } = pair.worker;
  return id && job ? withWorker(pair, { conversation: { id, resumable: true }, job: { ...job, restored: id } }) : pair;
}

/** Commits the intent, then calls the host. A failure is recorded on the worker, and nothing is returned. */
export async function startRun(deps: RunnerDeps, waiting: Worker): Promise<ActiveRun | undefined> {
  const { core, proxyUrl } = deps;
  const { name } = waiting;
  const refuse = async (error: unknown): Promise<undefined> => {
    if (problemOf(error).code === 'storage_unavailable') throw error;
    await changeWorker(core, name, (pair, ctx) => refuseStart(pair, problemOf(error), ctx));
  };
  const admitted = await tierFor(deps, waiting)
    .then(async (tier) => ({ tier, ...(await admit(deps, tier, waiting.cwd)) }))
    .catch(refuse);
  if (!admitted) return undefined;

  const { tier, host, launcher, command } = admitted;
  const agent = deps.agents[tier.agent];
  const token = newToken();
  const hooked = launcher.mode === 'terminal' && agent.terminal.observer !== undefined;
  const sandbox = sandboxFor(limitsOf(tier));
  const url = urlFor(deps, { sandbox });
  const run: Run = {
    id: core.newId(),
    tokenHash: sha256(token),
    startedAt: core.clock.now(),
    url,
    provider: providerOf(tier),
    proxy: isProxied(core.config, tier)
      ? { url: proxyUrl, gateways: gatewaysOf(tier), retryForMs: tier.retry_for }
      : undefined,
    sandbox,
    folderId: waiting.job ? undefined : await folderIdOf(admitted.cwd),
  };
  const clearance = run.proxy ? throughProxy(admitted.clearance, proxyUrl, token) : admitted.clearance;
  if (launcher.mode === 'terminal' && !hooked) run.idleOnReply = true;
  const canResume = hooked || launcher.mode === 'acp';
  const rules = { ...limitsOf(tier), permissions: tier.permissions };
  const restored = canResume ? await restoreConversation(deps, waiting, tier.agent, rules) : undefined;
  const begun = await changeWorker(core, name, (pair) =>
    needsStart(pair.worker)
      ? beginRun(
          withWorker(withRestored(pair, restored), { host, agent: tier.agent }),
          run,
          hooked ? core.newId() : undefined,
        )
      : pair,
  );
  if (begun?.worker.run?.id !== run.id) return undefined;

  const context = contextOf(deps, begun.worker, run, token);
  const tested = agent.tested?.[launcher.mode]?.version;
  const launch = notingVersions(deps, { ...context, tier, command, clearance, url, token }, tested);
  let handle: Handle;
  try {
    await mkdir(context.dir, { recursive: true, mode: 0o700 });
    handle = await connectRun(deps, begun.worker, run, agent, (placed) => launcher.start(launch, placed));
  } catch (error) {
    return giveUpRun(deps, name, run.id, problemOf(error, 'start_failed'), token);
  }
  core.log.info({ session: name, tier: tier.name, host, pid: handle.place.process?.pid }, 'worker started');
  return { runId: run.id, handle };
}

/** The run may have ended while its host was starting it, and its leftover needs `place` too. */
export async function recordPlace(
  deps: RunnerDeps,
  name: string,
  { runId, handle: { place } }: ActiveRun,
): Promise<void> {
  await changeWorker(deps.core, name, (pair) => {
    if (pair.worker.run?.id === runId) return withRun(pair, { place });
    return pair.worker.leftover?.id === runId ? withWorker(pair, { leftover: { id: runId, place } }) : pair;
  });
}

/** Takes over a run that an earlier daemon began, or gives it up. */
export async function adoptRun(deps: RunnerDeps, worker: Worker, run: Run): Promise<ActiveRun | undefined> {
  const lose = (message: string): Promise<undefined> =>
    giveUpRun(deps, worker.name, run.id, { code: 'start_failed', message });
  // A run that was starting may have found no daemon to connect to. It has done nothing yet, so it is restarted.
  if (!run.place || !run.ready) return void (await changeRun(deps.core, worker.name, run.id, restartRun));
  if (run.url && run.url !== urlFor(deps, run))
    return lose(`The worker calls back to ${run.url}, and bridged has moved.`);
  if (run.proxy && run.proxy.url !== deps.proxyUrl)
    return lose(`The worker calls its model at ${run.proxy.url}, and another program has taken that port.`);
  const adopt = (agent?: Agent): Promise<Handle | undefined> =>
    deps.hosts[worker.host].adopt(contextOf(deps, worker, run), agent);
  const handle = await (worker.agent ? connectRun(deps, worker, run, deps.agents[worker.agent], adopt) : adopt());
  return handle ? { runId: run.id, handle } : lose('The worker ended while bridged was down.');
}

export async function releaseLeftover(
  deps: RunnerDeps,
  worker: Worker,
  leftover: NonNullable<Worker['leftover']>,
): Promise<void> {
  await deps.hosts[worker.host].release(leftover);
  // With no conversation to resume, nothing in the folder is needed, and an unread launcher in it holds secrets.
  if (!worker.conversation?.resumable) await removeFolder(dirOf(deps, worker));
  await changeWorker(deps.core, worker.name, (pair) =>
    pair.worker.leftover?.id === leftover.id ? withWorker(pair, { leftover: undefined }) : pair,
  );
}

export async function removeWorker(deps: RunnerDeps, worker: Worker): Promise<void> {
  const key = KEYS.worker(worker.name);
  await storeConversation(deps, worker);
  await removeFolder(dirOf(deps, worker));
  await transact(deps.core, key, async (tx) => saveWorker(tx, await tx.get(key), undefined));
  deps.core.log.info({ session: worker.name }, 'worker stopped');
}

/** Kills what is left of the workers that were taken from this runner while it was down, and commits their worktrees. */
export async function cleanUpOrphans(deps: RunnerDeps): Promise<void> {
  const key = KEYS.orphans(deps.name);
  const orphans = await readerOf(deps.core).get(key);
  if (!orphans) return;
  for (const worker of orphans.workers) {
    for (const run of [worker.run, worker.leftover]) if (run) await deps.hosts[worker.host].release(run);
    await cleanUpFolder(deps, worker);
    await removeFolder(dirOf(deps, worker));
  }
  await transact(deps.core, key, async (tx) => tx.remove(key));
}
