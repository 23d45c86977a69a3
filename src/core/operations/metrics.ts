import { stateOf } from '../model/worker.ts';
import { readerOf } from '../state/transaction.ts';
import { byTier, readAccounts } from '../state/usage.ts';
import { allWorkers } from '../state/worker-index.ts';
import { OWNER, operation } from './operation.ts';
import { readToday } from './usage.ts';

/** This process's own counts, and what the store shows now. */
export const readMetrics = operation(OWNER, {}, async ({ core }) => {
  const workers = await allWorkers(readerOf(core));
  const states = { starting: 0, idle: 0, busy: 0, blocked: 0, gone: 0 };
  for (const worker of workers) states[stateOf(worker)]++;
  return {
    ...core.metrics,
    states,
    totals: byTier(await readAccounts(readerOf(core))),
    today: (await readToday(core)) ?? [],
    openWaits: core.waits.open(),
    queues: Object.fromEntries(workers.map(({ name, queue }) => [name, queue.length])),
    unfinished: {
      queued: workers.reduce((sum, { queue }) => sum + queue.length, 0),
      running: workers.filter(({ current }) => current).length,
    },
  };
});
