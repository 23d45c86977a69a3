import type { Task } from '../model/records/task.ts';
import { KEYS } from './keys.ts';
import type { Reader, Tx } from './transaction.ts';

/** The messages that were added to a task, in order. */
export async function readMessages(reader: Reader, { id, steering }: Task): Promise<string[]> {
  const keys = Array.from({ length: steering?.count ?? 0 }, (_, at) => KEYS.steering(id, at + 1));
  return (await Promise.all(keys.map((key) => reader.get(key)))).flatMap((message) => message?.text ?? []);
}

/** Deletes the messages that were added to a task, and their `request_id`s. */
export async function removeMessages(tx: Tx, { id, steering }: Task): Promise<void> {
  for (let number = 1; number <= (steering?.count ?? 0); number++) {
    const key = KEYS.steering(id, number);
    const hash = (await tx.get(key))?.idempotencyHash;
    if (hash) tx.remove(KEYS.idempotency(hash));
    tx.remove(key);
  }
}
