import * as v from 'valibot';
import type { Task } from '../model/records/task.ts';
import { isExpired } from '../model/task.ts';
import { findSession, unstartedSession } from '../services/sessions.ts';
import { INDEXES, KEYS, readTimedEntry } from '../state/keys.ts';
import { readerOf } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import type { Page } from '../views/paging.ts';
import type { DiffView, SessionView, TaskList, TaskView } from '../views/schemas.ts';
import { sessionView } from '../views/session.ts';
import { titledSummary } from '../views/task.ts';
import { readDiff } from './changes.ts';
import { collect, showTask } from './collect.ts';
import { id, pageFields, waitSeconds } from './fields.ts';
import { ANYONE, blocking, type Call, operation } from './operation.ts';

const LIST_LIMIT = 1000;
const SUMMARY_BYTES = 300;

export const readTask = operation(
  ANYONE,
  { task_id: id, wait_s: waitSeconds(0), ...pageFields },
  (call, { task_id, wait_s, ...part }) => blocking(call, wait_s, () => collect(call, task_id, wait_s, part)),
);

export const readSession = operation(ANYONE, { session: id }, (call, { session }) => sessionStatus(call, session));

export const listTasks = operation(ANYONE, pageFields, (call, part) =>
  call.caller.role === 'owner'
    ? outstanding(call, part.offset, part.limit)
    : ownTask(call, call.caller.worker.current, part),
);

/** The three above and `readDiff` as one, since each tool costs the lead's context. */
export const status = operation(
  ANYONE,
  {
    task_id: v.optional(id),
    session: v.optional(id),
    diff: v.optional(v.pipe(v.boolean(), v.description("Read the task's diff."))),
    wait_s: waitSeconds(0),
    ...pageFields,
  },
  async (call, { task_id, session, diff, wait_s, ...part }): Promise<TaskView | SessionView | TaskList | DiffView> => {
    if (task_id && session) throw new BridgeError('invalid_request', 'Give `task_id` or `session`, not both.');
    if (diff) return readDiff.call(call, { task_id, ...part });
    if (task_id) return readTask.call(call, { task_id, wait_s, ...part });
    return session ? readSession.call(call, { session }) : listTasks.call(call, part);
  },
);

async function sessionStatus({ core, caller }: Call, session: string): Promise<SessionView> {
  const worker = await findSession(readerOf(core), session);
  const view = worker ? sessionView(worker) : unstartedSession(core.config, session);
  if (caller.role === 'worker' && caller.worker.id !== worker?.id) {
    throw new BridgeError('forbidden', 'A worker sees only its own session.');
  }
  return view;
}

async function ownTask(call: Call, current: string | undefined, page: Page): Promise<TaskList> {
  const task = current ? await readerOf(call.core).get(KEYS.task(current)) : undefined;
  return { tasks: task ? [await showTask(call, task, page)] : [] };
}

async function outstanding({ core, pageBytes }: Call, offset = 0, limit?: number): Promise<TaskList> {
  const reader = readerOf(core);
  const end = offset + Math.min(limit ?? (pageBytes ? Math.floor(pageBytes / SUMMARY_BYTES) : LIST_LIMIT), LIST_LIMIT);
  await Promise.all(core.readMarks);
  const entries = await core.store.list(INDEXES.outstanding, Math.min(end + 1, Number.MAX_SAFE_INTEGER));
  const found = await Promise.all(
    entries.slice(offset, end).map((entry) => reader.get(KEYS.task(readTimedEntry(entry).id))),
  );
  const tasks = found.filter((task): task is Task => task !== undefined && !isExpired(task, core.clock.now()));
  const listed = tasks.map((task) => ({ ...titledSummary(task), usage: undefined }));
  return { tasks: listed, next_offset: entries.length > end ? end : undefined };
}
