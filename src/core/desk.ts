import type { Problem } from './errors.ts';
import { withHint } from './errors.ts';
import type { Ending, Run, Task, Worker } from './records.ts';
import { CANCELLED, failure, finish, type Moment } from './task.ts';

const MAX_STARTS = 3;

/**
 * A worker and the task in its hands, which always change in one commit. A transition is a pure function from one desk
 * to the next, and gives the same objects back where it changes nothing.
 */
export interface Desk {
  worker: Worker;
  /** The current task. After a transition that ended it, it is still here to be saved. */
  task?: Task;
  /** Set by a transition to end every queued task this way. */
  endQueue?: Ending;
}

export type WorkerState = 'starting' | 'idle' | 'busy' | 'blocked' | 'gone';

export const isAttached = (worker: Worker): boolean => worker.host === 'attached';

export const needsStart = (worker: Worker): boolean =>
  !worker.run && !worker.stopping && !worker.held && (worker.wanted === true || worker.queue.length > 0);

export const isInTurn = (run: Run): boolean => run.prompt !== undefined || run.turn !== undefined;

export function stateOf(worker: Worker): WorkerState {
  const { run } = worker;
  if (worker.held && !worker.stopping) return 'blocked';
  if (!run) return needsStart(worker) ? 'starting' : 'gone';
  if (!run.ready) return 'starting';
  if (run.obstacle) return 'blocked';
  return isInTurn(run) || worker.current ? 'busy' : 'idle';
}

export const currentTask = (desk: Desk): Task | undefined => (desk.worker.current ? desk.task : undefined);

export const withWorker = (desk: Desk, change: Partial<Worker>): Desk => ({
  ...desk,
  worker: { ...desk.worker, ...change },
});

export const withRun = (desk: Desk, change: Partial<Run>): Desk =>
  desk.worker.run ? withWorker(desk, { run: { ...desk.worker.run, ...change } }) : desk;

export const countMessage = (desk: Desk): Desk => withWorker(desk, { messages: (desk.worker.messages ?? 0) + 1 });

/** The agent says which conversation it is in. Another than before holds at most the task in hand. */
export function enterConversation(desk: Desk, id: string | undefined): Desk {
  if (id === undefined || id === desk.worker.conversation?.id) return desk;
  return withWorker(desk, { conversation: { id, resumable: false }, messages: desk.worker.current ? 1 : 0 });
}

export function endTask(desk: Desk, ending: Ending, at: Moment): Desk {
  const task = currentTask(desk);
  if (!task) return desk;
  const unsaved = desk.worker.worktree ? task.id : undefined;
  const ended: Task = { ...finish(task, ending, at), unsaved: unsaved ? true : undefined };
  return { ...withWorker(desk, { current: undefined, unsaved }), task: ended };
}

/** Ends the task at once. The worker is to be interrupted, and stays busy until its turn is over. */
export function abortTask(desk: Desk, ending: Ending, at: Moment): Desk {
  if (!currentTask(desk)) return desk;
  const { run } = desk.worker;
  const ended = endTask(desk, ending, at);
  return run && isInTurn(run) && !isAttached(desk.worker) ? withRun(ended, { interruptedAt: at.now }) : ended;
}

export function beginRun(desk: Desk, run: Run, conversationId: string | undefined): Desk {
  const { conversation, starts } = desk.worker;
  const fresh = conversationId === undefined ? undefined : { id: conversationId, resumable: false };
  return withWorker(desk, {
    run,
    ...(!conversation?.resumable && { conversation: fresh, messages: 0 }),
    starts: starts + 1,
    wanted: undefined,
    lost: undefined,
  });
}

function endRun(desk: Desk): Desk {
  const { run } = desk.worker;
  return run ? withWorker(desk, { run: undefined, leftover: { id: run.id, place: run.place } }) : desk;
}

/** The program died, or is given up on. Queued tasks wait for another start, unless too many have failed. */
export function loseRun(desk: Desk, problem: Problem, at: Moment): Desk {
  const { run, starts, conversation } = desk.worker;
  // A reply that is in review needs no worker.
  const ended = currentTask(desk)?.review ? desk : endTask(desk, failure('worker_lost', problem.message), at);
  const lost = withWorker(endRun(ended), {
    lost: { at: at.now, problem },
    // A conversation that cannot be resumed would fail every start, so the last try does without it.
    conversation: run?.ready || starts < MAX_STARTS - 1 ? conversation : undefined,
  });
  if (desk.worker.queue.length === 0) return withWorker(lost, { starts: 0 });
  if (starts < MAX_STARTS) return lost;
  const message = `The worker failed to start ${MAX_STARTS} times. ${problem.message}`;
  return { ...withWorker(lost, { starts: 0 }), endQueue: failure('worker_lost', message) };
}

/** The worker may not be started at all, so trying again would change nothing. */
export function refuseStart(desk: Desk, problem: Problem, at: Moment): Desk {
  const refused = withWorker(desk, { wanted: undefined, lost: { at: at.now, problem } });
  const code = ['subscription_boundary', 'setup_failed'].includes(problem.code) ? problem.code : 'worker_lost';
  return { ...refused, endQueue: failure(code, withHint(problem)) };
}

export function restartRun(desk: Desk): Desk {
  return withWorker(endRun(desk), { wanted: true });
}

export function stopWorker(desk: Desk, at: Moment): Desk {
  return { ...withWorker(endRun(endTask(desk, CANCELLED, at)), { stopping: true }), endQueue: CANCELLED };
}

/** A new conversation is a new process, because a typed `/clear` could land in a dialog or on a draft. */
export function clearWorker(desk: Desk, at: Moment): Desk {
  const cancelled = { ...withWorker(endTask(desk, CANCELLED, at), { messages: 0 }), endQueue: CANCELLED };
  if (isAttached(desk.worker) || desk.worker.stopping || desk.worker.job) return cancelled;
  // One that is not running has no process to replace, and starts afresh with its next task.
  return withWorker(desk.worker.run ? restartRun(cancelled) : cancelled, { conversation: undefined, starts: 0 });
}
