// Which workers exist, and which of them may run. `worker.max` counts top-level workers, and each runs one child at a time.

import { LOCAL } from '../model/records/runner.ts';
import type { Worker, WorkerIndex } from '../model/records/worker.ts';
import { isAttached, stateOf } from '../model/worker.ts';
import { BridgeError } from '../util/errors.ts';
import { KEYS } from './keys.ts';
import type { Tx } from './transaction.ts';
import { readWorkerIndex } from './worker-index.ts';

/** A delegation's worker keeps its place until all of it is gone, so that the next one never runs beside it. */
function takesSlot(worker: Worker | undefined): boolean {
  if (!worker || isAttached(worker) || worker.held || worker.job?.under !== undefined) return false;
  return worker.job !== undefined || stateOf(worker) !== 'gone';
}

/** Whether a new delegation's worker must wait its turn. Throws if that turn could never come. */
export async function mustWait(tx: Tx, under: string | undefined): Promise<boolean> {
  const { started, waiting, nested } = await readWorkerIndex(tx);
  const { limits, worker } = tx.core.config;
  const ahead = under === undefined ? waiting.length : nested.filter((child) => child.under === under).length;
  if (ahead >= limits.queued_tasks) {
    throw new BridgeError('queue_full', `${ahead} delegations are queued already.`, 'Wait for some of them.');
  }
  if (under !== undefined) return ahead > 0;
  if (started.length < worker.max) return false;
  for (const name of started) if ((await tx.get(KEYS.worker(name)))?.job) return true;
  const message = `Standing workers hold all ${worker.max} places, so the delegation could never start: ${started.join(', ')}.`;
  throw new BridgeError('at_capacity', message, 'Stop one with bridge_stop, or raise worker.max.');
}

const membership = (names: string[], name: string, member: boolean): string[] =>
  member ? [...new Set([...names, name])] : names.filter((other) => other !== name);

/** Keeps the roster in step with one worker's change, and holds the cap. Gives the worker whose turn has now come. */
export async function updateWorkerIndex(
  tx: Tx,
  before: Worker | undefined,
  after: Worker | undefined,
): Promise<string | undefined> {
  if (
    before &&
    after &&
    takesSlot(before) === takesSlot(after) &&
    before.stopping === after.stopping &&
    before.runner === after.runner
  )
    return undefined;
  const { name, seq, job, runner } = (after ?? before) as Worker;
  const old = await readWorkerIndex(tx);
  const { max } = tx.core.config.worker;
  if (takesSlot(after) && !takesSlot(before) && old.started.length >= max) {
    const hint = 'Stop one with bridge_stop, or raise worker.max.';
    throw new BridgeError('at_capacity', `${max} workers are running already: ${old.started.join(', ')}.`, hint);
  }
  const under = job?.under;
  const index: Required<WorkerIndex> = {
    nonce: old.nonce,
    seq: Math.max(old.seq, seq),
    names: membership(old.names, name, after !== undefined),
    started: membership(old.started, name, takesSlot(after)),
    waiting: membership(old.waiting, name, after?.held === true && !after.stopping && under === undefined),
    nested: before
      ? old.nested.filter((child) => after || child.name !== name)
      : [...old.nested, ...(under === undefined ? [] : [{ name, under }])],
    runners: old.runners.filter(([other]) => other !== name).concat(after && runner !== LOCAL ? [[name, runner]] : []),
  };
  tx.put(KEYS.workerIndex, index);
  if (under !== undefined) return index.nested.find((child) => child.under === under)?.name;
  return index.started.length < max ? index.waiting[0] : undefined;
}
