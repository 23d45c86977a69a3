import type { Task } from '../model/records/task.ts';
import { KEYS } from '../state/keys.ts';
import type { Reader } from '../state/transaction.ts';
import { messageFor } from '../views/handover.ts';

/** The task's text, as its worker gets it. */
export async function readMessage(reader: Reader, task: Task): Promise<string | undefined> {
  const message = await reader.get(KEYS.message(task.id));
  return message && messageFor(task, message);
}
