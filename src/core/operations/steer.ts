import * as v from 'valibot';
import type { Task } from '../model/records/task.ts';
import { isFinal } from '../model/task.ts';
import { requireCreator } from '../policy/access.ts';
import { type IdempotencyKey, idempotencyKeyOf } from '../services/submission.ts';
import { appendActivity } from '../state/activity.ts';
import { KEYS } from '../state/keys.ts';
import { amendTask, requireTask } from '../state/registry.ts';
import { readerOf, type Tx, transact } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { collectNewTask } from './collect.ts';
import { DEFAULT_WAIT_S, id, waitSeconds } from './fields.ts';
import { ANYONE, blocking, operation, redactIfWorker } from './operation.ts';

const MAX_MESSAGES = 100;

/** Adds a message to a task that has not ended, and goes on waiting for the task. */
export const steer = operation(
  ANYONE,
  {
    task_id: id,
    message: v.pipe(v.string(), v.nonEmpty('must not be empty')),
    wait_s: waitSeconds(DEFAULT_WAIT_S),
    request_id: v.optional(v.pipe(id, v.description('Repeat it on a retry, which then adds nothing.'))),
  },
  (call, { task_id, message, wait_s, request_id }) =>
    blocking(call, wait_s, async () => {
      const { core, caller } = call;
      const idempotency = idempotencyKeyOf(request_id, [message], `steer ${task_id} ${caller.role}`);
      // Keeps the order that the calls came in.
      await core.locks(`steer ${task_id}`, async () => {
        const { session } = await requireTask(readerOf(core), task_id, core.clock.now());
        await transact(core, KEYS.worker(session), async (tx) => {
          const task = await requireTask(tx, task_id, tx.now);
          requireCreator(caller, task);
          if (await isRetry(tx, idempotency)) return;
          await requireOpen(tx, task);
          await addMessage(tx, task, redactIfWorker(call, message), idempotency);
        });
      });
      return collectNewTask(call, task_id, wait_s);
    }),
);

async function isRetry(tx: Tx, idempotency: IdempotencyKey | undefined): Promise<boolean> {
  const first = idempotency && (await tx.get(KEYS.idempotency(idempotency.hash)));
  if (!first || first.fingerprint === idempotency?.fingerprint) return first !== undefined;
  const hint = 'Use a new request_id for a new message.';
  throw new BridgeError('conflict', 'That request_id added another message to the task.', hint);
}

async function requireOpen(tx: Tx, task: Task): Promise<void> {
  const tooLate = (why: string): BridgeError =>
    new BridgeError('conflict', `${why}, so the message was not added.`, 'Read its result, and make a new task.');
  if (isFinal(task)) throw tooLate('The task has ended');
  if (task.progress?.applying) throw tooLate("The task's changes are being applied");
  if (task.review && !(await tx.get(KEYS.worker(task.session)))?.run)
    throw tooLate("The task's worker has replied and ended");
  if ((task.steering?.count ?? 0) >= MAX_MESSAGES) {
    const hint = 'Wait for its result, or cancel it.';
    throw new BridgeError('queue_full', `${MAX_MESSAGES} messages have been added to the task already.`, hint);
  }
}

async function addMessage(tx: Tx, task: Task, text: string, idempotency: IdempotencyKey | undefined): Promise<void> {
  const { count = 0, seen = 0 } = task.steering ?? {};
  tx.put(KEYS.steering(task.id, count + 1), { text, idempotencyHash: idempotency?.hash });
  if (idempotency)
    tx.put(KEYS.idempotency(idempotency.hash), { taskId: task.id, fingerprint: idempotency.fingerprint });
  await amendTask(tx, task.id, () => ({ ...task, steering: { count: count + 1, seen } }));
  await appendActivity(tx, task, [{ kind: 'steer', text: tx.core.redact(text) }]);
}
