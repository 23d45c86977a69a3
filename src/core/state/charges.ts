import { withWorkOf, workOf } from '../model/attempts.ts';
import type { Provider, Spent } from '../model/records/task.ts';
import { sum } from '../policy/amounts.ts';
import { addCharges, chargeOf } from '../policy/budgets.ts';
import { ancestorsOf } from './budgets.ts';
import { chargeDay } from './days.ts';
import { KEYS } from './keys.ts';
import { saveTask } from './registry.ts';
import type { Tx } from './transaction.ts';
import { addToTotals } from './usage.ts';

export interface Payer {
  tier: string;
  workerId: string;
  /** Absent for a call that a person made in the worker's terminal. */
  taskId?: string;
  /** Who answered. A task shows the last one that answered for its work. */
  provider?: Provider;
}

/** Adds to the task, to every task above it, and to the tier's day and totals. */
export async function chargeTask(tx: Tx, { taskId, ...payer }: Payer, spent: Spent, id?: string): Promise<void> {
  addToTotals(tx, payer, spent);
  await chargeDay(tx, payer.tier, chargeOf(spent));
  const task = taskId === undefined ? undefined : await tx.get(KEYS.task(taskId));
  if (!task) return;
  const { workerId, provider } = payer;
  saveTask(
    tx,
    task,
    withWorkOf(task, workerId, { provider, spent: sum(workOf(task, workerId)?.spent, spent), lastCharge: id }),
  );
  for (const above of await ancestorsOf(tx, task)) {
    const { workerId } = (!above.work && above.attempts?.at(-1)) || above;
    saveTask(
      tx,
      above,
      withWorkOf(above, workerId, { spentBelow: addCharges(workOf(above, workerId)?.spentBelow, chargeOf(spent)) }),
    );
  }
}
