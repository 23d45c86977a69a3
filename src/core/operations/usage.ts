import * as v from 'valibot';
import { allTiers } from '../config/lookup.ts';
import { hasDayLimit } from '../policy/budgets.ts';
import type { Core } from '../ports/core.ts';
import { DAYS_KEPT, spentByDay, spentToday } from '../state/days.ts';
import { readerOf } from '../state/transaction.ts';
import { readAccounts } from '../state/usage.ts';
import type { DayView, SpendView } from '../views/schemas.ts';
import { OWNER, operation } from './operation.ts';

export async function readToday(core: Core): Promise<DayView[] | undefined> {
  const now = core.clock.now();
  const days = allTiers(core.config).map(async ({ name: tier, budget }) => {
    const { day, tokens, usd } = await spentToday(readerOf(core), tier, now);
    const { day_tokens, day_usd } = budget ?? {};
    return tokens > 0 || hasDayLimit(budget) ? [{ tier, day, tokens, cost_usd: usd, day_tokens, day_usd }] : [];
  });
  const today = (await Promise.all(days)).flat();
  return today.length > 0 ? today : undefined;
}

async function readDays(core: Core, tiers: string[], count: number): Promise<SpendView[]> {
  const days = await spentByDay(readerOf(core), tiers, count, core.clock.now());
  return days.map(({ day, tiers }) => ({
    day,
    tiers: tiers.map(({ usd, ...spent }) => ({ ...spent, cost_usd: usd })),
  }));
}

const dayCount = v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(DAYS_KEPT));

export const usage = operation(OWNER, { days: v.optional(dayCount) }, async ({ core }, { days }) => {
  const accounts = await readAccounts(readerOf(core));
  const names = [...new Set(accounts.map(({ tier }) => tier))];
  return {
    tiers: accounts.map(({ amounts: { tasks = 0, ms, ...spent }, ...payer }) => ({
      ...payer,
      tasks,
      ...spent,
      seconds: ms && ms / 1000,
    })),
    ...(await readToday(core).then((today) => today && { today })),
    ...(days !== undefined && { days: await readDays(core, names, days) }),
  };
});
