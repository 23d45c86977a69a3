// Finds the standing worker that a task is for, and has it started if need be.
import { defaultTierName, requireTier } from './config.ts';
import { stateOf } from './desk.ts';
import { order } from './orders.ts';
import type { Core } from './ports.ts';
import type { Worker } from './records.ts';
import { runnerFor } from './runners.ts';
import { DEFAULT_SESSION, findSession, unknownSession } from './sessions.ts';
import { readerOf } from './transaction.ts';

/** Frees a dead worker's name for another runner. Only its own can clear up after it. */
export async function dismissIfGone(core: Core, worker: Worker): Promise<void> {
  if (stateOf(worker) === 'gone') await order(core, worker.runner, { kind: 'stop', name: worker.name });
}

/** What a caller that may start any session by naming it says of that session. */
export interface Wish {
  tier?: string;
  cwd?: string;
}

/** A worker that is not running goes past the runner first, so that a refusal reaches the caller and makes no task. */
export async function workerFor(core: Core, session: string, wish?: Wish): Promise<string> {
  const worker = await findSession(readerOf(core), session);
  const isLive = worker && !worker.provisional && stateOf(worker) !== 'gone';
  if (isLive && (wish?.tier ?? worker.tier) === worker.tier && (wish?.cwd ?? worker.cwd) === worker.cwd)
    return worker.name;
  if (!worker && !wish && session !== DEFAULT_SESSION) throw unknownSession(session);
  const name = worker?.name ?? session;
  const usual = name === DEFAULT_SESSION && !worker?.tierChosen ? defaultTierName(core.config) : undefined;
  const tier = requireTier(core.config, wish?.tier ?? usual ?? worker?.tier);
  const stays = worker && (worker.tier === tier.name || stateOf(worker) !== 'gone');
  const runner = stays ? worker.runner : await runnerFor(core, tier);
  if (worker && worker.runner !== runner) await dismissIfGone(core, worker);
  return order(core, runner, {
    kind: 'ensure',
    name,
    tier: tier.name,
    cwd: wish?.cwd,
    tierIsRequired: wish?.tier !== undefined,
  }).catch(async (error) => {
    // Another replica may have had another runner start it meanwhile.
    const rival = error.code === 'conflict' && (await findSession(readerOf(core), name));
    if (!rival || rival.runner === runner) throw error;
    return workerFor(core, session, wish);
  });
}
