import { type Problem, withHint } from '../util/errors.ts';
import type { ActiveTask, FinalState, QueuedTask, Task } from './records/task.ts';
import type { Run, Worker } from './records/worker.ts';
import { CANCELLED, failure, finish, isActive, type TransitionContext, withEnd, withProgress } from './task.ts';

const MAX_STARTS = 3;

/**
 * A worker and its current task, which always change in one commit. The code calls one a `pair`. A transition is a pure
 * function from one pair to the next, and returns the same objects where it changes nothing.
 */
export interface WorkerWithTask {
  worker: Worker;
  /** The current task. After a transition that ended it, it is still here to be saved. */
  task?: Task;
  /** Set by a transition to end every queued task this way. */
  endQueue?: FinalState;
  /** Set where the owner has ended the task, so that no other tier takes it over. */
  isDecided?: true;
}

export type WorkerState = 'starting' | 'idle' | 'busy' | 'blocked' | 'gone';

export const isAttached = (worker: Worker): boolean => worker.host === 'attached';

export const needsStart = (worker: Worker): boolean =>
  !worker.run && !worker.stopping && !worker.held && (worker.wanted === true || worker.queue.length > 0);

/** Whether a held worker waits for more than a slot. `exists` tells of another worker. */
export const mustFollow = ({ job }: Worker, exists: (name: string) => boolean): boolean =>
  Boolean(job?.after?.length) || (job?.follows !== undefined && exists(job.follows));

export const isInTurn = (run: Run): boolean => run.prompt !== undefined || run.turn !== undefined;

export function stateOf(worker: Worker): WorkerState {
  const { run } = worker;
  if (worker.held && !worker.stopping) return 'blocked';
  if (!run) return needsStart(worker) ? 'starting' : 'gone';
  if (!run.ready) return 'starting';
  if (run.obstacle) return 'blocked';
  return isInTurn(run) || worker.current ? 'busy' : 'idle';
}

export const currentTask = (pair: WorkerWithTask): ActiveTask | undefined =>
  pair.worker.current && isActive(pair.task) ? pair.task : undefined;

export const withWorker = (pair: WorkerWithTask, change: Partial<Worker>): WorkerWithTask => ({
  ...pair,
  worker: { ...pair.worker, ...change },
});

export const withRun = (pair: WorkerWithTask, change: Partial<Run>): WorkerWithTask =>
  pair.worker.run ? withWorker(pair, { run: { ...pair.worker.run, ...change } }) : pair;

export const countMessage = (pair: WorkerWithTask): WorkerWithTask =>
  withWorker(pair, { messages: (pair.worker.messages ?? 0) + 1 });

/** Notes the agent's conversation id. A new conversation has at most one message: the current task. */
export function enterConversation(pair: WorkerWithTask, id: string | undefined): WorkerWithTask {
  if (id === undefined || id === pair.worker.conversation?.id) return pair;
  return withWorker(pair, { conversation: { id, resumable: false }, messages: pair.worker.current ? 1 : 0 });
}

/** An agent that cannot resume a conversation begins a new one, and may not say so. */
export function noteResumed(task: QueuedTask, { job, conversation }: Worker): QueuedTask {
  const resumed = job?.restored !== undefined && job.restored === conversation?.id;
  return task.continues ? { ...task, continues: { ...task.continues, resumed } } : task;
}

/** The ended task's result names the worktree's commit, so there is nothing left to save for it. */
export function markReported(pair: WorkerWithTask): WorkerWithTask {
  const { worktree } = pair.worker;
  return withWorker(pair, { unsaved: undefined, worktree: worktree && { ...worktree, reported: true } });
}

export function markApplying(pair: WorkerWithTask, applying: true | undefined): WorkerWithTask {
  const task = currentTask(pair);
  return task ? { ...pair, task: withProgress(task, { applying }) } : pair;
}

/** Changes nothing while the task is being applied. */
export function endTask(pair: WorkerWithTask, finalState: FinalState, ctx: TransitionContext): WorkerWithTask {
  const task = currentTask(pair);
  if (!task || task.progress.applying) return pair;
  const unsaved = pair.worker.worktree ? task.id : undefined;
  const ended = withEnd(finish(task, finalState, ctx), { unsaved: unsaved ? true : undefined });
  return { ...withWorker(pair, { current: undefined, unsaved }), task: ended };
}

