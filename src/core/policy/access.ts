import type { Task } from '../model/records/task.ts';
import type { Worker } from '../model/records/worker.ts';
import { BridgeError } from '../util/errors.ts';

export type WorkerCaller = { role: 'worker'; worker: Worker; runId: string; token: string };
/** `tokenHash` is set where the owner showed its own token, and `onPage` where it came through the web page. */
export type Caller = { role: 'owner'; tokenHash?: string; onPage?: true } | WorkerCaller;

export const isOwn = (caller: Caller, task: Task): boolean =>
  caller.role === 'worker' && caller.worker.id === task.workerId && task.work !== undefined;

export const isCreator = (caller: Caller, task: Task): boolean =>
  task.parent?.workerId === (caller.role === 'worker' ? caller.worker.id : undefined);

export function requireReach(caller: Caller, task: Task): void {
  if (caller.role === 'owner' || isOwn(caller, task) || isCreator(caller, task)) return;
  throw new BridgeError('forbidden', 'A worker reaches only the tasks that were delivered to it, and their children.');
}

export function requireOwn(caller: Caller, task: Task): void {
  if (caller.role === 'owner' || isOwn(caller, task)) return;
  throw new BridgeError('forbidden', 'A worker can do that only for a task that was delivered to it.');
}

export function requireCreator(caller: Caller, task: Task): void {
  if (caller.role === 'owner' || isCreator(caller, task)) return;
  throw new BridgeError('forbidden', 'A worker can do that only for a task that it delegated.');
}

export function requireWorker(caller: Caller): WorkerCaller {
  if (caller.role !== 'worker') throw new BridgeError('forbidden', "This call needs a worker's own token.");
  return caller;
}
