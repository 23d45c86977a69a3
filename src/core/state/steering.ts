import type { Task } from '../model/records/task.ts';
import { KEYS } from './keys.ts';
import type { Tx } from './transaction.ts';

/** Deletes the messages that were added to a task, and their `request_id`s. */
export async function removeMessages(tx: Tx, { id, steering }: Task): Promise<void> {
  for (let number = 1; number <= (steering?.count ?? 0); number++) {
    const key = KEYS.steering(id, number);
    const hash = (await tx.get(key))?.idempotencyHash;
    if (hash) tx.remove(KEYS.idempotency(hash));
    tx.remove(key);
  }
}
