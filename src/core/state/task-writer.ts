import type { Task } from '../model/records/task.ts';
import type { WorkerWithTask } from '../model/worker.ts';
import type { Tx } from './transaction.ts';

/** The registry's own functions. They are passed to the code that it calls, since an import would make a cycle. */
export interface TaskWriter {
  amendTask(tx: Tx, id: string, change: (task: Task) => Task): Promise<void>;
  cancelTask(tx: Tx, id: string): Promise<void>;
  applyTransition(tx: Tx, name: string, transition: (pair: WorkerWithTask) => WorkerWithTask): Promise<unknown>;
}
