// Periodic jobs that belong to no one worker. Every daemon runs them, so that they continue without a runner.

import type { Core } from '../../core/ports/core.ts';
import { failOverRunner } from '../../core/services/failover.ts';
import { allRunners, isLive } from '../../core/services/runners.ts';
import { INDEXES, KEYS } from '../../core/state/keys.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';
import { repeat } from '../repeat.ts';
import { sweepExpired } from './expiry.ts';
import { createSentinelWriter, type SentinelFolder } from './sentinels.ts';

/** A lease must stay unrenewed for this many ticks, since this clock may be wrong or the store may have been down. */
const STALE_TICKS = 8;

function watchRunners(core: Core, own: string | undefined): () => Promise<void> {
  let staleTicks = new Map<string, number>();
  return async () => {
    const before = staleTicks;
    staleTicks = new Map();
    const runners = await allRunners(readerOf(core));
    const successor = runners.find((runner) => isLive(core, runner))?.name;
    for (const runner of runners) {
      if (runner.name === own || isLive(core, runner)) continue;
      const lease = `${runner.name} ${runner.expiresAt}`;
      const count = (before.get(lease) ?? 0) + 1;
      staleTicks.set(lease, count);
      if (count >= STALE_TICKS && core.clock.now() >= runner.expiresAt + core.config.runner.grace)
        await transact(core, KEYS.workerIndex, (tx) => failOverRunner(tx, runner, successor));
    }
  };
}

/** Returns a function that stops the maintenance. */
export async function startMaintenance(
  core: Core,
  folder: SentinelFolder,
  ownRunner?: string,
): Promise<() => Promise<void>> {
  const stopping = new AbortController();
  const sentinels = await createSentinelWriter(core, folder);
  // The next tick does what fails here, and reports it.
  const unwatch = core.store.watch(INDEXES.sentinelsDue(folder.id), () => void sentinels?.write().catch(() => {}));
  const jobs = [
    () => sweepExpired(core, stopping.signal),
    watchRunners(core, ownRunner),
    sentinels?.settle ?? [],
  ].flat();
  const stops = jobs.map((job) => repeat(core, job));
  return async () => {
    stopping.abort();
    unwatch();
    await Promise.all(stops.map((stop) => stop()));
    await sentinels?.settle().catch((error) => core.log.warn({ err: error }, 'sentinels are left for the next start'));
  };
}
