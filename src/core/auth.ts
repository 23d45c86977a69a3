import { BridgeError } from './errors.ts';
import { sha256 } from './hashing.ts';
import { renewLease } from './leases.ts';
import { holdsPass } from './passes.ts';
import type { Core } from './ports.ts';
import { KEYS, type Task, type Worker } from './records.ts';
import { changeRun } from './registry.ts';
import { readerOf } from './transaction.ts';

export type WorkerCaller = { role: 'worker'; worker: Worker; runId: string; token: string };
/** `tokenHash` is set where the owner showed its own token, and `onPage` where it came through the web page. */
export type Caller = { role: 'owner'; tokenHash?: string; onPage?: true } | WorkerCaller;

/** Tokens are compared as hashes, so the time that it takes tells nothing about them. */
export async function authenticate(core: Core, ownerHash: string, token: string | undefined): Promise<Caller> {
  if (!token) throw new BridgeError('unauthorized', 'This call needs a token.', 'Send Authorization: Bearer <token>.');
  const hash = sha256(token);
  if (hash === ownerHash) return { role: 'owner', tokenHash: hash };

  const reader = readerOf(core);
  const holder = await reader.get(KEYS.token(hash));
  const worker = holder && (await reader.get(KEYS.worker(holder.worker)));
  if (worker?.run?.tokenHash !== hash) {
    if (await holdsPass(reader, ownerHash, token, 'page', core.clock.now())) return { role: 'owner', onPage: true };
    throw new BridgeError('unauthorized', "The token is neither the owner's nor a live worker's.");
  }
  if (worker.run.lease && worker.current) await changeRun(core, worker.name, worker.run.id, renewLease);
  return { role: 'worker', worker, runId: worker.run.id, token };
}

export const isOwn = (caller: Caller, task: Task): boolean =>
  caller.role === 'worker' && caller.worker.id === task.workerId && task.deliveredAt !== undefined;

export const isMaker = (caller: Caller, task: Task): boolean =>
  task.makerId === (caller.role === 'worker' ? caller.worker.id : undefined);

export function requireReach(caller: Caller, task: Task): void {
  if (caller.role === 'owner' || isOwn(caller, task) || isMaker(caller, task)) return;
  throw new BridgeError('forbidden', 'A worker reaches only the tasks that were delivered to it, and their children.');
}

export function requireOwn(caller: Caller, task: Task): void {
  if (caller.role === 'owner' || isOwn(caller, task)) return;
  throw new BridgeError('forbidden', 'A worker can do that only for a task that was delivered to it.');
}

export function requireMaker(caller: Caller, task: Task): void {
  if (caller.role === 'owner' || isMaker(caller, task)) return;
  throw new BridgeError('forbidden', 'A worker can do that only for a task that it delegated.');
}

export function requireWorker(caller: Caller): WorkerCaller {
  if (caller.role !== 'worker') throw new BridgeError('forbidden', "This call needs a worker's own token.");
  return caller;
}
