import { failure, isAtWork, type TransitionContext } from './task.ts';
import { hasUpdates } from './updates.ts';
import {
  abortTask,
  currentTask,
  endTask,
  loseRun,
  restartRun,
  stateOf,
  stopWorker,
  type WorkerWithTask,
  withRun,
} from './worker.ts';

const START_MS = 60_000;
const CONFIRM_MS = 30_000;
const INTERRUPT_MS = 10_000;
/** How long a worker may go on after its reply while another task, or a revision, waits. */
const WIND_DOWN_MS = 60_000;
/** How long a delegation's worker has to end its turn after its reply. */
const END_TURN_MS = 2000;

interface Timer {
  due: number;
  fire(ctx: TransitionContext): WorkerWithTask;
}

/** Every deadline of a worker and its task, soonest first. The supervisor fires each one when it is due. */
export function timersOf(pair: WorkerWithTask, { config }: TransitionContext): Timer[] {
  const { run, lost, stopping, queue, job } = pair.worker;
  const task = currentTask(pair);
  const timers: Timer[] = [];
  const add = (from: number | undefined, ms: number, fire: Timer['fire']): void => {
    if (from !== undefined) timers.push({ due: from + ms, fire });
  };

  if (task && 'at' in task.progress.deadline) {
    const { delay } = task.progress;
    const why = delay ? ` It was waiting for its model: ${delay.message}` : '';
    const late = failure(
      'deadline_exceeded',
      `The worker did not reply within ${task.request.timeoutMs / 1000} s.${why}`,
    );
    add(task.progress.deadline.at, 0, (ctx) => abortTask(pair, late, ctx));
  }
  if (isAtWork(task)) add(run?.lease?.until, 0, (ctx) => loseLease(pair, ctx));
  if (job && !task && queue.length === 0 && !stopping)
    add(run?.repliedAt ?? 0, END_TURN_MS, (ctx) => stopWorker(pair, ctx));
  if (run && !run.ready) {
    const message = `The worker was not ready within ${START_MS / 1000} s.`;
    add(run.startedAt, START_MS, (ctx) => loseRun(pair, { code: 'start_failed', message }, ctx));
  }
  if ((task ? hasUpdates(task) : queue.length > 0) && run?.turn?.ours && run.interruptedAt === undefined) {
    add(run.repliedAt, WIND_DOWN_MS, (ctx) => withRun(pair, { interruptedAt: ctx.now }));
  }
  add(run?.interruptedAt, INTERRUPT_MS, () => restartRun(pair));
  if (run?.interruptedAt === undefined) add(run?.prompt?.sentAt, CONFIRM_MS, (ctx) => giveUpOnPrompt(pair, ctx));
  if (stateOf(pair.worker) === 'gone' && !stopping && !task)
    add(lost?.at, config.tasks.unread_ttl, (ctx) => stopWorker(pair, ctx));
  return timers.sort((a, b) => a.due - b.due);
}

export function fireDueTimer(pair: WorkerWithTask, ctx: TransitionContext): WorkerWithTask {
  const [first] = timersOf(pair, ctx);
  return first && first.due <= ctx.now ? first.fire(ctx) : pair;
}

function giveUpOnPrompt(pair: WorkerWithTask, ctx: TransitionContext): WorkerWithTask {
  if (currentTask(pair)?.phase !== 'delivering') return withRun(pair, { prompt: undefined });
  const message = 'The worker never showed that it got the task. It may have, so the task was not delivered again.';
  return abortTask(pair, failure('delivery_unconfirmed', message), ctx);
}

/** The worker's token stays valid: bridged cannot restart an attached worker, and a slow one may still send a late reply. */
function loseLease(pair: WorkerWithTask, ctx: TransitionContext): WorkerWithTask {
  const lost = endTask(pair, failure('worker_lost', 'The attached worker made no call within its lease.'), ctx);
  return withRun(lost, { obstacle: 'Its lease ran out, and it has not asked its inbox since.' });
}
