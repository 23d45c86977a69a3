import * as v from 'valibot';
import { isSettled } from '../model/task.ts';
import { requireOwn, requireWorker } from '../policy/access.ts';
import { entriesFrom } from '../state/activity.ts';
import { taskOrArchived } from '../state/history.ts';
import { INDEXES, KEYS, readTimedEntry } from '../state/keys.ts';
import { requireTask } from '../state/registry.ts';
import { saveReport } from '../state/reports.ts';
import { readerOf, transact } from '../state/transaction.ts';
import { waitFor } from '../state/waits.ts';
import { allWorkers } from '../state/worker-index.ts';
import { BridgeError } from '../util/errors.ts';
import { inOrder } from '../views/activity.ts';
import type { ActivityView } from '../views/schemas.ts';
import { iso, titledSummary } from '../views/task.ts';
import { id, waitSeconds } from './fields.ts';
import { blocking, OWNER, operation } from './operation.ts';

const whole = v.pipe(v.number(), v.safeInteger(), v.minValue(0));

export const activity = operation(
  OWNER,
  { task_id: id, after: v.optional(whole, 0), wait_s: waitSeconds(0) },
  (call, { task_id, after, wait_s }) =>
    blocking(call, wait_s, async (): Promise<ActivityView> => {
      const reader = readerOf(call.core);
      const { task, log } = await waitFor(call.core, {
        keys: [KEYS.activity(task_id), KEYS.task(task_id)],
        ms: wait_s * 1000,
        signal: call.signal,
        async read() {
          const task = await taskOrArchived(reader, task_id);
          if (!task)
            throw new BridgeError('unknown_task', `There is no activity of a task ${JSON.stringify(task_id)}.`);
          return { task, log: (await reader.get(KEYS.activity(task_id))) ?? { count: 0, recent: [] } };
        },
        until: ({ task, log }) => log.count > after || isSettled(task),
      });
      const { first, entries } = await entriesFrom(reader, task_id, log, after);
      return {
        task: titledSummary(task),
        entries: inOrder(entries.map((entry) => ({ ...entry, at: iso(entry.at) }))),
        dropped: first > after ? first - after : undefined,
        next: log.count,
      };
    }),
);

/** The newest tasks, read or not, plus every worker's current task. */
export const recentTasks = operation(
  OWNER,
  { limit: v.optional(v.pipe(whole, v.maxValue(1000)), 100) },
  async ({ core }, { limit }) => {
    const reader = readerOf(core);
    const newest = (await core.store.list(INDEXES.history(), limit)).map((entry) => readTimedEntry(entry).id);
    const currentIds = (await allWorkers(reader)).flatMap(({ current }) => current ?? []);
    const tasks = await Promise.all([...new Set([...newest, ...currentIds])].map((one) => taskOrArchived(reader, one)));
    return { tasks: tasks.filter((task) => task !== undefined).map(titledSummary) };
  },
);

/** For a worker whose agent tells bridged nothing by itself. */
export const reportActivity = operation(
  ['worker'],
  {
    task_id: id,
    entries: v.optional(
      v.pipe(
        v.array(
          v.strictObject({
            kind: v.picklist(['text', 'tool', 'edit']),
            text: v.string(),
            detail: v.optional(v.string()),
          }),
        ),
        v.maxLength(100),
      ),
    ),
    usage: v.optional(
      v.strictObject({ turns: v.optional(whole), input_tokens: v.optional(whole), output_tokens: v.optional(whole) }),
    ),
  },
  async ({ core, caller }, { task_id, entries, usage }) => {
    const { worker, token } = requireWorker(caller);
    await transact(core, KEYS.worker(worker.name), async (tx) => {
      requireOwn(caller, await requireTask(tx, task_id, tx.now));
      await saveReport(tx, worker, { taskId: task_id, notes: entries, spent: usage }, token);
    });
  },
);
