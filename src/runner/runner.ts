import { HOST_NAMES } from '../core/config.ts';
import { isAttached, stopWorker } from '../core/desk.ts';
import { renewLease } from '../core/leases.ts';
import type { Core } from '../core/ports.ts';
import { INDEXES, KEYS } from '../core/records.ts';
import { changeDesk } from '../core/registry.ts';
import { allWorkers, workersOf } from '../core/roster.ts';
import { readerOf } from '../core/transaction.ts';
import { allowAnotherNudge } from '../core/turns.ts';
import { probe } from './admission.ts';
import type { RunnerDeps } from './deps.ts';
import type { Lease } from './lease.ts';
import { takeOrders } from './orders.ts';
import { repeat } from './repeat.ts';
import { clearRemains } from './runs.ts';
import { type Settle, stop } from './spawning.ts';
import { type Supervisor, supervise } from './supervisor.ts';

export interface Runner {
  /** Leaves terminal workers running for the next start to adopt, and ends headless ones. */
  stop(): Promise<void>;
}

export type RunnerOptions = Omit<RunnerDeps, 'core' | 'name' | 'instance' | 'stopped'> & {
  lease: Lease;
  onLeaseLost(): void;
};

export async function startRunner({ lease, onLeaseLost, ...options }: RunnerOptions): Promise<Runner> {
  const { core, name, instance } = lease;
  const stopping = new AbortController();
  const deps: RunnerDeps = { ...options, core, name, instance, stopped: stopping.signal };
  const supervisors = new Map<string, Supervisor>();
  const warn = (error: unknown): void => core.log.warn({ err: error }, 'the runner will try again');

  const syncRoster = (): Promise<void> =>
    core.locks('roster', async () => {
      const names = workersOf(await readerOf(core).get(KEYS.roster), name);
      for (const worker of names) if (!supervisors.has(worker)) supervisors.set(worker, supervise(deps, worker));
      for (const [worker, supervisor] of supervisors) {
        if (names.includes(worker)) continue;
        supervisors.delete(worker);
        supervisor.stop().catch(warn);
      }
    });

  const settle: Settle = async (worker) => {
    await syncRoster();
    await supervisors.get(worker)?.settle();
  };
  const orders = takeOrders(deps, settle);

  async function heartbeat(): Promise<void> {
    const health = await Promise.all(HOST_NAMES.map(async (host) => [host, await probe(deps.hosts[host])]));
    if (!(await lease.renew(Object.fromEntries(health)))) onLeaseLost();
  }

  await recover(core, name);
  await syncRoster();
  await heartbeat();
  const unwatch = [
    core.store.watch(KEYS.roster, () => syncRoster().catch(warn)),
    core.store.watch(INDEXES.orders(name), () => orders.check().catch(warn)),
  ];
  const clearing = clearRemains(deps).catch(warn);
  const chores = [heartbeat, orders.check, syncRoster].map((chore) => repeat(core, chore));

  return {
    async stop() {
      stopping.abort();
      await Promise.all(chores.map((stop) => stop()));
      await orders.drain();
      // No later start could adopt what only this process's memory knows of.
      if (core.config.storage.url === 'memory') {
        const started = (await allWorkers(readerOf(core))).filter((worker) => !isAttached(worker));
        await Promise.all(started.map((worker) => stop(deps, settle, worker.name).catch(warn)));
      }
      for (const stop of unwatch) stop();
      await core.locks('roster', () => Promise.all([...supervisors.values()].map((one) => one.stop().catch(warn))));
      await clearing;
      // If it was given up on while it was paused, it may never be started again.
      await clearRemains(deps).catch(warn);
    },
  };
}

/** Puts right what the time that the daemon was down has made untrue. The supervisors adopt the runs themselves. */
async function recover(core: Core, runner: string): Promise<void> {
  for (const name of workersOf(await readerOf(core).get(KEYS.roster), runner)) {
    await changeDesk(core, name, (desk, at) =>
      desk.worker.provisional ? stopWorker(desk, at) : renewLease(allowAnotherNudge(desk), at),
    );
  }
}
