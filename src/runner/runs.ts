import { mkdir, rm } from 'node:fs/promises';
import { awaitsPermission, permit } from '../core/asking.ts';
import { providerOf, requireTier } from '../core/config.ts';
import { beginRun, loseRun, needsStart, refuseStart, restartRun, withRun, withWorker } from '../core/desk.ts';
import { type Problem, problemOf } from '../core/errors.ts';
import { newToken, sha256 } from '../core/hashing.ts';
import type { Handle, RunContext } from '../core/hosts.ts';
import { denial } from '../core/permissions.ts';
import { KEYS, type Run, type Worker } from '../core/records.ts';
import { changeDesk, changeRun, saveWorker } from '../core/registry.ts';
import { readerOf, transact } from '../core/transaction.ts';
import { admit } from './admission.ts';
import { dirOf, type RunnerDeps } from './deps.ts';
import type { Meter } from './metering.ts';
import { signalsOf } from './signals.ts';
import { clearWorkplace } from './workplace.ts';

/** A run that this process has in hand. */
export interface Held {
  runId: string;
  handle: Handle;
}

function contextOf(deps: RunnerDeps, worker: Worker, run: Run, token?: string): RunContext {
  const { core } = deps;
  const { report, note, committed } = signalsOf(deps, worker, run.id, token);
  const asItIsNow = async (): Promise<Worker> => {
    // Behind the signals so far, so that the turn that asks is known to be open.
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

export async function giveUpRun(deps: RunnerDeps, name: string, runId: string, problem: Problem): Promise<undefined> {
  await changeRun(deps.core, name, runId, (desk, at) => loseRun(desk, problem, at));
}

/** Commits the intent, then calls the host. A failure is recorded on the worker, and gives nothing. */
export async function startRun(deps: RunnerDeps, waiting: Worker): Promise<Held | undefined> {
  const { core, url } = deps;
  const { name } = waiting;
  const refuse = async (error: unknown): Promise<undefined> => {
    await changeDesk(core, name, (desk, at) => refuseStart(desk, problemOf(error), at));
  };
  const admitted = await (async () => {
    const tier = requireTier(core.config, waiting.tier);
    return { tier, ...(await admit(deps, tier, waiting.cwd)) };
  })().catch(refuse);
  if (!admitted) return undefined;

  const { tier, host, launcher, command, clearance } = admitted;
  const agent = deps.agents[tier.agent];
  const token = newToken();
  const hooked = launcher.mode === 'terminal' && agent.terminal.observer !== undefined;
  const run: Run = {
    id: core.newId(),
    tokenHash: sha256(token),
    startedAt: core.clock.now(),
    url,
    provider: providerOf(tier),
  };
  if (launcher.mode === 'terminal' && !hooked) run.idleOnReply = true;
  const begun = await changeDesk(core, name, (desk) =>
    needsStart(desk.worker)
      ? beginRun(withWorker(desk, { host, agent: tier.agent }), run, hooked ? core.newId() : undefined)
      : desk,
  );
  if (begun?.worker.run?.id !== run.id) return undefined;

  const context = contextOf(deps, begun.worker, run, token);
  let handle: Handle;
  try {
    await mkdir(context.dir, { recursive: true, mode: 0o700 });
    handle = await launcher.start({ ...context, tier, command, clearance, url, token }, agent);
  } catch (error) {
    return giveUpRun(deps, name, run.id, problemOf(error, 'start_failed'));
  }
  core.log.info({ session: name, tier: tier.name, host, pid: handle.place.process?.pid }, 'worker started');
  return { runId: run.id, handle };
}

/** The run may have ended while its host was starting it, and its leftover needs the place just as much. */
export async function recordPlace(deps: RunnerDeps, name: string, { runId, handle: { place } }: Held): Promise<void> {
  await changeDesk(deps.core, name, (desk) => {
    if (desk.worker.run?.id === runId) return withRun(desk, { place });
    return desk.worker.leftover?.id === runId ? withWorker(desk, { leftover: { id: runId, place } }) : desk;
  });
}

/** Takes over a run that an earlier daemon began, or gives it up. */
export async function adoptRun(deps: RunnerDeps, worker: Worker, run: Run): Promise<Held | undefined> {
  const lose = (message: string): Promise<undefined> =>
    giveUpRun(deps, worker.name, run.id, { code: 'start_failed', message });
  // One that was starting may have found no daemon to connect to, and it has done nothing yet, so it starts afresh.
  if (!run.place || !run.ready) return void (await changeRun(deps.core, worker.name, run.id, restartRun));
  if (run.url && run.url !== deps.url) return lose(`The worker calls back to ${run.url}, and bridged has moved.`);
  const handle = await deps.hosts[worker.host].adopt(
    contextOf(deps, worker, run),
    worker.agent && deps.agents[worker.agent],
  );
  return handle ? { runId: run.id, handle } : lose('The worker ended while bridged was down.');
}

export async function releaseLeftover(
  deps: RunnerDeps,
  worker: Worker,
  leftover: NonNullable<Worker['leftover']>,
  meter: Meter,
): Promise<void> {
  await deps.hosts[worker.host].release(leftover);
  await meter.now(worker);
  // With no conversation to resume, nothing in the folder is needed, and an unread launcher in it holds secrets.
  if (!worker.conversation?.resumable) await rm(dirOf(deps, worker), { recursive: true, force: true });
  await changeDesk(deps.core, worker.name, (desk) =>
    desk.worker.leftover?.id === leftover.id ? withWorker(desk, { leftover: undefined }) : desk,
  );
}

export async function removeWorker(deps: RunnerDeps, worker: Worker): Promise<void> {
  const key = KEYS.worker(worker.name);
  await rm(dirOf(deps, worker), { recursive: true, force: true });
  await transact(deps.core, key, async (tx) => saveWorker(tx, await tx.get(key), undefined));
  deps.core.log.info({ session: worker.name }, 'worker stopped');
}

/** Ends what is left of the workers that were taken from this runner while it was away, and commits their worktrees. */
export async function clearRemains(deps: RunnerDeps): Promise<void> {
  const key = KEYS.remains(deps.name);
  const remains = await readerOf(deps.core).get(key);
  if (!remains) return;
  for (const worker of remains.workers) {
    for (const run of [worker.run, worker.leftover]) if (run) await deps.hosts[worker.host].release(run);
    await clearWorkplace(deps, worker);
    await rm(dirOf(deps, worker), { recursive: true, force: true });
  }
  await transact(deps.core, key, async (tx) => tx.remove(key));
}
