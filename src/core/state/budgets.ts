// What tiers have spent today and tasks have spent below them, and whether a budget allows another call.

import type { Budget } from '../config/gateway.ts';
import { tierNamed } from '../config/lookup.ts';
import type { Charged, Task } from '../model/records/task.ts';
import { addCharges, dayOverBudget, hasDayLimit, taskOverBudget } from '../policy/budgets.ts';
import type { Core } from '../ports/core.ts';
import { type Day, KEYS } from './keys.ts';
import type { Reader, Tx } from './transaction.ts';

const dayOf = (now: number): string => new Date(now).toISOString().slice(0, 10);

export async function spentToday(reader: Reader, tier: string, now: number): Promise<Day> {
  const stored = await reader.get(KEYS.day(tier));
  // A runner whose clock is behind must not wipe the day that another has begun.
  return stored && stored.day >= dayOf(now) ? stored : { day: dayOf(now), tokens: 0 };
}

export async function chargeDay(tx: Tx, tier: string, charge: Charged): Promise<void> {
  const today = await spentToday(tx, tier, tx.now);
  tx.put(KEYS.day(tier), { day: today.day, ...addCharges(today, charge) });
}

/** The tasks above this one, nearest first. */
export async function ancestorsOf(reader: Reader, task: Task): Promise<Task[]> {
  const parent = task.parent && (await reader.get(KEYS.task(task.parent.taskId)));
  return parent ? [parent, ...(await ancestorsOf(reader, parent))] : [];
}

/** Why the tier may make no more calls today. The config's limit holds, or `fallback` if the tier has left the config. */
export async function spentDay(
  core: Core,
  reader: Reader,
  tier: string,
  fallback?: Budget,
): Promise<string | undefined> {
  const { budget } = tierNamed(core.config, tier) ?? { budget: fallback };
  return hasDayLimit(budget)
    ? dayOverBudget(tier, budget, await spentToday(reader, tier, core.clock.now()))
    : undefined;
}

/** Why the next call of that tier and task may not be made. */
export async function spentBudget(
  core: Core,
  reader: Reader,
  tier: string,
  task: Task | undefined,
): Promise<string | undefined> {
  const tasks = task ? [task, ...(await ancestorsOf(reader, task))] : [];
  return tasks.map(taskOverBudget).find(Boolean) ?? spentDay(core, reader, tier, task?.request.budget);
}