/** Ends the task at once, and marks the run for the supervisor to interrupt. The worker stays busy until its turn ends. */
export function abortTask(pair: WorkerWithTask, finalState: FinalState, ctx: TransitionContext): WorkerWithTask {
  const { run } = pair.worker;
  const ended = endTask(pair, finalState, ctx);
  if (ended === pair) return pair;
  return run && isInTurn(run) && !isAttached(pair.worker) ? withRun(ended, { interruptedAt: ctx.now }) : ended;
}

export function beginRun(pair: WorkerWithTask, run: Run, conversationId: string | undefined): WorkerWithTask {
  const { conversation, starts } = pair.worker;
  const fresh = conversationId === undefined ? undefined : { id: conversationId, resumable: false };
  return withWorker(pair, {
    run,
    ...(!conversation?.resumable && { conversation: fresh, messages: 0 }),
    starts: starts + 1,
    wanted: undefined,
    lost: undefined,
  });
}

function endRun(pair: WorkerWithTask): WorkerWithTask {
  const { run } = pair.worker;
  return run ? withWorker(pair, { run: undefined, leftover: { id: run.id, place: run.place } }) : pair;
}

/** The program died, or was abandoned. Queued tasks wait for another start, unless too many starts have failed. */
export function loseRun(pair: WorkerWithTask, cause: Problem, ctx: TransitionContext): WorkerWithTask {
  const { run, starts, conversation, job } = pair.worker;
  const problem = run?.versions && !run.ready ? { ...cause, message: `${cause.message} ${run.versions}` } : cause;
  // A reply that is in review needs no worker.
  const ended = currentTask(pair)?.review ? pair : endTask(pair, failure('worker_lost', problem.message), ctx);
  const lost = withWorker(endRun(ended), {
    lost: { at: ctx.now, problem },
    // A conversation that cannot be resumed would fail every start, so the last try does without it. An agent in a
    // terminal may list its tools, and so be ready, before it finds that it cannot read what a follow-up was given.
    conversation: (run?.ready && !job?.restored) || starts < MAX_STARTS - 1 ? conversation : undefined,
  });
  if (pair.worker.queue.length === 0) return withWorker(lost, { starts: 0 });
  if (starts < MAX_STARTS) return lost;
  const message = `The worker failed to start ${MAX_STARTS} times. ${problem.message}`;
  return { ...withWorker(lost, { starts: 0 }), endQueue: failure('worker_lost', message) };
}

/** The worker may not be started at all, so trying again would change nothing. */
export function refuseStart(pair: WorkerWithTask, problem: Problem, ctx: TransitionContext): WorkerWithTask {
  const refused = withWorker(pair, { wanted: undefined, lost: { at: ctx.now, problem } });
  const code =
    problem.code === 'subscription_boundary' ||
    problem.code === 'setup_failed' ||
    problem.code === 'sandbox_unavailable'
      ? problem.code
      : 'worker_lost';
  return { ...refused, endQueue: failure(code, withHint(problem)) };
}

export function restartRun(pair: WorkerWithTask): WorkerWithTask {
  return withWorker(endRun(pair), { wanted: true });
}

export function stopWorker(pair: WorkerWithTask, ctx: TransitionContext): WorkerWithTask {
  return { ...withWorker(endRun(endTask(pair, CANCELLED, ctx)), { stopping: true }), endQueue: CANCELLED };
}

/** A new conversation is a new process, because a typed `/clear` could land in a dialog or on a draft. */
export function clearWorker(pair: WorkerWithTask, ctx: TransitionContext): WorkerWithTask {
  const cancelled = { ...withWorker(endTask(pair, CANCELLED, ctx), { messages: 0 }), endQueue: CANCELLED };
  if (isAttached(pair.worker) || pair.worker.stopping || pair.worker.job) return cancelled;
  // A worker that is not running has no process to replace, and starts afresh with its next task.
  return withWorker(pair.worker.run ? restartRun(cancelled) : cancelled, { conversation: undefined, starts: 0 });
}
