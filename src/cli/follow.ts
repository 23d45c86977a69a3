// Waiting for tasks, and showing their progress.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../client.ts';
import { DEFAULT_WAIT_S } from '../core/operations/fields.ts';
import { BridgeError } from '../core/util/errors.ts';
import type { TaskView } from '../core/views/schemas.ts';
import { elapsed } from '../format.ts';
import { NoDaemon } from './connection.ts';
import { EXIT, liveLine, remark } from './output.ts';
import { shortId } from './task-ids.ts';

const RETRY_MS = 250;
/** Long enough for the daemon to be restarted. */
const RETRIES = 120;

export const hasEnded = ({ finished_at, saving }: TaskView): boolean => finished_at !== undefined && !saving;

export async function throughRestarts<T>(call: () => Promise<T>): Promise<T> {
  for (let left = RETRIES; ; left--) {
    try {
      return await call();
    } catch (error) {
      const isTransient =
        error instanceof NoDaemon || (error instanceof BridgeError && error.code.endsWith('_unavailable'));
      if (!isTransient || left === 0) throw error;
      await sleep(RETRY_MS);
    }
  }
}

function showProgress(client: Client, tasks: Map<string, TaskView>): () => void {
  const over = new AbortController();
  let [task] = [...tasks.values()] as [TaskView];
  let doing = '';
  const remove = liveLine(() =>
    tasks.size > 1
      ? `waiting for ${[...tasks.values()].filter((one) => !hasEnded(one)).length} of ${tasks.size} tasks`
      : `${shortId(task.task_id)} ${task.phase} ${elapsed(task, Date.now())}  ${task.delay?.message ?? doing}`,
  );
  const watch = async (): Promise<void> => {
    for (let after = 0; !hasEnded(task); ) {
      const page = await throughRestarts(async () =>
        over.signal.aborted
          ? undefined
          : client.activity({ task_id: task.task_id, after, wait_s: DEFAULT_WAIT_S }, over),
      );
      if (!page) return;
      const last = page.entries.findLast(({ kind }) => kind !== 'phase');
      if (last) doing = `${last.text} ${last.detail ?? ''}`;
      [task, after] = [page.task, page.next];
    }
  };
  if (remove && tasks.size === 1) watch().catch(() => {});
  return () => {
    over.abort();
    remove?.();
  };
}

/** Returns the tasks once any or all have ended, one has a question, or `seconds` have passed. */
export async function follow(
  client: Client,
  first: TaskView[],
  mode: 'any' | 'all',
  seconds = Infinity,
): Promise<TaskView[]> {
  const tasks = new Map(first.map((task) => [task.task_id, task]));
  const deadline = Date.now() + seconds * 1000;
  const stopShowing = showProgress(client, tasks);
  const leave = (): void => {
    stopShowing();
    remark(
      `It goes on. \`bridged wait ${[...tasks.keys()].map(shortId).join(' ')}\` collects it, and \`bridged cancel\` ends it.`,
    );
    process.exit(130);
  };
  process.once('SIGINT', leave);
  try {
    for (;;) {
      const all = [...tasks.values()];
      const task_ids = all.filter((task) => !hasEnded(task)).map(({ task_id }) => task_id);
      const wait_s = Math.min(DEFAULT_WAIT_S, (deadline - Date.now()) / 1000);
      const isOver = task_ids.length === 0 || (mode === 'any' && task_ids.length < all.length);
      if (isOver || wait_s <= 0 || all.some(({ question }) => question)) return all;
      for (const task of (await throughRestarts(() => client.wait({ task_ids, wait_s }))).tasks)
        tasks.set(task.task_id, task);
    }
  } finally {
    process.off('SIGINT', leave);
    stopShowing();
  }
}

const CODES = {
  needs_input: EXIT.needsInput,
  failed: EXIT.failed,
  cancelled: EXIT.cancelled,
  working: EXIT.running,
  queued: EXIT.running,
};

/** The exit code of the task that most needs attention. */
export const exitCodeOf = (tasks: TaskView[]): number =>
  Object.entries(CODES).find(([outcome]) => tasks.some((task) => task.outcome === outcome))?.[1] ?? EXIT.ok;
