import { setMaxListeners } from 'node:events';
import { changesLaunch } from '../core/config/reload.ts';
import { HOST_NAMES } from '../core/config/schema.ts';
import { assumeBrokenCall } from '../core/model/answers.ts';
import { renewLease } from '../core/model/attached-lease.ts';
import { allowAnotherNudge } from '../core/model/turns.ts';
import type { WorkerWithTask } from '../core/model/worker.ts';
import { isAttached, stopWorker, withRun } from '../core/model/worker.ts';
import { withCurrentRules } from '../core/policy/rules.ts';
import type { Core } from '../core/ports/core.ts';
import { INDEXES, KEYS } from '../core/state/keys.ts';
import { changeWorker, fillFreeSlots } from '../core/state/registry.ts';
import { readerOf, transact } from '../core/state/transaction.ts';
import { allWorkers, workersOf } from '../core/state/worker-index.ts';
import { probe } from './admission.ts';
import { forgetExpiredPlans, resumeWrites } from './changes/write.ts';
import type { RunnerDeps } from './deps.ts';
import type { Lease } from './lease.ts';
import { removeExpiredConversations, removeForgottenConversations } from './maintenance/conversations.ts';
import { repeat } from './repeat.ts';
import { dispatchRequests } from './requests/dispatch.ts';
import { type Settle, stop } from './requests/lifecycle.ts';
import { cleanUpOrphans } from './supervisor/runs.ts';
import { type Supervisor, supervise } from './supervisor/supervisor.ts';

const HOUR_MS = 3_600_000;

export interface Runner {
  /** Kills headless workers. Terminal workers are left for the next start to adopt, unless `endsWorkers` is set. */
  stop(options?: { endsWorkers?: boolean }): Promise<void>;
}

export type RunnerOptions = Omit<RunnerDeps, 'core' | 'name' | 'instance' | 'stopped'> & {
  lease: Lease;
  onLeaseLost(): void;
};

export async function startRunner({ lease, onLeaseLost, ...options }: RunnerOptions): Promise<Runner> {
  const { core, name, instance } = lease;
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const deps: RunnerDeps = { ...options, core, name, instance, stopped: stopping.signal };
  const supervisors = new Map<string, Supervisor>();
  const warn = (error: unknown): void => core.log.warn({ err: error }, 'the runner will try again');

  const syncSupervisors = (): Promise<void> =>
    core.locks('supervisors', async () => {
      const names = new Set(workersOf(await readerOf(core).get(KEYS.workerIndex), name));
      for (const worker of names) if (!supervisors.has(worker)) supervisors.set(worker, supervise(deps, worker));
      for (const [worker, supervisor] of supervisors) {
        if (names.has(worker)) continue;
        supervisors.delete(worker);
        supervisor.stop().catch(warn);
      }
    });

  const settle: Settle = async (worker) => {
    await syncSupervisors();
    await supervisors.get(worker)?.settle();
  };
  const requests = dispatchRequests(deps, settle);

  async function heartbeat(): Promise<void> {
    const health = await Promise.all(HOST_NAMES.map(async (host) => [host, await probe(deps.hosts[host])]));
    if (!(await lease.renew(Object.fromEntries(health)))) onLeaseLost();
  }

  await deps.git().recover();
  await resumeWrites(deps);
  await removeForgottenConversations(deps).catch(warn);
  await recover(core, name);
  await syncSupervisors();
  await heartbeat();
  const unwatch = [
    core.store.watch(KEYS.workerIndex, () => syncSupervisors().catch(warn)),
    core.store.watch(INDEXES.runnerRequests(name), () => requests.check().catch(warn)),
    core.store.watch(INDEXES.expiredConversations(name), () => removeExpiredConversations(deps).catch(warn)),
    core.configFile?.onReload((changed) => Promise.all([heartbeat(), followConfig(core, name, changed)]).catch(warn)),
  ];
  const cleaningUp = cleanUpOrphans(deps).catch(warn);
  const jobs = [
    ...[heartbeat, requests.check, syncSupervisors].map((job) => repeat(core, job)),
    ...[forgetExpiredPlans, removeExpiredConversations].map((job) => repeat(core, () => job(deps), HOUR_MS)),
  ];

  return {
    async stop({ endsWorkers } = {}) {
      stopping.abort();
      await Promise.all(jobs.map((stop) => stop()));
      await requests.drain();
      if (endsWorkers) {
        const started = (await allWorkers(readerOf(core))).filter((worker) => !isAttached(worker));
        await Promise.all(started.map((worker) => stop(deps, settle, worker.name).catch(warn)));
      }
      for (const stop of unwatch) stop?.();
      await core.locks('supervisors', () =>
        Promise.all([...supervisors.values()].map((one) => one.stop().catch(warn))),
      );
      await cleaningUp;
      // A runner that was failed over while paused may never start again, so it cleans up now.
      await cleanUpOrphans(deps).catch(warn);
    },
  };
}

/** Allows for the time that the daemon was down, and for a changed config. The supervisors adopt the runs themselves. */
async function recover(core: Core, runner: string): Promise<void> {
  for (const name of workersOf(await readerOf(core).get(KEYS.workerIndex), runner)) {
    await changeWorker(core, name, (pair, ctx) =>
      pair.worker.provisional
        ? stopWorker(pair, ctx)
        : renewLease(allowAnotherNudge(awaitsTask(pair) ? withCurrentRules(pair, ctx) : assumeBrokenCall(pair)), ctx),
    );
  }
  await transact(core, KEYS.workerIndex, (tx) => fillFreeSlots(tx));
}

/** After a reload, each worker's next task follows the new config. The tasks that they have keep their rules. */
async function followConfig(core: Core, runner: string, changed: string[]): Promise<void> {
  for (const name of workersOf(await readerOf(core).get(KEYS.workerIndex), runner)) {
    await changeWorker(core, name, (pair, ctx) => {
      const { job, tier } = pair.worker;
      const isOutdated = !job && !isAttached(pair.worker) && changesLaunch(changed, tier);
      const marked = isOutdated ? withRun(pair, { outdated: true }) : pair;
      return awaitsTask(pair) ? withCurrentRules(marked, ctx) : marked;
    });
  }
  await transact(core, KEYS.workerIndex, (tx) => fillFreeSlots(tx));
}

/** A delegation's worker takes no other task, and its conversation is stored with the rules that it was held under. */
const awaitsTask = ({ worker }: WorkerWithTask): boolean => !worker.job && !worker.current && worker.queue.length === 0;
