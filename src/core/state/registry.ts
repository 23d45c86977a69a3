// The only code that writes tasks and workers, so that indexes, events and totals always agree with them.

import { withAttempt } from '../model/attempts.ts';
import { countEnded } from '../model/metrics.ts';
import { checkTransition } from '../model/phases.ts';
import type { EndedTask, Task } from '../model/records/task.ts';
import type { Worker } from '../model/records/worker.ts';
import { creditSleep } from '../model/sleep.ts';
import {
  CANCELLED,
  finish,
  isExpired,
  isFinal,
  isOutstanding,
  type TransitionContext,
  withEnd,
} from '../model/task.ts';
import { abortTask, stateOf, type WorkerWithTask, withWorker } from '../model/worker.ts';
import type { Core } from '../ports/core.ts';
import { BridgeError } from '../util/errors.ts';
import { notePhase } from './activity.ts';
import { affectsIndex, updateWorkerIndex, type WorkerChange } from './capacity.ts';
import { keepReplacedCheck } from './checks.ts';
import { type SavedWork, withSavedWork } from './delegations.ts';
import { withEscalation } from './escalation.ts';
import { announceTask, announceWorker } from './events.ts';
import { archiveTask, historyEntry, indexHistory } from './history.ts';
import { INDEXES, KEYS, timedEntry } from './keys.ts';
import { scheduleSentinel } from './sentinels.ts';
import { propagateTaskChange } from './task-tree.ts';
import type { TaskWriter } from './task-writer.ts';
import { type Reader, type Tx, transact, transitionContext } from './transaction.ts';
import { addEndedTask } from './usage.ts';

export const TASK_WRITER: TaskWriter = { amendTask, cancelTask, applyTransition };

export async function requireTask(reader: Reader, id: string, now: number): Promise<Task> {
  const task = await reader.get(KEYS.task(id));
  if (task && !isExpired(task, now)) return task;
  const hint = 'A finished task expires after it has been read. bridge_status lists all that is outstanding.';
  throw new BridgeError('unknown_task', `There is no task ${JSON.stringify(id)}.`, hint);
}

function indexTask(tx: Tx, before: Task | undefined, after: Task | undefined): void {
  const { id, createdAt } = (after ?? before) as Task;
  const outstanding = after !== undefined && isOutstanding(after);
  if (outstanding !== (before !== undefined && isOutstanding(before)))
    tx.index(INDEXES.outstanding, timedEntry(createdAt, id), outstanding);
  if (before?.end?.expiresAt === after?.end?.expiresAt) return;
  if (before?.end) tx.index(INDEXES.expiry, timedEntry(before.end.expiresAt, id), false);
  if (after?.end) tx.index(INDEXES.expiry, timedEntry(after.end.expiresAt, id), true);
}

export function saveTask(tx: Tx, before: Task | undefined, after: Task): void {
  if (before === after) return;
  checkTransition(before, after);
  tx.put(KEYS.task(after.id), after);
  indexTask(tx, before, after);
  announceTask(tx, before, after);
  notePhase(tx, before, after);
  keepReplacedCheck(tx, before, after);
  propagateTaskChange(tx, TASK_WRITER, before, after);
  if (before?.phase === after.phase) return;
  const fields = { task_id: after.id, session: after.session, phase: after.phase, code: after.error?.code };
  tx.afterCommit(() => tx.core.log[isFinal(after) ? 'info' : 'debug'](fields, 'task'));
  if (before && before.tier !== after.tier) tx.index(INDEXES.history(before.tier), historyEntry(before), false);
  if (before?.tier !== after.tier || isFinal(after)) indexHistory(tx, after, true);
  if (!isFinal(after)) return;
  addEndedTask(tx, after, before?.progress?.revisions);
  tx.later(() => scheduleSentinel(tx, after, true));
  tx.afterCommit(() => countEnded(tx.core.metrics, after));
}

/** The task stays in the history. */
export async function expireTask(tx: Tx, task: EndedTask): Promise<void> {
  tx.remove(KEYS.task(task.id));
  const { idempotencyHash } = task.request;
  const key = idempotencyHash && KEYS.idempotency(idempotencyHash);
  if (key && (await tx.get(key))?.taskId === task.id) tx.remove(key);
  indexTask(tx, task, undefined);
  await scheduleSentinel(tx, task, false);
  await archiveTask(tx, task);
}

/** Changes a task without its worker. The worker's record is rewritten unchanged, to wake its supervisor. */
export async function amendTask(tx: Tx, id: string, change: (task: Task) => Task | Promise<Task>): Promise<void> {
  const task = await tx.get(KEYS.task(id));
  const changed = task && (await change(task));
  if (!changed || changed === task) return;
  saveTask(tx, task, changed);
  const worker = await tx.get(KEYS.worker(changed.session));
  if (worker) tx.put(KEYS.worker(changed.session), worker);
}

