import { requireReach } from '../auth.ts';
import { outputTopic } from '../events.ts';
import { type Page, paged } from '../paging.ts';
import { KEYS, type Task } from '../records.ts';
import { changeRun, momentOf, requireTask, saveTask } from '../registry.ts';
import { isFinal, isOutstanding, markRead } from '../task.ts';
import { readerOf, transact } from '../transaction.ts';
import { confirmDelivery } from '../turns.ts';
import { type TaskView, taskView } from '../views.ts';
import { waitFor } from '../waits.ts';
import type { Call } from './operation.ts';

export function awaitTasks(call: Call, ids: string[], mode: 'any' | 'all', seconds: number): Promise<Task[]> {
  const { core, caller, signal } = call;
  const reader = readerOf(core);
  const ended = new Map<string, Task>();
  const read = async (id: string): Promise<Task> => {
    // A task that ended early in a long wait may expire before the others end.
    if (ended.has(id)) return (await reader.get(KEYS.task(id))) ?? (ended.get(id) as Task);
    const task = await requireTask(reader, id, core.clock.now());
    requireReach(caller, task);
    if (isFinal(task)) ended.set(id, task);
    return task;
  };
  return waitFor(core, {
    keys: ids.map(KEYS.task),
    ms: seconds * 1000,
    signal,
    read: () => Promise.all(ids.map(read)),
    until: (tasks) => (mode === 'any' ? tasks.some(isFinal) : tasks.every(isFinal)),
  });
}

/** The view that this caller gets of a task, after noting what it means that they have seen it. */
export async function present(call: Call, task: Task, page: Page = {}): Promise<TaskView> {
  const { core, caller, pageBytes } = call;
  const reader = readerOf(core);
  const view = taskView(task, {
    message: caller.role === 'worker' ? (await reader.get(KEYS.message(task.id)))?.text : undefined,
    reply: task.hasReply && (await reader.get(KEYS.reply(task.id))),
    lateReply: task.hasLateReply && (await reader.get(KEYS.lateReply(task.id))),
  });
  const shown = paged(view, { bytes: pageBytes, ...page });
  // The scrap of a result that fits beside many others is not the result, so it does not start the expiry.
  const isScrap = shown.next_offset !== undefined && page.bytes !== undefined && page.bytes !== pageBytes;
  if (caller.role === 'owner' && !isScrap && !call.glances) await noteRead(call, task);
  if (caller.role === 'worker' && task.phase === 'delivering') {
    await changeRun(core, task.session, caller.runId, (desk, at) =>
      desk.worker.current === task.id ? confirmDelivery(desk, at) : desk,
    );
  }
  return shown;
}

async function noteRead({ core, signal }: Call, seen: Task): Promise<void> {
  if (!isFinal(seen) || !isOutstanding(seen) || signal?.aborted) return;
  await transact(core, KEYS.task(seen.id), async (tx) => {
    const task = await tx.get(KEYS.task(seen.id));
    if (task && task.hasLateReply === seen.hasLateReply) saveTask(tx, task, markRead(task, momentOf(tx)));
    // A store that cannot be written must not keep a result from its caller.
  }).catch((error) => core.log.warn({ task_id: seen.id, err: error }, 'could not mark a task as read'));
}

export async function collect(call: Call, id: string, seconds: number, page?: Page): Promise<TaskView> {
  const [task] = await awaitTasks(call, [id], 'all', seconds);
  return present(call, task as Task, page);
}

/** As `collect`, for the call that made the task. A task that outlasts that call is async from then on. */
export async function follow(call: Call, id: string, seconds: number): Promise<TaskView> {
  const { core, onOutput } = call;
  const stopListening = onOutput && core.store.listen(outputTopic(id), onOutput);
  const [seen] = (await awaitTasks(call, [id], 'all', seconds).finally(stopListening)) as [Task];
  if (isFinal(seen) || seen.async) return present(call, seen);
  const task = await transact(core, KEYS.worker(seen.session), async (tx) => {
    const task = (await tx.get(KEYS.task(id))) ?? seen;
    if (!isFinal(task)) saveTask(tx, task, { ...task, async: true });
    return task;
    // The task is on disk, so its caller must hear of it even from a store that has begun to fail.
  }).catch(() => seen);
  return present(call, task);
}
