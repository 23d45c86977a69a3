import { stateOf } from './desk.ts';
import { type Core, FEED } from './ports.ts';
import type { Task, Worker } from './records.ts';
import type { SessionView, TaskView } from './shapes.ts';
import { isFinal } from './task.ts';
import type { Tx } from './transaction.ts';
import { progressOf, sessionView, taskSummary } from './views.ts';
import { waitFor } from './waits.ts';

const BATCH = 200;

/** A change that was committed. It never carries a task's text or result. */
export type Change =
  { event: 'task'; data: TaskView; endsAsyncTask?: true } | { event: 'worker'; data: SessionView & { removed?: true } };

export const outputTopic = (taskId: string): string => `output ${taskId}`;

export function announceTask(tx: Tx, before: Task | undefined, after: Task): void {
  const gist = (task: Task): string => [progressOf(task).phase, task.questions?.[0]?.id, task.hasLateReply].join();
  if (before && gist(before) === gist(after)) return;
  const ends = isFinal(after) && before?.finishedAt === undefined;
  tx.announce({ event: 'task', data: taskSummary(after), endsAsyncTask: (ends && after.async) || undefined });
}

export function announceWorker(tx: Tx, before: Worker | undefined, after: Worker | undefined): void {
  if (after && (!before || stateOf(before) !== stateOf(after)))
    tx.announce({ event: 'worker', data: sessionView(after) });
  if (before && !after) tx.announce({ event: 'worker', data: { ...sessionView(before), removed: true } });
}

export interface Changes {
  changes: (Change & { id: string })[];
  cursor: string;
  /** What came after the given cursor is no longer kept, so `cursor` has skipped to the present. */
  missed: boolean;
}

/** The changes after a cursor, waiting up to `ms` for the first. */
export async function changesAfter(core: Core, after: string, ms: number, signal?: AbortSignal): Promise<Changes> {
  const { events, cursor, missed } = await waitFor(core, {
    keys: [FEED],
    ms,
    signal,
    read: () => core.store.feed(after, BATCH),
    until: (page) => page.cursor !== after,
  });
  return { cursor, missed, changes: events.map(({ id, data }) => ({ id, ...(JSON.parse(data) as Change) })) };
}

export const presentCursor = async (core: Core): Promise<string> => (await core.store.feed(undefined, 0)).cursor;
