import { renewLease } from '../model/attached-lease.ts';
import type { Task } from '../model/records/task.ts';
import { isQueued } from '../model/task.ts';
import { confirmDelivery, deliver } from '../model/turns.ts';
import { markUpdatesRead } from '../model/updates.ts';
import { currentTask, isAttached, isInTurn, withRun } from '../model/worker.ts';
import { requireWorker, type WorkerCaller } from '../policy/access.ts';
import { describeUpdates } from '../services/worker-updates.ts';
import { KEYS } from '../state/keys.ts';
import { changeRun } from '../state/registry.ts';
import { readerOf } from '../state/transaction.ts';
import { waitFor } from '../state/waits.ts';
import { BridgeError } from '../util/errors.ts';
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
  return (
    message && {
      task_id: task.id,
      message: message.text,
      news: await describeUpdates(readerOf(core), task),
      requires_citations: task.rules?.requires_citations || undefined,
    }
  );
});

async function pull({ core, signal }: Call, { worker, runId }: WorkerCaller): Promise<Task | undefined> {
  if (signal?.aborted) return undefined;
  const pulled = await changeRun(core, worker.name, runId, async (pair, ctx, tx) => {
    const { run, queue } = pair.worker;
    const current = currentTask(pair);
    if (!run || current) return markUpdatesRead(pair);
    // A worker that asks for work is no longer busy with any task that has ended.
    const idle = isInTurn(run) || run.obstacle ? withRun(pair, { turn: undefined, obstacle: undefined }) : pair;
    const next = queue[0] ? await tx.get(KEYS.task(queue[0])) : undefined;
    return isQueued(next) ? markUpdatesRead(renewLease(confirmDelivery(deliver(idle, next, ctx), ctx), ctx)) : idle;
  });
  if (pulled?.worker.run?.id !== runId) throw new BridgeError('unauthorized', 'This worker has been stopped.');
  const task = currentTask(pulled);
  // The worker has replied, and gets the task again only if it must revise the reply.
  return task?.review ? undefined : task;
}
