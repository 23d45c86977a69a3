import { limitedBy } from '../model/attempts.ts';
import type { Task } from '../model/records/task.ts';
import { isExpired } from '../model/task.ts';
import { withWorker } from '../model/worker.ts';
import { currentRules } from '../policy/rules.ts';
import type { Core } from '../ports/core.ts';
import { dayBudgetRefusal } from '../state/budgets.ts';
import { KEYS } from '../state/keys.ts';
import { loadPair, savePair, saveTask } from '../state/registry.ts';
import { type Reader, readerOf, type Tx, transact } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { sha256 } from '../util/hashing.ts';
import { truncate } from '../util/text.ts';
import { unknownSession } from './sessions.ts';

export interface IdempotencyKey {
  hash: string;
  fingerprint: string;
}

export interface Submission {
  message: string;
  timeoutS: number;
  /** The caller will not wait for the task. */
  async: boolean;
  idempotency?: IdempotencyKey;
  maxTurns?: number;
  /** The caller's own words, where the message opens with more. */
  subject?: string;
}

const TITLE_CHARS = 80;

const titleOf = (text: string): string =>
  truncate(
    text
      .slice(0, 4 * TITLE_CHARS)
      .replace(/\s+/g, ' ')
      .trim(),
    TITLE_CHARS,
  );

/** `input` is all that a retry must repeat. A worker's ids count only within its `scope`, its current task. */
export function idempotencyKeyOf(
  requestId: string | undefined,
  input: unknown[],
  scope = '',
): IdempotencyKey | undefined {
  if (requestId === undefined) return undefined;
  return { hash: sha256(scope + JSON.stringify(requestId)), fingerprint: sha256(JSON.stringify(input)) };
}

export async function findRetriedTask(
  reader: Reader,
  idempotency: IdempotencyKey | undefined,
  now: number,
): Promise<string | undefined> {
  const first = idempotency && (await reader.get(KEYS.idempotency(idempotency.hash)));
  const task = first && (await reader.get(KEYS.task(first.taskId)));
  if (!first || !task || isExpired(task, now)) return undefined;
  if (first.fingerprint === idempotency?.fingerprint) return task.id;
  const hint = 'Use a new request_id for a new task.';
  throw new BridgeError('conflict', `That request_id made task ${task.id}, with other input.`, hint);
}

/**
 * Queues a task for the worker that `findWorker` names, or returns the task that the same request made before. Calls for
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
    const first = await findRetriedTask(readerOf(core), submission.idempotency, core.clock.now());
    if (first) return first;
    const name = await findWorker();
    return transact(
      core,
      KEYS.worker(name),
      async (tx) => (await findRetriedTask(tx, submission.idempotency, tx.now)) ?? enqueue(tx, name, submission),
    );
  });
}

/** `delegated` is given for the one task of a delegation's worker. */
export async function enqueue(
  tx: Tx,
  name: string,
  { message, timeoutS, async, idempotency, maxTurns, subject }: Submission,
  delegated?: Pick<Task, 'id' | 'parent' | 'warning' | 'after'>,
): Promise<string> {
  const { core } = tx;
  const pair = await loadPair(tx, name);
  if (!pair || pair.worker.stopping) throw unknownSession(name);
  const { worker } = pair;
  if (worker.job && !delegated)
    throw new BridgeError('conflict', `${name} was started for one delegation, and takes no other task.`);
  if (worker.queue.length >= core.config.limits.queued_tasks) {
    const hint = 'Wait for some of them, or spawn another worker.';
    throw new BridgeError('queue_full', `${worker.queue.length} tasks are queued for ${name} already.`, hint);
  }
  const spent = await dayBudgetRefusal(core, tx, worker.tier);
  if (spent)
    throw new BridgeError('budget_exceeded', spent, 'Use another tier, or raise the budget and run `bridged init`.');
  const rules = currentRules(core.config, worker);
  const task: Task = {
    ...delegated,
    id: delegated?.id ?? core.newId(),
    session: name,
    workerId: worker.id,
    tier: worker.tier,
    title: titleOf(core.redact(subject ?? message)),
    createdAt: tx.now,
    phase: 'queued',
    rules,
    request: {
      timeoutMs: Math.round(timeoutS * 1000),
      ...limitedBy(rules, maxTurns),
      async: async || undefined,
      delegated: delegated && true,
      idempotencyHash: idempotency?.hash,
    },
  };
  saveTask(tx, undefined, task);
  tx.put(KEYS.message(task.id), { text: message });
  if (idempotency)
    tx.put(KEYS.idempotency(idempotency.hash), { taskId: task.id, fingerprint: idempotency.fingerprint });
  await savePair(tx, pair, withWorker(pair, { rules, queue: [...worker.queue, task.id] }));
  return task.id;
}
