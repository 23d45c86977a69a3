import { sha256 } from './auth.ts';
import { withWorker } from './desk.ts';
import { BridgeError } from './errors.ts';
import type { Core } from './ports.ts';
import { KEYS, type Task } from './records.ts';
import { loadDesk, saveDesk, saveTask } from './registry.ts';
import { unknownSession } from './sessions.ts';
import { isExpired } from './task.ts';
import { type Reader, readerOf, type Tx, transact } from './transaction.ts';

export interface Retry {
  hash: string;
  fingerprint: string;
}

export interface Submission {
  message: string;
  timeoutS: number;
  /** Its maker will not wait for it. */
  async: boolean;
  retry?: Retry;
}

/** `input` is all that a retry must repeat. */
export async function retryOf(requestId: string | undefined, input: unknown[]): Promise<Retry | undefined> {
  if (requestId === undefined) return undefined;
  return { hash: await sha256(JSON.stringify(requestId)), fingerprint: await sha256(JSON.stringify(input)) };
}

async function firstTask(reader: Reader, retry: Retry | undefined, now: number): Promise<string | undefined> {
  const first = retry && (await reader.get(KEYS.request(retry.hash)));
  const task = first && (await reader.get(KEYS.task(first.taskId)));
  if (!first || !task || isExpired(task, now)) return undefined;
  if (first.fingerprint === retry?.fingerprint) return task.id;
  const hint = 'Use a new request_id for a new task.';
  throw new BridgeError('conflict', `That request_id made task ${task.id}, with other input.`, hint);
}

/** Queues a task for the worker that `findWorker` names, or gives the task that the same request made before. */
export async function submit(core: Core, submission: Submission, findWorker: () => Promise<string>): Promise<string> {
  // Asked before the worker is looked for, because a task outlives its worker.
  const first = await firstTask(readerOf(core), submission.retry, core.clock.now());
  if (first) return first;
  const name = await findWorker();
  return transact(
    core,
    KEYS.worker(name),
    async (tx) => (await firstTask(tx, submission.retry, tx.now)) ?? enqueue(tx, name, submission),
  );
}

async function enqueue(tx: Tx, name: string, { message, timeoutS, async, retry }: Submission): Promise<string> {
  const { core } = tx;
  const desk = await loadDesk(tx, name);
  if (!desk || desk.worker.stopping) throw unknownSession(name);
  const { worker } = desk;
  if (worker.queue.length >= core.config.limits.queued_tasks) {
    const hint = 'Wait for some of them, or spawn another worker.';
    throw new BridgeError('queue_full', `${worker.queue.length} tasks are queued for ${name} already.`, hint);
  }
  const task: Task = {
    id: core.newId(),
    session: name,
    workerId: worker.id,
    tier: worker.tier,
    phase: 'queued',
    timeoutMs: Math.round(timeoutS * 1000),
    nudges: 0,
    async: async || undefined,
    requestHash: retry?.hash,
    createdAt: tx.now,
  };
  saveTask(tx, undefined, task);
  tx.put(KEYS.message(task.id), { text: message });
  if (retry) tx.put(KEYS.request(retry.hash), { taskId: task.id, fingerprint: retry.fingerprint });
  await saveDesk(tx, desk, withWorker(desk, { queue: [...worker.queue, task.id] }));
  return task.id;
}
