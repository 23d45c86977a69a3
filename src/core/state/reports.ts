// Saves what a worker reports: that it has its task, what it says and spends, and that its turn has ended.

import { soundMessage } from '../model/answers.ts';
import type { Note } from '../model/records/activity.ts';
import type { ReportedUsage, Task } from '../model/records/task.ts';
import type { Worker } from '../model/records/worker.ts';
import { confirmDelivery, endTurn, type TurnEnd, type TurnOutcome } from '../model/turns.ts';
import type { WorkerWithTask } from '../model/worker.ts';
import { appendActivity } from './activity.ts';
import { chargeTask } from './charges.ts';
import { KEYS } from './keys.ts';
import { savePair } from './registry.ts';
import { type Tx, transitionContext } from './transaction.ts';

/** A quick worker can act on its task before any signal confirms the delivery. Watchers still see `running` first. */
export async function saveDelivery(tx: Tx, pair: WorkerWithTask): Promise<WorkerWithTask> {
  const confirmed = confirmDelivery(pair, transitionContext(tx));
  if (confirmed !== pair) await savePair(tx, pair, confirmed);
  return confirmed;
}

/** What a worker has done on a task, and what that has cost. Either may come after the task has ended. */
export interface Report {
  taskId: string;
  notes?: Note[];
  spent?: ReportedUsage;
}

/** Charges what has grown, so a repeat changes nothing. Agents report zero for unknown counts. */
async function saveUsage(tx: Tx, { id, tier, workerId, work }: Task, report: ReportedUsage): Promise<void> {
  const growth = Object.entries(report)
    .map(([field, count]) => [field, count - (work?.spent?.[field as keyof ReportedUsage] ?? 0)] as const)
    .filter(([, more]) => more > 0);
  if (work && growth.length > 0)
    await chargeTask(tx, { tier, workerId, taskId: id, provider: work.provider }, Object.fromEntries(growth));
}

export async function saveReport(
  tx: Tx,
  worker: Worker,
  { taskId, notes, spent }: Report,
  token?: string,
): Promise<void> {
  const task = await tx.get(KEYS.task(taskId));
  if (task?.workerId !== worker.id) return;
  // The proxy is the one source of usage for the workers that call it.
  if (spent && !worker.run?.proxy) await saveUsage(tx, task, spent);
  const redact = (text: string): string => tx.core.redact(text, token);
  const redacted = notes?.map((note) => ({
    ...note,
    text: redact(note.text),
    detail: note.detail && redact(note.detail),
  }));
  // Later, so that these follow the phases that this commit has noted so far.
  if (redacted?.length) tx.later(() => appendActivity(tx, task, redacted));
}

/** Applies the end of a turn, and stores the last message if the tier takes that as the reply. */
export function saveTurnEnd(tx: Tx, pair: WorkerWithTask, end: TurnEnd, token: string | undefined): TurnOutcome {
  const redact = (text: string | undefined): string | undefined => text && tx.core.redact(text, token);
  const redacted = { ...end, lastMessage: redact(soundMessage(pair, end.lastMessage)), error: redact(end.error) };
  const outcome = endTurn(pair, redacted, transitionContext(tx));
  if (outcome.reply && outcome.pair.task) tx.put(KEYS.reply(outcome.pair.task.id), outcome.reply);
  return outcome;
}
