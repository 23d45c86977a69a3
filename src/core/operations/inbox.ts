import { requireWorker, type WorkerCaller } from '../auth.ts';
import { currentTask, isAttached, isInTurn, withRun } from '../desk.ts';
import { BridgeError } from '../errors.ts';
import { renewLease } from '../leases.ts';
import { newsOf } from '../news.ts';
import { KEYS, type Task } from '../records.ts';
import { changeRun } from '../registry.ts';
import { markTold } from '../task.ts';
import { readerOf } from '../transaction.ts';
import { confirmDelivery, deliver } from '../turns.ts';
import { waitFor } from '../waits.ts';
import { DEFAULT_WAIT_S, waitSeconds } from './fields.ts';
import { blocking, type Call, operation } from './operation.ts';

export const inbox = operation(['worker'], { wait_s: waitSeconds(DEFAULT_WAIT_S) }, async (call, { wait_s }) => {
  const { core, signal } = call;
  const caller = requireWorker(call.caller);
  if (!isAttached(caller.worker)) {
    throw new BridgeError('forbidden', 'Only an attached worker has an inbox. The others are given their tasks.');
  }
  const task = await blocking(call, wait_s, () =>
    waitFor(core, {
      keys: [KEYS.worker(caller.worker.name)],
      ms: wait_s * 1000,
      signal,
      read: () => pull(call, caller),
      until: (task) => task !== undefined,
    }),
  );
  const message = task && (await readerOf(core).get(KEYS.message(task.id)));
  return message && { task_id: task.id, message: message.text, news: await newsOf(readerOf(core), task) };
});

async function pull({ core, signal }: Call, { worker, runId }: WorkerCaller): Promise<Task | undefined> {
  if (signal?.aborted) return undefined;
  const pulled = await changeRun(core, worker.name, runId, async (desk, at, tx) => {
    const { run, current, queue } = desk.worker;
    if (!run || current) return desk.task?.news ? { ...desk, task: markTold(desk.task) } : desk;
    // A worker that asks for work has let go of any task that ended under it.
    const idle = isInTurn(run) || run.obstacle ? withRun(desk, { turn: undefined, obstacle: undefined }) : desk;
    const next = queue[0] && (await tx.get(KEYS.task(queue[0])));
    return next ? renewLease(confirmDelivery(deliver(idle, next, at), at), at) : idle;
  });
  if (pulled?.worker.run?.id !== runId) throw new BridgeError('unauthorized', 'This worker has been stopped.');
  const task = currentTask(pulled);
  // It has replied, and hears of the task again only if there is something to revise.
  return task?.review ? undefined : task;
}
