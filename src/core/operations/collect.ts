import { isShared } from '../config/lookup.ts';
import { ownQuestions, questionsOf, seenBy } from '../model/questions.ts';
import type { Task } from '../model/records/task.ts';
import { isFinal, isOutstanding, isSettled, markRead } from '../model/task.ts';
import { confirmDelivery } from '../model/turns.ts';
import { dropUpdate, hasUpdates, markUpdatesRead, markUpdatesSent, unreadUpdates } from '../model/updates.ts';
import { currentTask, type WorkerWithTask } from '../model/worker.ts';
import { type Caller, isCreator, isOwn, requireReach } from '../policy/access.ts';
import { readMessage } from '../services/messages.ts';
import { describeUpdates } from '../services/worker-updates.ts';
import { changesOf } from '../state/delegations.ts';
import { outputTopic } from '../state/events.ts';
import { KEYS } from '../state/keys.ts';
import { amendTask, changeRun, requireTask, saveTask } from '../state/registry.ts';
import { readerOf, transact, transitionContext } from '../state/transaction.ts';
import { waitFor } from '../state/waits.ts';
import { canonicalJson } from '../util/json.ts';
import { type Page, paged } from '../views/paging.ts';
import type { TaskView } from '../views/schemas.ts';
import { taskView } from '../views/task.ts';
import type { Call } from './operation.ts';

const needsCaller = (caller: Caller, task: Task): boolean =>
  isOwn(caller, task) ? hasUpdates(task) : questionsOf(seenBy(caller.role, task)).length > 0;

export function awaitTasks(call: Call, ids: string[], mode: 'any' | 'all', seconds: number): Promise<Task[]> {
  const { core, caller, signal } = call;
  const reader = readerOf(core);
  const ended = new Map<string, Task>();
  const read = async (id: string): Promise<Task> => {
    // A task that ended early in a long wait may expire before the others end.
    if (ended.has(id)) return (await reader.get(KEYS.task(id))) ?? (ended.get(id) as Task);
    const task = await requireTask(reader, id, core.clock.now());
    requireReach(caller, task);
    if (isSettled(task)) ended.set(id, task);
    return task;
  };
  return waitFor(core, {
    keys: ids.map(KEYS.task),
    ms: seconds * 1000,
    signal,
    read: () => Promise.all(ids.map(read)),
    until: (tasks) =>
      tasks.some((task) => needsCaller(caller, task)) ||
      (mode === 'any' ? tasks.some(isSettled) : tasks.every(isSettled)),
  });
}

/** Returns the caller's view of a task, and records that the caller has seen it. */
export async function showTask(call: Call, task: Task, page: Page = {}): Promise<TaskView> {
  const { core, caller, pageBytes } = call;
  const reader = readerOf(core);
  const own = isOwn(caller, task);
  const view = taskView(seenBy(caller.role, task), {
    message: own ? await readMessage(reader, task) : undefined,
    news: own ? await describeUpdates(reader, task) : undefined,
    ...(await changesOf(reader, task)),
    reply: task.work?.hasReply && (await reader.get(KEYS.reply(task.id))),
    lateReply: task.end?.hasLateReply && (await reader.get(KEYS.lateReply(task.id))),
  });
  const shown = paged(view, { bytes: pageBytes, ...page });
  // An excerpt that shares a page with other results does not count as read, so it does not start the expiry.
  const isExcerpt = shown.next_offset !== undefined && page.bytes !== undefined && page.bytes !== pageBytes;
  if (isCreator(caller, task) && !isExcerpt && !call.skipMarkRead) await noteRead(call, task);
  if (own && caller.role === 'worker' && (task.phase === 'delivering' || unreadUpdates(task).length > 0)) {
    const part = { from: page.offset ?? 0, length: shown.news?.length ?? 0, total: view.news?.length ?? 0 };
    await changeRun(core, task.session, caller.runId, (pair, ctx) =>
      pair.worker.current === task.id
        ? confirmDelivery(call.signal?.aborted ? pair : noteNewsShown(pair, task, part), ctx)
        : pair,
    );
  }
  return shown;
}

/** Updates are read once the worker has paged from their start to their end. `shown` is the task that the page came from. */
function noteNewsShown(
  pair: WorkerWithTask,
  shown: Task,
  { from, length, total }: { from: number; length: number; total: number },
): WorkerWithTask {
  const [task, updates] = [currentTask(pair), unreadUpdates(shown)];
  if (!task || length === 0 || (from > 0 && !shown.progress?.hasUnreadUpdates)) return pair;
  if (from + length === total) return markUpdatesRead(pair, updates);
  const isUnchanged = canonicalJson(unreadUpdates(task)) === canonicalJson(updates);
  return isUnchanged ? { ...pair, task: markUpdatesSent(task) } : pair;
}

async function noteRead({ core, signal }: Call, seen: Task): Promise<void> {
  const asksParent = seen.parent !== undefined && ownQuestions(seen, 'question').length > 0;
  // `bridged mcp` drops the answer of a daemon that is stopping, and asks the next one.
  const mayBeLost = signal?.aborted || core.waits.isClosed();
  if (mayBeLost || !(asksParent || (isSettled(seen) && isOutstanding(seen)))) return;
  const marking = transact(core, KEYS.task(seen.id), async (tx) => {
    const task = await tx.get(KEYS.task(seen.id));
    if (!task || task.end?.hasLateReply !== seen.end?.hasLateReply || isFinal(task) !== isFinal(seen)) return;
    saveTask(tx, task, markRead(task, transitionContext(tx)));
    // A parent that has read the result needs no update about it.
    if (task.parent)
      await amendTask(tx, task.parent.taskId, (parent) => dropUpdate(parent, { kind: 'child', id: task.id }));
    // A store that cannot be written must not keep a result from its caller.
  }).catch((error) => core.log.warn({ task_id: seen.id, err: error }, 'could not mark a task as read'));
  // A lost mark only delays expiry, so it is awaited only if a parent or another process could notice the gap.
  if (seen.parent !== undefined || isShared(core.config)) return marking;
  core.readMarks.add(marking);
  void marking.then(() => core.readMarks.delete(marking));
}

export async function collect(call: Call, id: string, seconds: number, page?: Page): Promise<TaskView> {
  const [task] = await awaitTasks(call, [id], 'all', seconds);
  return showTask(call, task as Task, page);
}

/** As `collect`, for the call that made the task. A task that outlasts that call is async from then on. */
export async function collectNewTask(call: Call, id: string, seconds: number): Promise<TaskView> {
  const { core, onOutput } = call;
  const stopListening = onOutput && core.store.listen(outputTopic(id), onOutput);
  const [seen] = (await awaitTasks(call, [id], 'all', seconds).finally(stopListening)) as [Task];
  if (isFinal(seen) || seen.request.async) return showTask(call, seen);
  const task = await transact(core, KEYS.worker(seen.session), async (tx) => {
    const task = (await tx.get(KEYS.task(id))) ?? seen;
    if (!isFinal(task)) saveTask(tx, task, { ...task, request: { ...task.request, async: true } });
    return task;
    // The task is on disk, so the caller must get its id even if the store has begun to fail.
  }).catch(() => seen);
  return showTask(call, task);
}
