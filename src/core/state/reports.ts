import type { Note } from '../model/records/activity.ts';
import type { Spent } from '../model/records/task.ts';
import type { Worker } from '../model/records/worker.ts';
import { appendActivity } from './activity.ts';
import { KEYS } from './keys.ts';
import { saveTask } from './registry.ts';
import type { Tx } from './transaction.ts';
import { withSpent } from './usage.ts';

/** What a worker has done on a task, and what that has cost. Either may come after the task has ended. */
export interface Report {
  taskId: string;
  notes?: Note[];
  spent?: Spent;
}

export async function saveReport(
  tx: Tx,
  worker: Worker,
  { taskId, notes, spent }: Report,
  token?: string,
): Promise<void> {
  const task = await tx.get(KEYS.task(taskId));
  if (task?.workerId !== worker.id) return;
  if (spent) saveTask(tx, task, withSpent(task, spent));
  const redact = (text: string): string => tx.core.redact(text, token);
  const clean = notes?.map((note) => ({
    ...note,
    text: redact(note.text),
    detail: note.detail && redact(note.detail),
  }));
  // Behind the phases that this commit has noted so far.
  if (clean?.length) tx.later(() => appendActivity(tx, task, clean));
}
