import { isLive } from '../core/orders.ts';
import type { Core } from '../core/ports.ts';
import { KEYS, type ProcessId, type RunnerLease } from '../core/records.ts';
import { transact } from '../core/transaction.ts';

const LEASE_MS = 15_000;
const RENEW_MS = 5000;

export interface Claimant {
  name: string;
  machine: string;
  process: ProcessId;
  isAlive(process: ProcessId): boolean;
}

export interface Lease {
  /** Commits only while the lease is this runner's. */
  core: Core;
  name: string;
  instance: string;
  /** Writes only when a renewal is due or the hosts have changed. Gives false once another runner has the name. */
  renew(hosts: RunnerLease['hosts']): Promise<boolean>;
  release(): Promise<void>;
}

export async function claimLease(unfenced: Core, { name, machine, process, isAlive }: Claimant): Promise<Lease> {
  const key = KEYS.lease(name);
  const instance = unfenced.newId();
  let lease: RunnerLease = { instance, machine, process, expiresAt: unfenced.clock.now() + LEASE_MS, hosts: {} };
  await transact(unfenced, key, async (tx) => {
    const holder = await tx.get(key);
    // A holder that was killed on this machine need not be waited for.
    if (isLive(unfenced, holder) && (holder.machine !== machine || isAlive(holder.process))) {
      throw new Error(
        `bridged is running on this state already, as process ${holder.process.pid} on ${holder.machine}. Use that one, stop it, or set another state_dir.`,
      );
    }
    tx.put(key, lease);
    // Apart from the lease, so that a renewal does not make every other commit retry.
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
      if (lease.expiresAt - now > LEASE_MS - RENEW_MS && JSON.stringify(hosts) === JSON.stringify(lease.hosts))
        return true;
      const renewed = { ...lease, hosts, expiresAt: now + LEASE_MS };
      await transact(core, key, async (tx) => tx.put(key, renewed));
      lease = renewed;
      return true;
    },
    async release() {
      if (await isHeld()) await transact(core, key, async (tx) => tx.remove(key));
    },
  };
}
