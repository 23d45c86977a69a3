import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { awaitsPermission, permit } from '../core/asking.ts';
import { newToken, sha256 } from '../core/auth.ts';
import { requireTier } from '../core/config.ts';
import {
  beginRun,
  type Desk,
  enterConversation,
  loseRun,
  needsStart,
  refuseStart,
  restartRun,
  withRun,
  withWorker,
} from '../core/desk.ts';
import { type Problem, problemOf } from '../core/errors.ts';
import { outputTopic } from '../core/events.ts';
import type { Handle, RunContext, Signal } from '../core/hosts.ts';
import { denial } from '../core/permissions.ts';
import { KEYS, type Run, type Worker } from '../core/records.ts';
import { changeDesk, changeRun, keepTurnEnd, saveWorker } from '../core/registry.ts';
import type { Moment } from '../core/task.ts';
import { readerOf, type Tx, transact } from '../core/transaction.ts';
import { becomeReady, noteWords, observeIdle, openTurn } from '../core/turns.ts';
import { admit } from './admission.ts';
import type { RunnerDeps } from './deps.ts';

const RETRY_MS = 1000;

/** A run that this process has in hand. */
export interface Held {
  runId: string;
  handle: Handle;
}

const dirOf = (deps: RunnerDeps, worker: Worker): string => join(deps.workersDir, worker.id);

function applySignal(signal: Signal, desk: Desk, at: Moment, tx: Tx, token: string | undefined): Desk {
  switch (signal.kind) {
    case 'ready':
      return becomeReady(enterConversation(desk, signal.conversation));
    case 'turn_opened':
      return openTurn(desk, signal, at);
    case 'turn_ended':
      return keepTurnEnd(tx, desk, signal, token).desk;
    case 'moved':
      return withRun(desk, { place: signal.place });
    case 'said':
      return noteWords(desk, tx.core.redact(signal.text, token));
    case 'seen_idle':
      return observeIdle(desk, signal.since, at);
    case 'exited':
      tx.afterCommit(() => tx.core.log.warn({ session: desk.worker.name }, 'worker lost'));
      return loseRun(desk, { code: 'start_failed', message: tx.core.redact(signal.reason) }, at);
  }
}

function contextOf(deps: RunnerDeps, worker: Worker, run: Run, token?: string): RunContext {
  const { core } = deps;
  // A signal comes once, so while the store is failing it is kept, and the later ones wait behind it.
  const commit = async (signal: Signal): Promise<void> => {
    for (;;) {
      try {
        await changeRun(core, worker.name, run.id, (desk, at, tx) => applySignal(signal, desk, at, tx, token));
        return;
      } catch (error) {
        if (deps.stopped.aborted) return;
        core.log.warn({ session: worker.name, signal: signal.kind, err: error }, 'could not record a signal');
        if (problemOf(error).code !== 'storage_unavailable' || signal.kind === 'seen_idle') return;
        await new Promise<void>((resolve) => core.clock.after(RETRY_MS, resolve));
      }
    }
  };
  const asItIsNow = async (): Promise<Worker> => {
    // Behind the signals so far, so that the turn that asks is known to be open.
    const now = await core.locks(`signals ${run.id}`, () => readerOf(core).get(KEYS.worker(worker.name)));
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
    report: (signal) => void (deps.stopped.aborted || core.locks(`signals ${run.id}`, () => commit(signal))),
    stream: (taskId, text) => core.store.publish(outputTopic(taskId), core.redact(text, token)),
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
  const run: Run = { id: core.newId(), tokenHash: await sha256(token), startedAt: core.clock.now(), url };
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
): Promise<void> {
  await deps.hosts[worker.host].release(leftover);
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
