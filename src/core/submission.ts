import { tierNamed } from './config.ts';
import { withWorker } from './desk.ts';
import { BridgeError } from './errors.ts';
import { sha256 } from './hashing.ts';
import type { Core } from './ports.ts';
import { KEYS, type Task } from './records.ts';
import { loadDesk, saveDesk, saveTask } from './registry.ts';
import { unknownSession } from './sessions.ts';
import { isExpired } from './task.ts';
import { shortened } from './text.ts';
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
  maxTurns?: number;
  /** The caller's own words, where the message opens with more. */
  subject?: string;
}

const TITLE_CHARS = 80;

const titleOf = (text: string): string =>
  shortened(
    text
      .slice(0, 4 * TITLE_CHARS)
      .replace(/\s+/g, ' ')
      .trim(),
    TITLE_CHARS,
  );

/** `input` is all that a retry must repeat. A worker's ids count only within its `scope`, the task that it is at. */
export function retryOf(requestId: string | undefined, input: unknown[], scope = ''): Retry | undefined {
  if (requestId === undefined) return undefined;
  return { hash: sha256(scope + JSON.stringify(requestId)), fingerprint: sha256(JSON.stringify(input)) };
}

export async function firstTask(reader: Reader, retry: Retry | undefined, now: number): Promise<string | undefined> {
  const first = retry && (await reader.get(KEYS.request(retry.hash)));
  const task = first && (await reader.get(KEYS.task(first.taskId)));
  if (!first || !task || isExpired(task, now)) return undefined;
  if (first.fingerprint === retry?.fingerprint) return task.id;
  const hint = 'Use a new request_id for a new task.';
  throw new BridgeError('conflict', `That request_id made task ${task.id}, with other input.`, hint);
}

/**
 * Queues a task for the worker that `findWorker` names, or gives the task that the same request made before. Calls for
 * one session keep the order that they came in, even while its worker is being started.
 */
export function submit(
  core: Core,
  session: string,
  submission: Submission,
  findWorker: () => Promise<string>,
): Promise<string> {
  return core.locks(`submit ${session}`, async () => {
    // Asked before the worker is looked for, because a task outlives its worker.
    const first = await firstTask(readerOf(core), submission.retry, core.clock.now());
    if (first) return first;
    const name = await findWorker();
    return transact(
      core,
      KEYS.worker(name),
      async (tx) => (await firstTask(tx, submission.retry, tx.now)) ?? enqueue(tx, name, submission),
    );
  });
}

/** `delegated` is given for the one task of a delegation's worker. */
export async function enqueue(
  tx: Tx,
  name: string,
  { message, timeoutS, async, retry, maxTurns, subject }: Submission,
  delegated?: Pick<Task, 'parent' | 'makerId' | 'warning'>,
): Promise<string> {
  const { core } = tx;
  const desk = await loadDesk(tx, name);
  if (!desk || desk.worker.stopping) throw unknownSession(name);
  const { worker } = desk;
  if (worker.job && !delegated)
    throw new BridgeError('conflict', `${name} was started for one delegation, and takes no other task.`);
  if (worker.queue.length >= core.config.limits.queued_tasks) {
    const hint = 'Wait for some of them, or spawn another worker.';
    throw new BridgeError('queue_full', `${worker.queue.length} tasks are queued for ${name} already.`, hint);
  }
  const turns = Math.min(maxTurns ?? Infinity, tierNamed(core.config, worker.tier)?.max_turns ?? Infinity);
  const task: Task = {
    ...delegated,
    maxTurns: Number.isFinite(turns) ? turns : undefined,
    id: core.newId(),
    session: name,
    workerId: worker.id,
    tier: worker.tier,
    title: titleOf(subject ?? message),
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
