// Tasks that were delegated `after` others.

import type { FinalState, Task } from '../model/records/task.ts';
import { failure, isQueued } from '../model/task.ts';
import { type WorkerWithTask, withWorker } from '../model/worker.ts';
import { sentences } from '../util/text.ts';
import { delegationOf, hasPendingChanges } from './delegations.ts';
import { KEYS } from './keys.ts';
import type { TaskWriter } from './task-writer.ts';
import type { Tx } from './transaction.ts';

const dependencyFailure = ({ id, phase, error }: Task): FinalState =>
  failure(
    'dependency_failed',
    `It was to run after task ${id}, which ${error ? `failed with ${error.code}` : `was ${phase}`}.`,
  );

function stopWaiting(pair: WorkerWithTask, ended: Task): WorkerWithTask {
  const { job } = pair.worker;
  if (ended.phase !== 'done') return { ...pair, endQueue: dependencyFailure(ended) };
  return withWorker(pair, { job: job && { ...job, after: job.after?.filter((id) => id !== ended.id) } });
}

/** Tells the tasks that wait for a settled one how it has ended. */
export async function releaseDependents(tx: Tx, writer: TaskWriter, ended: Task, dependents: string[]): Promise<void> {
  const { apply, changes } = (await delegationOf(tx, ended)) ?? {};
  const isMissing = ended.phase === 'done' && apply && hasPendingChanges({ changes });
  for (const id of dependents) {
    const waiting = await tx.get(KEYS.task(id));
    if (!isQueued(waiting)) continue;
    if (isMissing && waiting.continues?.taskId !== ended.id) {
      const notice = sentences(waiting.notice, `The changes of task ${ended.id} had not been applied when it ended.`);
      await writer.amendTask(tx, id, (task) => ({ ...task, notice }));
    }
    await writer.applyTransition(tx, waiting.session, (pair) => stopWaiting(pair, ended));
  }
}
