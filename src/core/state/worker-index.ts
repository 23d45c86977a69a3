import { LOCAL } from '../model/records/runner.ts';
import type { Worker, WorkerIndex } from '../model/records/worker.ts';
import { BridgeError } from '../util/errors.ts';
import { KEYS } from './keys.ts';
import type { Reader, Tx } from './transaction.ts';

export async function readWorkerIndex(tx: Tx): Promise<Required<WorkerIndex>> {
  const index = (await tx.get(KEYS.workerIndex)) ?? {
    nonce: tx.core.newId().slice(-4),
    seq: 0,
    names: [],
    started: [],
  };
  return { waiting: [], nested: [], runners: [], ...index };
}

export async function allWorkers(reader: Reader): Promise<Worker[]> {
  const names = (await reader.get(KEYS.workerIndex))?.names ?? [];
  const workers = await Promise.all(names.map((name) => reader.get(KEYS.worker(name))));
  return workers.filter((worker) => worker !== undefined);
}

export function workersOf(index: WorkerIndex | undefined, runner: string): string[] {
  const runners = new Map(index?.runners);
  return (index?.names ?? []).filter((name) => (runners.get(name) ?? LOCAL) === runner);
}

export async function hasChildWorkers(reader: Reader, name: string): Promise<boolean> {
  return (await reader.get(KEYS.workerIndex))?.nested?.some(({ under }) => under === name) ?? false;
}

/** herdr's limit, the tightest of the hosts'. It also takes only lower case, digits, dashes and underscores. */
const NAME_LENGTH = 32;

export function generatedName(
  { agent, host, tier, seq }: Pick<Worker, 'agent' | 'host' | 'tier' | 'seq'>,
  nonce: string,
): string {
  const tail = `-${nonce}-${seq}`;
  return `${agent ?? host}-${tier.toLowerCase().replaceAll('.', '-')}`.slice(0, NAME_LENGTH - tail.length) + tail;
}

export type NewWorker = Omit<Worker, 'id' | 'name' | 'seq' | 'createdAt' | 'queue' | 'generation' | 'starts'>;

/** Returns a worker for the caller to save, under the wanted name or a new one. */
export async function newWorker(tx: Tx, fields: NewWorker, wanted?: string): Promise<Worker> {
  const index = await readWorkerIndex(tx);
  const nameAt = (seq: number): string => generatedName({ ...fields, seq }, index.nonce);
  let seq = index.seq + 1;
  while (index.names.includes(nameAt(seq))) seq++;
  const name = wanted ?? nameAt(seq);
  if (index.names.includes(name)) {
    throw new BridgeError('conflict', `A worker is named ${name} already.`, 'Stop it, or choose another name.');
  }
  tx.put(KEYS.workerIndex, index);
  const blank = { id: tx.core.newId(), createdAt: tx.now, queue: [], generation: 0, starts: 0 };
  return { ...blank, name, seq, ...fields };
}
