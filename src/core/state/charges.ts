import type { Provider, Spent } from '../model/records/task.ts';
import { withWork } from '../model/task.ts';
import { addCharges, chargeOf } from '../policy/budgets.ts';
import { ancestorsOf, chargeDay } from './budgets.ts';
import { KEYS } from './keys.ts';
import { saveTask } from './registry.ts';
import type { Tx } from './transaction.ts';
import { addToTotals, sum } from './usage.ts';

export interface Payer {
  tier: string;
  workerId: string;
  /** Absent for a call that a person made in the worker's terminal. */
  taskId?: string;
  /** Who answered. A task shows the last one that answered for its work. */
  provider?: Provider;
}

/** Adds to the task, to every task above it and to the totals. */
export async function chargeTask(tx: Tx, { taskId, ...payer }: Payer, spent: Spent, id?: string): Promise<void> {
  addToTotals(tx, payer, spent);
  const task = taskId === undefined ? undefined : await tx.get(KEYS.task(taskId));
  if (!task) return;
  saveTask(tx, task, withWork(task, { provider: payer.provider, spent: sum(task.work?.spent, spent), lastCharge: id }));
  for (const above of await ancestorsOf(tx, task))
    saveTask(tx, above, withWork(above, { spentBelow: addCharges(above.work?.spentBelow, chargeOf(spent)) }));
}

/** For a call that the proxy has counted. */
export async function chargeCall(tx: Tx, payer: Payer, spent: Spent, id: string): Promise<void> {
  await chargeTask(tx, payer, spent, id);
  await chargeDay(tx, payer.tier, chargeOf(spent));
}
