import { BridgeError, errorFrom } from './errors.ts';
import type { Survey } from './hosts.ts';
import type { Core } from './ports.ts';
import {
  type FileReference,
  INDEXES,
  type Instruction,
  KEYS,
  type RunnerLease,
  timedEntry,
  type Worker,
} from './records.ts';
import { readerOf, type Tx, transact } from './transaction.ts';
import { waitFor } from './waits.ts';

export const RUNNER_NAME = 'local';

const ORDER_MS = 45_000;
/** A lease looks expired for a moment after the machine has slept. */
const LEASE_GRACE_MS = 2000;

export interface HostSurvey extends Survey {
  host: Worker['host'];
  error?: string;
}

/** A delegation that nothing stands in the way of. The paths of its context are relative to `cwd`. */
export interface Vetted extends Pick<Worker, 'host' | 'cwd'> {
  context: FileReference[];
  warning?: string;
}

export interface OrderAnswers {
  vet: Vetted;
  spawn: string;
  ensure: string;
  stop: undefined;
  clear: undefined;
  focus: { host: Worker['host']; machine: string; socket: string; pane_id: string };
  survey: HostSurvey[];
}

export const isLive = (core: Core, lease: RunnerLease | undefined): lease is RunnerLease =>
  lease !== undefined && lease.expiresAt > core.clock.now();

export function dropOrder(tx: Tx, runner: string, entry: string, id: string): void {
  tx.remove(KEYS.order(id));
  tx.index(INDEXES.orders(runner), entry, false);
}

/** Asks the runner for something through the store, and gives its answer or throws its error. */
export async function order<I extends Instruction>(core: Core, instruction: I): Promise<OrderAnswers[I['kind']]> {
  const reader = readerOf(core);
  const leaseKey = KEYS.lease(RUNNER_NAME);
  const lease = await waitFor(core, {
    keys: [leaseKey],
    ms: LEASE_GRACE_MS,
    read: () => reader.get(leaseKey),
    until: (lease) => !lease || isLive(core, lease),
  });
  if (!isLive(core, lease)) throw new BridgeError('host_unavailable', 'No runner is live to look after workers.');

  const id = core.newId();
  const key = KEYS.order(id);
  const entry = timedEntry(core.clock.now(), id);
  await transact(core, key, async (tx) => {
    tx.put(key, { instruction, instance: lease.instance, expiresAt: tx.now + ORDER_MS });
    tx.index(INDEXES.orders(RUNNER_NAME), entry, true);
  });
  const placed = await waitFor(core, {
    keys: [key],
    ms: ORDER_MS,
    read: () => reader.get(key),
    until: (placed) => !placed || placed.answer !== undefined,
  });
  await transact(core, key, async (tx) => dropOrder(tx, RUNNER_NAME, entry, id));

  if (!placed?.answer) {
    const hint = 'It may still have happened: GET /sessions shows the workers.';
    throw new BridgeError('host_unavailable', `The runner did not answer the ${instruction.kind} request.`, hint);
  }
  if (placed.answer.problem) throw errorFrom(placed.answer.problem);
  return placed.answer.value as OrderAnswers[I['kind']];
}
