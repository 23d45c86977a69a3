import { allTiers } from '../config/lookup.ts';
import { stateOf } from '../model/worker.ts';
import { hasDayLimit } from '../policy/budgets.ts';
import type { Core } from '../ports/core.ts';
import { spentToday } from '../state/budgets.ts';
import { readerOf } from '../state/transaction.ts';
import { byTier, readAccounts } from '../state/usage.ts';
import { allWorkers } from '../state/worker-index.ts';
import type { DayView } from '../views/schemas.ts';
import { OWNER, operation } from './operation.ts';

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

async function readToday(core: Core): Promise<DayView[] | undefined> {
  const now = core.clock.now();
  const days = allTiers(core.config).map(async ({ name: tier, budget }) => {
    const { day, tokens, usd } = await spentToday(readerOf(core), tier, now);
    const { day_tokens, day_usd } = budget ?? {};
    return tokens > 0 || hasDayLimit(budget) ? [{ tier, day, tokens, cost_usd: usd, day_tokens, day_usd }] : [];
  });
  const today = (await Promise.all(days)).flat();
  return today.length > 0 ? today : undefined;
}

export const usage = operation(OWNER, {}, async ({ core }) => ({
  tiers: (await readAccounts(readerOf(core))).map(({ amounts: { tasks = 0, ms, ...spent }, ...payer }) => ({
    ...payer,
    tasks,
    ...spent,
    seconds: ms && ms / 1000,
  })),
  ...(await readToday(core).then((today) => today && { today })),
}));
