import { isShared } from '../core/config/lookup.ts';
import type { RunnerLease } from '../core/model/records/runner.ts';
import type { ProcessId } from '../core/model/records/worker.ts';
import type { Core } from '../core/ports/core.ts';
import { isLive, LEASE_MS } from '../core/services/runners.ts';
import { KEYS } from '../core/state/keys.ts';
import { transact } from '../core/state/transaction.ts';
import { RUNNING_ALREADY } from '../core/util/errors.ts';

const RENEW_MS = 5000;

const LIFE = crypto.randomUUID();

export interface Claimant {
  name: string;
  machine: string;
  pidSpace?: string;
  process: ProcessId;
  isAlive(process: ProcessId): boolean;
}

export interface Lease {
  /** Commits only while the lease is this runner's. */
  core: Core;
  name: string;
  instance: string;
  /** Writes only when a renewal is due, or the hosts or tiers have changed. Returns false once this runner has lost its name. */
  renew(hosts: RunnerLease['hosts']): Promise<boolean>;
  release(): Promise<void>;
}

/** True for a holder on this machine that has been killed, or that is this process before it reloaded itself. */
export const hasEnded = (holder: RunnerLease, { machine, pidSpace, process, isAlive }: Claimant): boolean =>
  holder.machine === machine &&
  holder.pidSpace === pidSpace &&
  (holder.process.pid === process.pid ? holder.life !== LIFE : !isAlive(holder.process));

export async function claimLease(unfenced: Core, claimant: Claimant): Promise<Lease> {
  const { name, machine, pidSpace, process } = claimant;
  const key = KEYS.lease(name);
  const instance = unfenced.newId();
  let lease: RunnerLease = {
    instance,
    machine,
    pidSpace,
    process,
    life: LIFE,
    tiers: Object.keys(unfenced.config.tiers),
    expiresAt: unfenced.clock.now() + LEASE_MS,
    hosts: {},
  };
  await transact(unfenced, key, async (tx) => {
    const holder = await tx.get(key);
    if (holder && isLive(unfenced, holder) && !hasEnded(holder, claimant)) {
      throw new Error(
        `${RUNNING_ALREADY}, as process ${holder.process.pid} on ${holder.machine}. Use that one, stop it, or set another ${isShared(unfenced.config) ? 'runner name with --name' : 'state_dir'}.`,
      );
    }
    tx.put(key, lease);
    tx.put(KEYS.runners, { names: [...new Set((await tx.get(KEYS.runners))?.names).add(name)] });
    // The fence is a separate record, so that a renewal does not make every other commit retry.
    tx.put(KEYS.fence(name), { instance });
  });

  const fence = { key: KEYS.fence(name), value: JSON.stringify({ instance }) };
  const core: Core = { ...unfenced, fence };
  const isHeld = async (): Promise<boolean> => (await core.store.get(fence.key)) === fence.value;
  return {
    core,
    name,
    instance,
    async renew(hosts) {
      if (!(await isHeld())) return false;
      const now = core.clock.now();
      const current = { ...lease, hosts, tiers: Object.keys(core.config.tiers) };
      if (lease.expiresAt - now > LEASE_MS - RENEW_MS && JSON.stringify(current) === JSON.stringify(lease)) return true;
      const renewed = { ...current, expiresAt: now + LEASE_MS };
      await transact(core, key, async (tx) => tx.put(key, renewed));
      lease = renewed;
      return true;
    },
    async release() {
      if (await isHeld())
        await transact(core, key, async (tx) => tx.put(key, { ...lease, expiresAt: tx.now, released: true }));
    },
  };
}
