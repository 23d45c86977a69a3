import * as v from 'valibot';
import type { Task } from '../model/records/task.ts';
import { isExpired } from '../model/task.ts';
import { findSession, unstartedSession } from '../services/sessions.ts';
import { INDEXES, KEYS, readTimedEntry } from '../state/keys.ts';
import { readerOf } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import type { Page } from '../views/paging.ts';
import type { SessionView, TaskList, TaskView } from '../views/schemas.ts';
import { sessionView } from '../views/session.ts';
import { titledSummary } from '../views/task.ts';
import { collect, showTask } from './collect.ts';
import { id, waitSeconds } from './fields.ts';
import { ANYONE, blocking, type Call, operation } from './operation.ts';

const LIST_LIMIT = 1000;
const SUMMARY_BYTES = 300;

const page = {
  offset: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0), v.description('A next_offset.'))),
  limit: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1), v.description('Characters, or tasks of a list.'))),
};

export const readTask = operation(
  ANYONE,
  { task_id: id, wait_s: waitSeconds(0), ...page },
  (call, { task_id, wait_s, ...part }) => blocking(call, wait_s, () => collect(call, task_id, wait_s, part)),
);

export const readSession = operation(ANYONE, { session: id }, (call, { session }) => sessionStatus(call, session));

export const listTasks = operation(ANYONE, page, (call, part) =>
  call.caller.role === 'owner'
    ? outstanding(call, part.offset, part.limit)
    : ownTask(call, call.caller.worker.current, part),
);

/** The three above as one, since each tool costs the lead's context. */
export const status = operation(
  ANYONE,
  { task_id: v.optional(id), session: v.optional(id), wait_s: waitSeconds(0), ...page },
  async (call, { task_id, session, wait_s, ...part }): Promise<TaskView | SessionView | TaskList> => {
    if (task_id && session) throw new BridgeError('invalid_request', 'Give `task_id` or `session`, not both.');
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
