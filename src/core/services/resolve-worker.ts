// Finds the standing worker that a task is for, and has it started if need be.

import { defaultTierName, requireTier } from '../config/lookup.ts';
import type { Worker } from '../model/records/worker.ts';
import { stateOf } from '../model/worker.ts';
import type { Core } from '../ports/core.ts';
import { readerOf } from '../state/transaction.ts';
import { callRunner } from './runner-rpc.ts';
import { runnerFor } from './runners.ts';
import { DEFAULT_SESSION, findSession, unknownSession } from './sessions.ts';

/** Lets another runner reuse a dead worker's name. Only the original runner can clean up its processes. */
export async function stopIfGone(core: Core, worker: Worker): Promise<void> {
  if (stateOf(worker) === 'gone') await callRunner(core, worker.runner, { kind: 'stop', name: worker.name });
}

/** The tier and folder that a caller asks for, when naming a session may start it. */
export interface SessionOptions {
  tier?: string;
  cwd?: string;
}

/** The runner first checks a worker that is not running, so that a refusal reaches the caller and creates no task. */
export async function resolveWorker(core: Core, session: string, options?: SessionOptions): Promise<string> {
  const worker = await findSession(readerOf(core), session);
  const isLive = worker && !worker.provisional && stateOf(worker) !== 'gone';
  if (isLive && (options?.tier ?? worker.tier) === worker.tier && (options?.cwd ?? worker.cwd) === worker.cwd)
    return worker.name;
  if (!worker && !options && session !== DEFAULT_SESSION) throw unknownSession(session);
  const name = worker?.name ?? session;
  const usual = name === DEFAULT_SESSION && !worker?.tierChosen ? defaultTierName(core.config) : undefined;
  const tier = requireTier(core.config, options?.tier ?? usual ?? worker?.tier);
  const stays = worker && (worker.tier === tier.name || stateOf(worker) !== 'gone');
  const runner = stays ? worker.runner : await runnerFor(core, tier);
  if (worker && worker.runner !== runner) await stopIfGone(core, worker);
  return callRunner(core, runner, {
    kind: 'ensure',
    name,
    tier: tier.name,
    cwd: options?.cwd,
    tierIsRequired: options?.tier !== undefined,
  }).catch(async (error) => {
    // Another replica may have had another runner start it meanwhile.
    const rival = error.code === 'conflict' && (await findSession(readerOf(core), name));
    if (!rival || rival.runner === runner) throw error;
    return resolveWorker(core, session, options);
  });
}
