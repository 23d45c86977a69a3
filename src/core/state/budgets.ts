// Whether the budgets of a task, of those above it and of its tier allow another call.

import type { Budget } from '../config/gateway.ts';
import { tierNamed } from '../config/lookup.ts';
import type { Task } from '../model/records/task.ts';
import { dayOverBudget, hasDayLimit, taskOverBudget } from '../policy/budgets.ts';
import type { Core } from '../ports/core.ts';
import { spentToday } from './days.ts';
import { KEYS } from './keys.ts';
import type { Reader } from './transaction.ts';

/** The tasks above this one, nearest first. */
export async function ancestorsOf(reader: Reader, task: Task): Promise<Task[]> {
  const parent = task.parent && (await reader.get(KEYS.task(task.parent.taskId)));
  return parent ? [parent, ...(await ancestorsOf(reader, parent))] : [];
}

/** Why the tier may make no more calls today. The config's limit holds, or `fallback` if the tier has left the config. */
export async function dayBudgetRefusal(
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
export async function budgetRefusal(
  core: Core,
  reader: Reader,
  tier: string,
  task: Task | undefined,
): Promise<string | undefined> {
  const tasks = task ? [task, ...(await ancestorsOf(reader, task))] : [];
  return tasks.map(taskOverBudget).find(Boolean) ?? dayBudgetRefusal(core, reader, tier, task?.request.budget);
}
