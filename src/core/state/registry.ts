import { countEnded } from '../model/metrics.ts';
import type { Task } from '../model/records/task.ts';
import type { Worker } from '../model/records/worker.ts';
import { CANCELLED, finish, isExpired, isFinal, isOutstanding, type TransitionContext } from '../model/task.ts';
import { confirmDelivery, endTurn, type TurnEnd, type TurnOutcome } from '../model/turns.ts';
import { abortTask, stateOf, type WorkerWithTask, withWorker } from '../model/worker.ts';
import type { Core } from '../ports/core.ts';
import { BridgeError } from '../util/errors.ts';
import { archiveTask, notePhase } from './activity.ts';
import { updateWorkerIndex } from './capacity.ts';
import { announceTask, announceWorker } from './events.ts';
import { INDEXES, KEYS, timedEntry } from './keys.ts';
import { scheduleSentinel } from './sentinels.ts';
import { propagateTaskChange } from './task-tree.ts';
import { type Reader, type Tx, transact, transitionContext } from './transaction.ts';
import { addToTotals } from './usage.ts';

export async function requireTask(reader: Reader, id: string, now: number): Promise<Task> {
  const task = await reader.get(KEYS.task(id));
  if (task && !isExpired(task, now)) return task;
  const hint = 'A finished task expires after it has been read. bridge_status lists all that is outstanding.';
  throw new BridgeError('unknown_task', `There is no task ${JSON.stringify(id)}.`, hint);
}

/** The one place where a task is written or removed, so that the indexes always agree with it. */
export function saveTask(tx: Tx, before: Task | undefined, after: Task | undefined): void {
  const task = after ?? before;
  if (!task || before === after) return;
  const { id } = task;
  if (after) tx.put(KEYS.task(id), after);
  else {
    for (const key of [KEYS.task, KEYS.message, KEYS.reply, KEYS.lateReply]) tx.remove(key(id));
    for (const answer of task.answered ?? []) tx.remove(KEYS.answer(answer.id));
    tx.later(() => scheduleSentinel(tx, task, false));
    tx.later(() => archiveTask(tx, task));
  }

  const outstanding = after !== undefined && isOutstanding(after);
  if (outstanding !== (before !== undefined && isOutstanding(before))) {
    tx.index(INDEXES.outstanding, timedEntry(task.createdAt, id), outstanding);
  }
  if (before?.expiresAt !== after?.expiresAt) {
    if (before?.expiresAt !== undefined) tx.index(INDEXES.expiry, timedEntry(before.expiresAt, id), false);
    if (after?.expiresAt !== undefined) tx.index(INDEXES.expiry, timedEntry(after.expiresAt, id), true);
  }
  if (!after) return;
  announceTask(tx, before, after);
  notePhase(tx, before, after);
  addToTotals(tx, before, after);
  propagateTaskChange(tx, { amendTask, cancelTask }, before, after);
  if (isFinal(after) && before?.finishedAt === undefined) {
    tx.later(() => scheduleSentinel(tx, after, true));
    tx.afterCommit(() => countEnded(tx.core.metrics, after));
  }
  if (before?.phase !== after.phase) {
    const fields = { task_id: id, session: after.session, phase: after.phase, code: after.error?.code };
    tx.afterCommit(() => tx.core.log[after.finishedAt === undefined ? 'debug' : 'info'](fields, 'task'));
  }
}

/** Changes a task apart from its desk, and wakes whoever looks after its worker. */
export async function amendTask(tx: Tx, id: string, change: (task: Task) => Task): Promise<void> {
  const task = await tx.get(KEYS.task(id));
  const changed = task && change(task);
  if (!task || changed === task) return;
  saveTask(tx, task, changed);
  const worker = await tx.get(KEYS.worker(task.session));
  if (worker) tx.put(KEYS.worker(task.session), worker);
}

/** The one place where a worker is written or removed. It keeps tokens and the roster in step, and holds the cap. */
export async function saveWorker(tx: Tx, before: Worker | undefined, after: Worker | undefined): Promise<void> {
  const name = (after ?? before)?.name;
  if (name === undefined || before === after) return;
  if (after) tx.put(KEYS.worker(name), after);
  else tx.remove(KEYS.worker(name));
  announceWorker(tx, before, after);

  if (before?.run?.tokenHash !== after?.run?.tokenHash) {
    if (before?.run) tx.remove(KEYS.token(before.run.tokenHash));
    if (after?.run) tx.put(KEYS.token(after.run.tokenHash), { worker: name });
  }
  const next = await updateWorkerIndex(tx, before, after);
  if (next !== undefined) tx.later(() => letStart(tx, next));
}

