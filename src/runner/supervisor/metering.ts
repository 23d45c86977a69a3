import type { Worker } from '../../core/model/records/worker.ts';
import { KEYS } from '../../core/state/keys.ts';
import { type Report, saveReport } from '../../core/state/reports.ts';
import { transact } from '../../core/state/transaction.ts';
import { dirOf, type RunnerDeps } from '../deps.ts';

/** An agent writes its transcript a moment after each message. */
const LAG_MS = 500;

/** Reads what a worker's tasks have cost from its agent's transcript. It never throws, since nothing depends on it. */
export interface Meter {
  /** Something has happened, so there will be more to read. */
  soon(worker: Worker): void;
  now(worker: Worker): Promise<void>;
  stop(): void;
}

export function createMeter(deps: RunnerDeps): Meter {
  const { core } = deps;
  let reader: { id: string; read(): Promise<Map<string, Report['spent']>> } | undefined;
  let cancel = (): void => {};

  const now = (worker: Worker): Promise<void> =>
    core.locks(`meter ${worker.id}`, async () => {
      const open = worker.agent && deps.agents[worker.agent].meter;
      if (!open) return;
      if (reader?.id !== worker.id) reader = { id: worker.id, read: open(dirOf(deps, worker)) };
      try {
        const grown = await reader.read();
        await transact(core, KEYS.worker(worker.name), async (tx) => {
          for (const [taskId, spent] of grown) await saveReport(tx, worker, { taskId, spent });
        });
      } catch (error) {
        reader = undefined;
        core.log.warn({ session: worker.name, err: error }, 'could not record usage');
      }
    });

  return {
    now,
    soon(worker) {
      cancel();
      if (worker.agent && deps.agents[worker.agent].meter) cancel = core.clock.after(LAG_MS, () => void now(worker));
    },
    stop: () => cancel(),
  };
}
