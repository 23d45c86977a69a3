import * as v from 'valibot';
import { holdLease } from '../model/attached-lease.ts';
import type { Caller } from '../policy/access.ts';
import type { Core } from '../ports/core.ts';
import { changeRun } from '../state/registry.ts';
import { BridgeError } from '../util/errors.ts';
import { LONG_WAIT_S, MAX_WAIT_S, secondsUpTo } from './fields.ts';

export interface Call {
  core: Core;
  caller: Caller;
  /** Aborted when the caller hangs up. */
  signal?: AbortSignal;
  /** Set by a transport that pages long texts unless it is asked for more. */
  pageBytes?: number;
  /** Set by a transport whose callers never give up on a call. */
  noClientTimeout?: boolean;
  /** Set by a transport that keeps a silent call open, so that `wait_s` may be up to `LONG_WAIT_S`. */
  longWaits?: boolean;
  /** Set where the caller is not shown the result, so that the task stays unread. */
  skipMarkRead?: boolean;
  /** The address at which this caller reaches the daemon, where it came by HTTP. */
  baseUrl?(): string;
  /** Receives the worker's output while the call waits for the task that it made. */
  onOutput?(text: string): void;
}

/** One schema and one function, which every transport calls. */
export interface Operation<Output = unknown, Input = unknown> {
  input: v.GenericSchema<Input, unknown>;
  roles: readonly Caller['role'][];
  call(call: Call, input: unknown): Promise<Output>;
}

/** A worker's text is redacted before it is stored or passed on. The owner's text arrives byte for byte. */
export const redactIfWorker = ({ core, caller }: Call, text: string): string =>
  caller.role === 'worker' ? core.redact(text, caller.token) : text;

export const OWNER = ['owner'] as const;
export const ANYONE = ['owner', 'worker'] as const;

function describe(issue: v.BaseIssue<unknown>): string {
  const path = v.getDotPath(issue)?.slice(0, 100);
  if (!path) return 'The input must be a JSON object.';
  if (issue.expected === 'never') return `\`${path}\` is not a field of this call.`;
  if (issue.kind === 'schema' && issue.input === undefined) return `\`${path}\` is missing.`;
  return `\`${path}\`: ${issue.message.slice(0, 200)}.`;
}

export function parseInput<Schema extends v.GenericSchema>(schema: Schema, input: unknown): v.InferOutput<Schema> {
  const parsed = v.safeParse(schema, input, { abortEarly: true });
  if (!parsed.success) throw new BridgeError('invalid_request', describe(parsed.issues[0]));
  return parsed.output;
}

export function operation<Entries extends v.ObjectEntries, Output>(
  roles: Operation['roles'],
  entries: Entries,
  run: (call: Call, input: v.InferOutput<v.StrictObjectSchema<Entries, undefined>>) => Promise<Output>,
): Operation<Output, v.InferInput<v.StrictObjectSchema<Entries, undefined>>> {
  const input = v.strictObject(entries);
  const longWait = entries.wait_s && { wait_s: v.optional(secondsUpTo(LONG_WAIT_S), v.getDefault(entries.wait_s)) };
  const longInput = v.strictObject({ ...entries, ...longWait }) as typeof input;
  return {
    input,
    roles,
    async call(call, raw) {
      if (!roles.includes(call.caller.role)) {
        throw new BridgeError('forbidden', `This call is not open to the ${call.caller.role}'s token.`);
      }
      return run(call, parseInput(call.longWaits ? longInput : input, raw));
    },
  };
}

/** Counts a call that may block against `limits.open_waits`, before the call changes anything. */
export async function blocking<T>({ core, caller }: Call, seconds: number, work: () => Promise<T>): Promise<T> {
  if (seconds <= 0) return work();
  const leave = core.waits.enter();
  const hold = leaseHolder(core, caller);
  let stopRenewing: (() => void) | undefined;
  // A long wait holds the lease a part at a time, so that a daemon which dies does not leave it held for an hour.
  const renew = (left: number): Promise<unknown> | undefined => {
    const step = MAX_WAIT_S / 2;
    if (hold && left > MAX_WAIT_S)
      stopRenewing = core.clock.after(step * 1000, () => void renew(left - step)?.catch(() => {}));
    return hold?.(Math.min(left, MAX_WAIT_S) * 1000);
  };
  try {
    await renew(seconds);
    return await work();
  } finally {
    leave();
    stopRenewing?.();
    // A failure only leaves the lease longer than needed, so it must not fail the call.
    await hold?.(0).catch(() => {});
  }
}

/** An attached worker keeps its lease for as long as its call is open. */
function leaseHolder(core: Core, caller: Caller): ((ms: number) => Promise<unknown>) | undefined {
  if (caller.role !== 'worker' || !caller.worker.run?.lease || !caller.worker.current) return undefined;
  const id = core.newId();
  return (ms) => changeRun(core, caller.worker.name, caller.runId, (pair, ctx) => holdLease(pair, id, ms, ctx));
}
