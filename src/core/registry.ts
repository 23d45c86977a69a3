import { keepActivity, notePhase } from './activity.ts';
import { type Desk, stateOf, withWorker } from './desk.ts';
import { BridgeError } from './errors.ts';
import { announceTask, announceWorker } from './events.ts';
import { tellFamily } from './family.ts';
import { countEnded } from './metrics.ts';
import type { Core } from './ports.ts';
import { INDEXES, KEYS, type Task, timedEntry, type Worker } from './records.ts';
import { updateRoster } from './roster.ts';
import { promiseSentinel } from './sentinels.ts';
import { finish, isExpired, isFinal, isOutstanding, type Moment } from './task.ts';
import { type Reader, type Tx, transact } from './transaction.ts';
import { confirmDelivery, endTurn, type TurnEnd, type TurnOutcome } from './turns.ts';
import { tally } from './usage.ts';

export const momentOf = ({ now, core }: Tx): Moment => ({ now, config: core.config });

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
    tx.later(() => promiseSentinel(tx, task, false));
    tx.later(() => keepActivity(tx, task));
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
  tally(tx, before, after);
  tellFamily(tx, before, after);
  if (isFinal(after) && before?.finishedAt === undefined) {
    tx.later(() => promiseSentinel(tx, after, true));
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
  const next = await updateRoster(tx, before, after);
  if (next !== undefined) tx.later(() => letStart(tx, next));
}

async function letStart(tx: Tx, name: string): Promise<void> {
  const desk = await loadDesk(tx, name);
  if (desk?.worker.held && !desk.worker.stopping) await saveDesk(tx, desk, withWorker(desk, { held: undefined }));
}

export async function loadDesk(reader: Reader, name: string): Promise<Desk | undefined> {
  const worker = await reader.get(KEYS.worker(name));
  if (!worker) return undefined;
  return { worker, task: worker.current ? await reader.get(KEYS.task(worker.current)) : undefined };
}

export async function saveDesk(tx: Tx, before: Desk, after: Desk): Promise<void> {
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
      if (queued) saveTask(tx, queued, finish(queued, endQueue, momentOf(tx)));
    }
    worker = { ...worker, queue: [] };
  }
  await showStarting(tx, before.worker, worker);
  await saveWorker(tx, before.worker, worker);
}

/** A quick worker can act on its task before any signal says that it has it. Watchers still see `running` first. */
export async function saveDelivery(tx: Tx, desk: Desk): Promise<Desk> {
  const confirmed = confirmDelivery(desk, momentOf(tx));
  if (confirmed !== desk) await saveDesk(tx, desk, confirmed);
  return confirmed;
}

/** The first task in the queue shows when it is waiting for the worker to start, and not for another task. */
async function showStarting(tx: Tx, before: Worker, after: Worker): Promise<void> {
  const [head] = after.queue;
  if (!head || stateOf(after) !== 'starting' || (stateOf(before) === 'starting' && before.queue[0] === head)) return;
  const task = await tx.get(KEYS.task(head));
  if (task?.phase === 'queued') saveTask(tx, task, { ...task, phase: 'starting' });
}

export type Transition = (desk: Desk, at: Moment, tx: Tx) => Desk | Promise<Desk>;

export async function applyToDesk(tx: Tx, name: string, transition: Transition): Promise<Desk | undefined> {
  const before = await loadDesk(tx, name);
  if (!before) return undefined;
  const after = await transition(before, momentOf(tx), tx);
  await saveDesk(tx, before, after);
  return after;
}

/** Applies a transition in one commit. Gives the new desk, or nothing when there is no such worker. */
export function changeDesk(core: Core, name: string, transition: Transition): Promise<Desk | undefined> {
  return transact(core, KEYS.worker(name), (tx) => applyToDesk(tx, name, transition));
}

/** As `changeDesk`, for news of one run, which must not touch the run that came after it. */
export function changeRun(core: Core, name: string, runId: string, transition: Transition): Promise<Desk | undefined> {
  return changeDesk(core, name, (desk, at, tx) => (desk.worker.run?.id === runId ? transition(desk, at, tx) : desk));
}

/** Applies the end of a turn, and stores the last message where that is the reply. */
export function keepTurnEnd(tx: Tx, desk: Desk, end: TurnEnd, token: string | undefined): TurnOutcome {
  const redact = (text: string): string => tx.core.redact(text, token);
  const told = {
    ...end,
    lastMessage: end.lastMessage && redact(end.lastMessage),
    error: end.error && redact(end.error),
  };
  const outcome = endTurn(desk, told, momentOf(tx));
  if (outcome.reply && outcome.desk.task) tx.put(KEYS.reply(outcome.desk.task.id), outcome.reply);
  return outcome;
}
