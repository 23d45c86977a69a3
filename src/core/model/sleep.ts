// Time in which nothing could run is not charged to anyone.

import type { Run } from './records/worker.ts';
import { withProgress } from './task.ts';
import { currentTask, type WorkerWithTask, withWorker } from './worker.ts';

/** A time in which this process could not run, because it was frozen or the machine slept. */
export interface Sleep {
  from: number;
  to: number;
}

const lengthOf = (sleeps: Sleep[]): number => sleeps.reduce((sum, { from, to }) => sum + to - from, 0);

/** The clock's time, less all the sleeps after `since`. */
export function nowAwake(clock: { now(): number; sleeps?(): readonly Sleep[] }, since: number): number {
  const now = clock.now();
  return now - lengthOf(clock.sleeps?.().filter(({ from }) => from >= since) ?? []);
}

function postponeRun(run: Run, ms: number): Run {
  const later = (time: number | undefined): number | undefined => time && time + ms;
  const { prompt, lease } = run;
  const calls = Object.entries(lease?.calls ?? {}).map(([call, end]) => [call, end + ms]);
  return {
    ...run,
    startedAt: run.ready ? run.startedAt : run.startedAt + ms,
    prompt: prompt && { ...prompt, sentAt: prompt.sentAt + ms },
    interruptedAt: later(run.interruptedAt),
    repliedAt: later(run.repliedAt),
    lease: lease && { ...lease, until: later(lease.until), calls: Object.fromEntries(calls) },
  };
}

/** Postpones every timer of the worker and its task by the sleeps that it has not been credited with yet. */
export function creditSleep(pair: WorkerWithTask, sleeps: readonly Sleep[], now: number): WorkerWithTask {
  const { run, createdAt, wokeAt = createdAt } = pair.worker;
  const uncredited = sleeps.filter(({ to }) => to > wokeAt && to <= now);
  if (uncredited.length === 0) return pair;
  const ms = lengthOf(uncredited);
  const credited = withWorker(pair, { wokeAt: uncredited.at(-1)?.to, run: run && postponeRun(run, ms) });
  const task = currentTask(pair);
  if (!task || !('at' in task.progress.deadline)) return credited;
  return { ...credited, task: withProgress(task, { deadline: { at: task.progress.deadline.at + ms } }) };
}
