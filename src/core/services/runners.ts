// Lists the runners, and chooses one for a new worker.

import type { Tier } from '../config/schema.ts';
import type { RunnerLease } from '../model/records/runner.ts';
import { nowAwake } from '../model/sleep.ts';
import type { Core } from '../ports/core.ts';
import { KEYS } from '../state/keys.ts';
import { type Reader, readerOf } from '../state/transaction.ts';
import { waitFor } from '../state/waits.ts';
import { workersOf } from '../state/worker-index.ts';
import { BridgeError } from '../util/errors.ts';

export const LEASE_MS = 15_000;
/** On a shared store, a lease looks expired for a moment after its runner's machine has slept. */
const WAKING_MS = 2000;

export type Runner = RunnerLease & { name: string };

export const isLive = (core: Core, lease: RunnerLease | undefined): boolean =>
  lease !== undefined && !lease.released && lease.expiresAt > nowAwake(core.clock, lease.expiresAt - LEASE_MS);

async function leasesOf(reader: Reader, names: string[]): Promise<Runner[]> {
  const leases = await Promise.all(names.map((name) => reader.get(KEYS.lease(name))));
  return leases.flatMap((lease, at) => (lease ? [{ ...lease, name: names[at] as string }] : []));
}

const runnerNames = async (reader: Reader): Promise<string[]> => (await reader.get(KEYS.runners))?.names ?? [];

export const allRunners = async (reader: Reader): Promise<Runner[]> => leasesOf(reader, await runnerNames(reader));

/** The live runners among those named, or else among all. */
export async function liveRunners(core: Core, among?: string[]): Promise<Runner[]> {
  const reader = readerOf(core);
  const names = among ?? (await runnerNames(reader));
  const runners = await waitFor(core, {
    keys: names.map(KEYS.lease),
    ms: WAKING_MS,
    read: () => leasesOf(reader, names),
    until: (runners) => runners.some((one) => isLive(core, one)) || runners.every(({ released }) => released),
  });
  return runners.filter((one) => isLive(core, one));
}

export function noRunner(names?: string[], tier?: Tier): BridgeError {
  const message = `No runner${names ? ` named ${names.join(' or ')}` : ''} is live to look after workers${tier ? ` of tier "${tier.name}"` : ''}.`;
  return new BridgeError(
    'host_unavailable',
    message,
    'Start one with `bridged serve --role runner`, on the same store and tiers.',
  );
}

/** Returns the runner that has a task's folder, if that is live. No other runner can stand in for it. */
export async function requireFolderRunner(core: Core, name: string): Promise<string> {
  if ((await liveRunners(core, [name])).length > 0) return name;
  throw new BridgeError(
    'host_unavailable',
    `The runner ${name}, which has the task's folder, is not running.`,
    `Start it in that folder with \`bridged serve --role runner --name ${name}\`, and try again.`,
  );
}

/** The least busy of those that serve the tier. */
export async function runnerFor(core: Core, tier: Tier): Promise<string> {
  const serving = (await liveRunners(core, tier.runners)).filter(({ tiers }) => tiers?.includes(tier.name) ?? true);
  const index = serving.length > 1 ? await readerOf(core).get(KEYS.workerIndex) : undefined;
  // Concurrent calls see the same worker index, so a tie is broken at random.
  const loads = serving.map(({ name }) => ({ name, load: workersOf(index, name).length, tieBreaker: core.newId() }));
  const [least] = loads.sort((a, b) => a.load - b.load || (a.tieBreaker < b.tieBreaker ? -1 : 1));
  if (!least) throw noRunner(tier.runners, tier);
  return least.name;
}
