import { shownPhaseOf } from '../model/phases.ts';
import { questionsOf } from '../model/questions.ts';
import type { Task } from '../model/records/task.ts';
import type { Worker } from '../model/records/worker.ts';
import { isFinal } from '../model/task.ts';
import { stateOf } from '../model/worker.ts';
import type { Core } from '../ports/core.ts';
import { FEED } from '../ports/store.ts';
import type { FeedEvent } from '../views/schemas.ts';
import { sessionView } from '../views/session.ts';
import { taskSummary } from '../views/task.ts';
import type { Tx } from './transaction.ts';
import { waitFor } from './waits.ts';

const BATCH = 200;

export const outputTopic = (taskId: string): string => `output ${taskId}`;

export function announceTask(tx: Tx, before: Task | undefined, after: Task): void {
  const summary = (task: Task): string =>
    [shownPhaseOf(task).phase, questionsOf(task)[0]?.id, task.end?.hasLateReply, task.progress?.delay?.reason].join();
  if (before && summary(before) === summary(after)) return;
  const ends = isFinal(after) && !isFinal(before);
  tx.announce({ event: 'task', data: taskSummary(after), endsAsyncTask: (ends && after.request.async) || undefined });
}

export function announceWorker(tx: Tx, before: Worker | undefined, after: Worker | undefined): void {
  if (after && (!before || stateOf(before) !== stateOf(after)))
    tx.announce({ event: 'worker', data: sessionView(after) });
  if (before && !after) tx.announce({ event: 'worker', data: { ...sessionView(before), removed: true } });
}

export interface FeedEvents {
  changes: (FeedEvent & { id: string })[];
  cursor: string;
  /** What came after the given cursor is no longer kept, so `cursor` has skipped to the present. */
  missed: boolean;
}

/** The changes after a cursor, waiting up to `ms` for the first. */
export async function changesAfter(core: Core, after: string, ms: number, signal?: AbortSignal): Promise<FeedEvents> {
  const { events, cursor, missed } = await waitFor(core, {
    keys: [FEED],
    ms,
    signal,
    read: () => core.store.feed(after, BATCH),
    until: (page) => page.cursor !== after,
  });
  return { cursor, missed, changes: events.map(({ id, data }) => ({ id, ...(JSON.parse(data) as FeedEvent) })) };
}

export const presentCursor = async (core: Core): Promise<string> => (await core.store.feed(undefined, 0)).cursor;
