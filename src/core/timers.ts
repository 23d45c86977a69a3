import {
  abortTask,
  currentTask,
  type Desk,
  endTask,
  loseRun,
  restartRun,
  stateOf,
  stopWorker,
  withRun,
} from './desk.ts';
import { failure, type Moment } from './task.ts';

const START_MS = 60_000;
const CONFIRM_MS = 30_000;
const INTERRUPT_MS = 10_000;
/** How long a worker may go on after its reply while another task, or a revision, waits. */
const WIND_DOWN_MS = 60_000;
/** How long a delegation's worker has to end its turn after its reply. */
const LAST_WORDS_MS = 2000;

interface Timer {
  due: number;
  fire(at: Moment): Desk;
}

/** Everything that will happen to this desk if nothing else does, soonest first. */
export function timersOf(desk: Desk, { config }: Moment): Timer[] {
  const { run, lost, stopping, queue, job } = desk.worker;
  const task = currentTask(desk);
  const timers: Timer[] = [];
  const add = (from: number | undefined, ms: number, fire: Timer['fire']): void => {
    if (from !== undefined) timers.push({ due: from + ms, fire });
  };

  if (task) {
    const late = failure('deadline_exceeded', `The worker did not reply within ${task.timeoutMs / 1000} s.`);
    // A reply came in time, and its check has a deadline of its own.
    if (task.pausedAt === undefined && !task.review)
      add(task.deliveredAt, task.timeoutMs + (task.pausedMs ?? 0), (at) => abortTask(desk, late, at));
    if (!task.review) add(run?.lease?.until, 0, (at) => loseLease(desk, at));
  }
  if (job && !task && queue.length === 0 && !stopping)
    add(run?.repliedAt ?? 0, LAST_WORDS_MS, (at) => stopWorker(desk, at));
  if (run && !run.ready) {
    const message = `The worker was not ready within ${START_MS / 1000} s.`;
    add(run.startedAt, START_MS, (at) => loseRun(desk, { code: 'start_failed', message }, at));
  }
  if ((task ? task.news : queue.length > 0) && run?.turn?.ours && run.interruptedAt === undefined) {
    add(run.repliedAt, WIND_DOWN_MS, (at) => withRun(desk, { interruptedAt: at.now }));
  }
  add(run?.interruptedAt, INTERRUPT_MS, () => restartRun(desk));
  if (run?.interruptedAt === undefined) add(run?.prompt?.sentAt, CONFIRM_MS, (at) => giveUpOnPrompt(desk, at));
  if (stateOf(desk.worker) === 'gone' && !stopping && !task)
    add(lost?.at, config.tasks.unread_ttl, (at) => stopWorker(desk, at));
  return timers.sort((a, b) => a.due - b.due);
}

export function fireDueTimer(desk: Desk, at: Moment): Desk {
  const [first] = timersOf(desk, at);
  return first && first.due <= at.now ? first.fire(at) : desk;
}

function giveUpOnPrompt(desk: Desk, at: Moment): Desk {
  if (currentTask(desk)?.phase !== 'delivering') return withRun(desk, { prompt: undefined });
  const message = 'The worker never showed that it got the task. It may have, so the task was not delivered again.';
  return abortTask(desk, failure('delivery_unconfirmed', message), at);
}

/** The token stays good: only its owner can restart an attached worker, and a slow one still has a reply to bring. */
function loseLease(desk: Desk, at: Moment): Desk {
  const lost = endTask(desk, failure('worker_lost', 'The attached worker made no call within its lease.'), at);
  return withRun(lost, { obstacle: 'Its lease ran out, and it has not asked its inbox since.' });
}
