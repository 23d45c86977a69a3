// An attached worker with a task is lost if it makes no call for the length of its lease.

import type { TransitionContext } from './task.ts';
import { type WorkerWithTask, withRun } from './worker.ts';

/** The lease counts from now, or from the end of the longest open call. */
export function renewLease(pair: WorkerWithTask, { now }: TransitionContext): WorkerWithTask {
  const { run, current } = pair.worker;
  if (!run?.lease || !current) return pair;
  const until = Math.max(now, ...Object.values(run.lease.calls ?? {})) + run.lease.ms;
  return withRun(pair, { lease: { ...run.lease, until } });
}

/** Notes a call that may stay open for `ms` more. 0 means that the call has ended. */
export function holdLease(pair: WorkerWithTask, call: string, ms: number, ctx: TransitionContext): WorkerWithTask {
  const lease = pair.worker.run?.lease;
  if (!lease) return pair;
  const open = Object.entries({ ...lease.calls, [call]: ctx.now + ms }).filter(([, end]) => end > ctx.now);
  return renewLease(withRun(pair, { lease: { ...lease, calls: Object.fromEntries(open) } }), ctx);
}