async function letStart(tx: Tx, name: string): Promise<void> {
  const pair = await loadPair(tx, name);
  if (pair?.worker.held && !pair.worker.stopping) await savePair(tx, pair, withWorker(pair, { held: undefined }));
}

export async function loadPair(reader: Reader, name: string): Promise<WorkerWithTask | undefined> {
  const worker = await reader.get(KEYS.worker(name));
  if (!worker) return undefined;
  return { worker, task: worker.current ? await reader.get(KEYS.task(worker.current)) : undefined };
}

export async function savePair(tx: Tx, before: WorkerWithTask, after: WorkerWithTask): Promise<void> {
  const { task, endQueue } = after;
  let { worker } = after;
  if (task && task !== before.task) {
    saveTask(tx, await tx.get(KEYS.task(task.id)), task);
    // A supervisor watches only its worker's record.
    worker = { ...worker };
  }
  if (endQueue) {
    for (const id of worker.queue) {
      const queued = await tx.get(KEYS.task(id));
      if (queued) saveTask(tx, queued, finish(queued, endQueue, transitionContext(tx)));
    }
    worker = { ...worker, queue: [] };
  }
  await showStarting(tx, before.worker, worker);
  await saveWorker(tx, before.worker, worker);
}

/** A quick worker can act on its task before any signal says that it has it. Watchers still see `running` first. */
export async function saveDelivery(tx: Tx, pair: WorkerWithTask): Promise<WorkerWithTask> {
  const confirmed = confirmDelivery(pair, transitionContext(tx));
  if (confirmed !== pair) await savePair(tx, pair, confirmed);
  return confirmed;
}

/** The first task in the queue shows when it is waiting for the worker to start, and not for another task. */
async function showStarting(tx: Tx, before: Worker, after: Worker): Promise<void> {
  const [head] = after.queue;
  if (!head || stateOf(after) !== 'starting' || (stateOf(before) === 'starting' && before.queue[0] === head)) return;
  const task = await tx.get(KEYS.task(head));
  if (task?.phase === 'queued') saveTask(tx, task, { ...task, phase: 'starting' });
}

export type Transition = (
  pair: WorkerWithTask,
  ctx: TransitionContext,
  tx: Tx,
) => WorkerWithTask | Promise<WorkerWithTask>;

export async function applyTransition(
  tx: Tx,
  name: string,
  transition: Transition,
): Promise<WorkerWithTask | undefined> {
  const before = await loadPair(tx, name);
  if (!before) return undefined;
  const after = await transition(before, transitionContext(tx), tx);
  await savePair(tx, before, after);
  return after;
}

/** Applies a transition in one commit. Gives the new desk, or nothing when there is no such worker. */
export function changeWorker(core: Core, name: string, transition: Transition): Promise<WorkerWithTask | undefined> {
  return transact(core, KEYS.worker(name), (tx) => applyTransition(tx, name, transition));
}

/** As `changeDesk`, for news of one run, which must not touch the run that came after it. */
export function changeRun(
  core: Core,
  name: string,
  runId: string,
  transition: Transition,
): Promise<WorkerWithTask | undefined> {
  return changeWorker(core, name, (pair, ctx, tx) =>
    pair.worker.run?.id === runId ? transition(pair, ctx, tx) : pair,
  );
}

/** Applies the end of a turn, and stores the last message where that is the reply. */
export function saveTurnEnd(tx: Tx, pair: WorkerWithTask, end: TurnEnd, token: string | undefined): TurnOutcome {
  const redact = (text: string): string => tx.core.redact(text, token);
  const told = {
    ...end,
    lastMessage: end.lastMessage && redact(end.lastMessage),
    error: end.error && redact(end.error),
  };
  const outcome = endTurn(pair, told, transitionContext(tx));
  if (outcome.reply && outcome.pair.task) tx.put(KEYS.reply(outcome.pair.task.id), outcome.reply);
  return outcome;
}

export async function cancelTask(tx: Tx, id: string): Promise<void> {
  const task = await tx.get(KEYS.task(id));
  const pair = task && !isFinal(task) ? await loadPair(tx, task.session) : undefined;
  if (!task || !pair) return;
  const { current, queue } = pair.worker;
  if (current === id) return savePair(tx, pair, abortTask(pair, CANCELLED, transitionContext(tx)));
  saveTask(tx, task, finish(task, CANCELLED, transitionContext(tx)));
  await savePair(tx, pair, withWorker(pair, { queue: queue.filter((other) => other !== id) }));
}
