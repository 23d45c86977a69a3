import * as v from 'valibot';
import { PHASES, STATUSES } from '../model/phases.ts';
import type { Task } from '../model/records/task.ts';
import type { Core } from '../ports/core.ts';
import { listIndex } from '../ports/store.ts';
import { listedTask } from '../services/task-views.ts';
import { changesOf, hasPendingChanges } from '../state/delegations.ts';
import { historyEntry, taskOrArchived } from '../state/history.ts';
import { INDEXES, KEYS, readTimedEntry } from '../state/keys.ts';
import type { Reader } from '../state/transaction.ts';
import { readerOf } from '../state/transaction.ts';
import { allWorkers } from '../state/worker-index.ts';
import { pause } from '../util/pause.ts';
import type { TaskView } from '../views/schemas.ts';
import { id } from './fields.ts';
import { OWNER, operation } from './operation.ts';

const SCANNED_AT_ONCE = 200;

interface Filter {
  status?: TaskView['status'];
  tier?: string;
  changes?: 'pending';
}

/** Returns a function that lists the entries after a cursor, from the narrowest index that the filter has. */
async function listerFor(
  core: Core,
  { status, tier, changes }: Filter,
): Promise<(after: string | undefined, limit: number) => Promise<string[]>> {
  if (changes) return (after, limit) => listIndex(core.store, INDEXES.pendingChanges, after, limit);
  if (status !== 'queued' && status !== 'running')
    return (after, limit) => listIndex(core.store, INDEXES.history(tier, status), after, limit);
  const reader = readerOf(core);
  const workers = (await allWorkers(reader)).filter((worker) => (tier ?? worker.tier) === worker.tier);
  const ids = workers.flatMap(({ queue, current }) => (status === 'queued' ? queue : (current ?? [])));
  const tasks = await Promise.all(ids.map((one) => reader.get(KEYS.task(one))));
  const entries = tasks.flatMap((task) => (task ? historyEntry(task) : [])).sort();
  return async (after = '', limit) => entries.filter((entry) => entry > after).slice(0, limit);
}

async function fits(reader: Reader, task: Task, { status, tier, changes }: Filter): Promise<boolean> {
  if ((status && status !== PHASES[task.phase].status) || (tier && tier !== task.tier)) return false;
  return !changes || hasPendingChanges(await changesOf(reader, task));
}

/** Every word must be in the task's id, its text or its result. */
async function matches(reader: Reader, task: Task, words: string[]): Promise<boolean> {
  if (words.length === 0) return true;
  const [message, reply] = await Promise.all([reader.get(KEYS.message(task.id)), reader.get(KEYS.reply(task.id))]);
  const text = [task.id, message?.text ?? task.title, reply?.result].join('\n').toLowerCase();
  return words.every((word) => text.includes(word));
}

// A cursor is an index entry with no space in it, so that it needs no quoting.
const cursor = v.pipe(v.string(), v.regex(/^\d{15}_[\w-]{1,200}$/, "must be an earlier page's `next`"));

/** A form sends the fields that were left blank as empty strings. */
const unlessBlank = <Schema extends v.GenericSchema<string>>(schema: Schema) =>
  v.optional(v.union([v.literal(''), schema]));

export const listHistory = operation(
  OWNER,
  {
    query: v.optional(v.pipe(v.string(), v.maxLength(1000), v.description("Words in the task's id, text or result."))),
    status: unlessBlank(v.picklist(STATUSES)),
    tier: unlessBlank(id),
    changes: unlessBlank(v.literal('pending')),
    before: unlessBlank(cursor),
    limit: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(1000)), 50),
  },
  async (
    { core, signal },
    { query = '', status, tier, changes, before, limit },
  ): Promise<{ tasks: TaskView[]; next?: string }> => {
    const reader = readerOf(core);
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const filter = { status: status || undefined, tier: tier || undefined, changes: changes || undefined };
    const list = await listerFor(core, filter);
    // One more than the page holds shows whether there is a next page.
    const batch = words.length > 0 ? SCANNED_AT_ONCE : limit + 1;
    const found: Task[] = [];
    for (let after = before?.replace('_', ' ') || undefined; !signal?.aborted; ) {
      const entries = await list(after, batch);
      const tasks = await Promise.all(entries.map((entry) => taskOrArchived(reader, readTimedEntry(entry).id)));
      const wanted = await Promise.all(
        tasks.map(async (task) =>
          task && (await fits(reader, task, filter)) && (await matches(reader, task, words)) ? [task] : [],
        ),
      );
      found.push(...wanted.flat());
      if (found.length > limit || entries.length < batch) break;
      after = entries.at(-1);
      // The embedded store answers without yielding, so a long search would hold up every other call.
      await pause(core.clock, 0);
    }
    const last = found.length > limit ? found[limit - 1] : undefined;
    return {
      tasks: await Promise.all(found.slice(0, limit).map((task) => listedTask(reader, task))),
      next: last && historyEntry(last).replace(' ', '_'),
    };
  },
);
