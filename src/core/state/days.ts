// What each tier has spent, by UTC day.

import type { Charged } from '../model/records/task.ts';
import { addCharges } from '../policy/budgets.ts';
import { type Day, KEYS } from './keys.ts';
import type { Reader, Tx } from './transaction.ts';

export const DAYS_KEPT = 366;
const DAY_MS = 86_400_000;

const dayOf = (now: number): string => new Date(now).toISOString().slice(0, 10);

/** A runner whose clock is behind must not wipe the day that another has begun. */
const isCurrent = (stored: Day, now: number): boolean => stored.day >= dayOf(now);

export async function spentToday(reader: Reader, tier: string, now: number): Promise<Day> {
  const stored = await reader.get(KEYS.day(tier));
  return stored && isCurrent(stored, now) ? stored : { day: dayOf(now), tokens: 0 };
}

export async function chargeDay(tx: Tx, tier: string, charge: Charged): Promise<void> {
  const stored = await tx.get(KEYS.day(tier));
  if (stored && !isCurrent(stored, tx.now)) {
    const { days = [] } = (await tx.get(KEYS.pastDays(tier))) ?? {};
    tx.put(KEYS.pastDays(tier), { days: [...days, stored].slice(-DAYS_KEPT) });
  }
  const today = await spentToday(tx, tier, tx.now);
  tx.put(KEYS.day(tier), { day: today.day, ...addCharges(today, charge) });
}

/** The last `count` days, oldest first, each with the tiers that spent something on it. */
export async function spentByDay(
  reader: Reader,
  tiers: string[],
  count: number,
  now: number,
): Promise<{ day: string; tiers: (Charged & { tier: string })[] }[]> {
  const stored = await Promise.all(
    tiers.map(async (tier) => {
      const [past, latest] = await Promise.all([reader.get(KEYS.pastDays(tier)), reader.get(KEYS.day(tier))]);
      return { tier, days: new Map([...(past?.days ?? []), ...(latest ? [latest] : [])].map((one) => [one.day, one])) };
    }),
  );
  return Array.from({ length: count }, (_, at) => dayOf(now - (count - 1 - at) * DAY_MS)).map((day) => ({
    day,
    tiers: stored.flatMap(({ tier, days }) => {
      const spent = days.get(day);
      return spent ? { tier, tokens: spent.tokens, usd: spent.usd } : [];
    }),
  }));
}