/** The work is that of the task's last attempt, if that is unsaved: the next worker starts only afterwards. */
export const saveWorkOf = (tx: Tx, id: string, saved: SavedWork): Promise<void> =>
  amendTask(tx, id, (task) => {
    const attempt = task.attempts?.at(-1);
    if (!attempt?.unsaved) return isFinal(task) ? withSavedWork(tx, task, saved) : task;
    const amended = withAttempt(task, attempt.workerId, () => ({
      changes: saved.changes,
      warning: saved.warning,
      unsaved: undefined,
    }));
    return isFinal(amended) ? withEnd(amended, { unsaved: undefined }) : amended;
  });

export async function cancelTask(tx: Tx, id: string): Promise<void> {
  const task = await tx.get(KEYS.task(id));
  const pair = task && !isFinal(task) ? await loadForChange(tx, task.session) : undefined;
  if (!task || !pair) return;
  const { current, queue } = pair.worker;
  if (current === id) return savePair(tx, pair, abortTask(pair, CANCELLED, transitionContext(tx)));
  saveTask(tx, task, finish(task, CANCELLED, transitionContext(tx)));
  await savePair(tx, pair, withWorker(pair, { queue: queue.filter((other) => other !== id) }));
}

/** With no `after`, it removes the worker. The commit fails with `at_capacity` if the worker would exceed `worker.max`. */
export function saveWorker(tx: Tx, before: Worker | undefined, after: Worker | undefined): void {
  const name = (after ?? before)?.name;
  if (name === undefined || before === after) return;
  if (after) tx.put(KEYS.worker(name), after);
  else tx.remove(KEYS.worker(name));
  announceWorker(tx, before, after);

  if (before?.run?.tokenHash !== after?.run?.tokenHash) {
    if (before?.run) tx.remove(KEYS.token(before.run.tokenHash));
    if (after?.run) tx.put(KEYS.token(after.run.tokenHash), { worker: name });
  }
  if (affectsIndex({ before, after })) tx.batch('workers', { before, after }, (changes) => fillFreeSlots(tx, changes));
}

/** Lets waiting workers start, in order, as far as there is room after these changes. */
export async function fillFreeSlots(tx: Tx, changes: WorkerChange[] = []): Promise<void> {
  for (const name of await updateWorkerIndex(tx, changes)) {
    await applyTransition(tx, name, (pair) =>
      pair.worker.held && !pair.worker.stopping ? withWorker(pair, { held: undefined }) : pair,
    );
  }
}

export async function loadPair(reader: Reader, name: string): Promise<WorkerWithTask | undefined> {
  const worker = await reader.get(KEYS.worker(name));
  if (!worker) return undefined;
  return { worker, task: worker.current ? await reader.get(KEYS.task(worker.current)) : undefined };
}

/** As `loadPair`, for a change that may set or read a timer: any sleep is credited first. */
export async function loadForChange(tx: Tx, name: string): Promise<WorkerWithTask | undefined> {
  const pair = await loadPair(tx, name);
  const credited = pair && creditSleep(pair, tx.core.clock.sleeps?.() ?? [], tx.now);
  if (pair && credited && credited !== pair) await savePair(tx, pair, credited);
  return credited;
}

export async function savePair(tx: Tx, before: WorkerWithTask, wanted: WorkerWithTask): Promise<void> {
  const after = await withEscalation(tx, before, wanted);
  const { task, endQueue, successor } = after;
  let { worker } = after;
  saveWorker(tx, undefined, successor);
  if (task && task !== before.task) {
    saveTask(tx, await tx.get(KEYS.task(task.id)), task);
    // A supervisor watches only its worker's record, so that is rewritten too.
    worker = { ...worker };
  }
  if (endQueue) {
    for (const id of worker.queue) {
      const queued = await tx.get(KEYS.task(id));
      if (queued) saveTask(tx, queued, finish(queued, endQueue, transitionContext(tx)));
    }
    worker = { ...worker, queue: [] };
  }
  if (worker.held && worker.queue.length === 0) {
    // It never started, so its supervisor has nothing to clean up.
    const stopped: Worker = { ...worker, stopping: true };
    saveWorker(tx, before.worker, stopped);
    return saveWorker(tx, stopped, undefined);
  }
  await showStarting(tx, before.worker, worker);
  saveWorker(tx, before.worker, worker);
}

/** The first task in the queue shows `starting` while it waits for the worker to start, and not for another task. */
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
  const before = await loadForChange(tx, name);
  if (!before) return undefined;
  const after = await transition(before, transitionContext(tx), tx);
  await savePair(tx, before, after);
  return after;
}

/** Applies a transition in a commit of its own. Returns the result, or nothing if there is no such worker. */
export function changeWorker(core: Core, name: string, transition: Transition): Promise<WorkerWithTask | undefined> {
  return transact(core, KEYS.worker(name), (tx) => applyTransition(tx, name, transition));
}

/** As `changeWorker`, but only while that run lasts, so that a late signal cannot touch the next run. */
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
