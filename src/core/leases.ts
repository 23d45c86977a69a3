// An attached worker's lease: it is lost if it makes no call for that long while it has a task.
import { type Desk, withRun } from './desk.ts';
import type { Moment } from './task.ts';

/** It counts from now, or from the end of the longest call that is open. */
export function renewLease(desk: Desk, { now }: Moment): Desk {
  const { run, current } = desk.worker;
  if (!run?.lease || !current) return desk;
  const until = Math.max(now, ...Object.values(run.lease.calls ?? {})) + run.lease.ms;
  return withRun(desk, { lease: { ...run.lease, until } });
}

/** Notes a call that may stay open for `ms` more. With 0, it has ended. */
export function holdLease(desk: Desk, call: string, ms: number, at: Moment): Desk {
  const lease = desk.worker.run?.lease;
  if (!lease) return desk;
  const open = Object.entries({ ...lease.calls, [call]: at.now + ms }).filter(([, end]) => end > at.now);
  return renewLease(withRun(desk, { lease: { ...lease, calls: Object.fromEntries(open) } }), at);
}
