// Which workers may run. Top-level workers share `worker.max` slots, and each worker runs one child at a time.

import { LOCAL } from '../model/records/runner.ts';
import type { Worker } from '../model/records/worker.ts';
import { isAttached, mustFollow, stateOf } from '../model/worker.ts';
import { BridgeError } from '../util/errors.ts';
import { KEYS } from './keys.ts';
import type { Tx } from './transaction.ts';
import { readWorkerIndex } from './worker-index.ts';

const FREE_A_SLOT = 'Stop one with bridge_stop, or raise worker.max.';

/** A delegation's worker keeps its slot until its record is removed, so that the next one never runs beside it. */
function takesSlot(worker: Worker | undefined): boolean {
  if (!worker || isAttached(worker) || worker.held || worker.job?.under !== undefined) return false;
  return worker.job !== undefined || stateOf(worker) !== 'gone';
}

/** Whether a new delegation's worker must wait. `under` is its parent worker. Throws if it could never start. */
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
  const message = `Standing workers hold all ${worker.max} slots, so the delegation could never start: ${started.join(', ')}.`;
  throw new BridgeError('at_capacity', message, FREE_A_SLOT);
}

/** `before` is absent for a new worker, and `after` for one that was removed. */
export interface WorkerChange {
  before?: Worker;
  after?: Worker;
}

export const affectsIndex = ({ before, after }: WorkerChange): boolean =>
  !before ||
  !after ||
  takesSlot(before) !== takesSlot(after) ||
  before.runner !== after.runner ||
  before.job?.after?.length !== after.job?.after?.length;

function setMember(names: Set<string>, name: string, isMember: boolean): void {
  if (isMember) names.add(name);
  else names.delete(name);
}

const withFirst = (first: string[], all: string[]): string[] => [
  ...new Set([...first.filter((name) => all.includes(name)), ...all]),
];

/** The first workers that run already, or wait only for their turn. */
async function firstToRun(tx: Tx, names: string[], most: number, exists: (name: string) => boolean): Promise<string[]> {
  const found: string[] = [];
  for (const name of names) {
    if (found.length >= most) break;
    const worker = await tx.get(KEYS.worker(name));
    if (worker && !(worker.held && mustFollow(worker, exists))) found.push(name);
  }
  return found;
}

/**
 * Applies all of a commit's changes to the index in one rewrite, so that ending many workers takes linear time. Throws
 * if one would exceed `worker.max`. Returns the workers that may now run.
 */
export async function updateWorkerIndex(tx: Tx, changes: WorkerChange[]): Promise<string[]> {
  const old = await readWorkerIndex(tx);
  const { max } = tx.core.config.worker;
  const [names, started, waiting] = [new Set(old.names), new Set(old.started), new Set(old.waiting)];
  const parents = new Map(old.nested.map(({ name, under }) => [name, under]));
  const runners = new Map(old.runners);
  const changedParents = new Set<string>();
  const urgent: string[] = [];
  let { seq } = old;

  for (const { before, after } of changes) {
    const { name, job, runner, seq: own } = (after ?? before) as Worker;
    if (takesSlot(after) && !takesSlot(before) && started.size >= max)
      throw new BridgeError(
        'at_capacity',
        `${max} workers are running already: ${[...started].join(', ')}.`,
        FREE_A_SLOT,
      );
    seq = Math.max(seq, own);
    if (!before && job?.isEscalation) urgent.push(name);
    setMember(names, name, after !== undefined);
    setMember(started, name, takesSlot(after));
    setMember(waiting, name, after?.held === true && job?.under === undefined);
    if (after && runner !== LOCAL) runners.set(name, runner);
    else runners.delete(name);
    if (job?.under === undefined) continue;
    changedParents.add(job.under);
    if (after) parents.set(name, job.under);
    else parents.delete(name);
  }

  const exists = (name: string): boolean => names.has(name);
  const queue = withFirst(urgent, [...waiting]);
  const children = withFirst(urgent, [...parents.keys()]);
  const firstChildren: string[] = [];
  for (const parent of changedParents)
    firstChildren.push(
      ...(await firstToRun(
        tx,
        children.filter((name) => parents.get(name) === parent),
        1,
        exists,
      )),
    );
  // A child that runs is the first of its parent's.
  const nested = withFirst(firstChildren, children).map((name) => ({ name, under: parents.get(name) as string }));
  const lists = { names: [...names], started: [...started], waiting: queue, runners: [...runners] };
  if (changes.length > 0) tx.put(KEYS.workerIndex, { nonce: old.nonce, seq, nested, ...lists });
  return [...firstChildren, ...(await firstToRun(tx, queue, max - started.size, exists))];
}
