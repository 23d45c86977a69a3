import { LOCAL } from '../model/records/runner.ts';
import type { Worker, WorkerIndex } from '../model/records/worker.ts';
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
