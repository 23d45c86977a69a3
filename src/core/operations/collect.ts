import { type Caller, isMaker, isOwn, requireReach } from '../auth.ts';
import { isShared } from '../config.ts';
import { outputTopic } from '../events.ts';
import { canonicalJson } from '../json.ts';
import { newsOf } from '../news.ts';
import { type Page, paged } from '../paging.ts';
import { seenBy } from '../questions.ts';
import { KEYS, type Task } from '../records.ts';
import { amendTask, changeRun, momentOf, requireTask, saveTask } from '../registry.ts';
import type { TaskView } from '../shapes.ts';
import { dropNews, isFinal, isOutstanding, isSettled, markRead, markTold } from '../task.ts';
import { readerOf, transact } from '../transaction.ts';
import { confirmDelivery } from '../turns.ts';
import { taskView } from '../views.ts';
import { waitFor } from '../waits.ts';
import type { Call } from './operation.ts';

const needsCaller = (caller: Caller, task: Task): boolean =>
  isOwn(caller, task) ? task.news !== undefined : Boolean(seenBy(caller.role, task).questions?.length);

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

/** The view that this caller gets of a task, after noting what it means that they have seen it. */
export async function present(call: Call, task: Task, page: Page = {}): Promise<TaskView> {
  const { core, caller, pageBytes } = call;
  const reader = readerOf(core);
  const own = isOwn(caller, task);
  const view = taskView(seenBy(caller.role, task), {
    message: own ? (await reader.get(KEYS.message(task.id)))?.text : undefined,
    news: own ? await newsOf(reader, task) : undefined,
    reply: task.hasReply && (await reader.get(KEYS.reply(task.id))),
    lateReply: task.hasLateReply && (await reader.get(KEYS.lateReply(task.id))),
  });
  const shown = paged(view, { bytes: pageBytes, ...page });
  // The scrap of a result that fits beside many others is not the result, so it does not start the expiry.
  const isScrap = shown.next_offset !== undefined && page.bytes !== undefined && page.bytes !== pageBytes;
  if (isMaker(caller, task) && !isScrap && !call.glances) await noteRead(call, task);
  if (own && caller.role === 'worker' && (task.phase === 'delivering' || task.news)) {
    await changeRun(core, task.session, caller.runId, (desk, at) => {
      if (desk.task?.id !== task.id) return desk;
      const hasSeenAll = canonicalJson(desk.task.news) === canonicalJson(task.news);
      return confirmDelivery(hasSeenAll ? { ...desk, task: markTold(desk.task) } : desk, at);
    });
  }
  return shown;
}

async function noteRead({ core, signal }: Call, seen: Task): Promise<void> {
  const isNews = seen.parent !== undefined && seen.questions?.some(({ kind }) => kind === 'question');
  if (signal?.aborted || !(isNews || (isSettled(seen) && isOutstanding(seen)))) return;
  const marking = transact(core, KEYS.task(seen.id), async (tx) => {
    const task = await tx.get(KEYS.task(seen.id));
    if (!task || task.hasLateReply !== seen.hasLateReply || isFinal(task) !== isFinal(seen)) return;
    saveTask(tx, task, markRead(task, momentOf(tx)));
    // A parent that has seen this for itself need not be woken for it.
    if (task.parent) await amendTask(tx, task.parent, (parent) => dropNews(parent, { kind: 'child', id: task.id }));
    // A store that cannot be written must not keep a result from its caller.
  }).catch((error) => core.log.warn({ task_id: seen.id, err: error }, 'could not mark a task as read'));
  // A lost mark only keeps the result longer, so the answer goes first, unless a parent or another process could see the gap.
  if (seen.parent !== undefined || isShared(core.config)) return marking;
  core.readMarks.add(marking);
  void marking.then(() => core.readMarks.delete(marking));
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
