// Every record and index in the store. The stored names never change, even where the code's name for one differs.

import type { Activity, Entry } from '../model/records/activity.ts';
import type { TaskBranches } from '../model/records/branches.ts';
import type { Delegation } from '../model/records/delegation.ts';
import { LOCAL, type RunnerLease, type RunnerRequest } from '../model/records/runner.ts';
import type { Answer, Charged, Message, Reply, Task, Verification } from '../model/records/task.ts';
import type { Worker, WorkerIndex } from '../model/records/worker.ts';
import type { Amounts } from '../policy/amounts.ts';

export const STORE_FORMAT = 2;

export interface Format {
  version: number;
  /** Set until the migration is complete: the step to go on with, and the last entry that it has converted. */
  migrating?: { step: string; after?: string };
}

/** A key that knows the type of its record. */
export type Key<T> = string & { readonly record?: T };

// unstorage rewrites `/`, `\`, `:`, `?` and `$` in keys, so a caller's words cannot go in as they are.
const escaped = (part: string): string =>
  part.replace(/[^\w-]/g, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

const prefixed =
  <T>(prefix: string) =>
  (id: string): Key<T> =>
    `${prefix}:${escaped(id)}`;

const ofFolder =
  (index: string) =>
  (id: string): string =>
    id === LOCAL ? index : prefixed(index)(id);

export const KEYS = {
  format: 'format' as Key<Format>,
  workerIndex: 'roster' as Key<WorkerIndex>,
  runners: 'runners' as Key<{ names: string[] }>,
  /** The folders that get sentinels, and when each one's writer last checked in. */
  sentinelFolders: 'sentinel-folders' as Key<{ folders: { id: string; seenAt: number }[] }>,
  /** The workers that were taken from a dead runner, for it to clean up after if it comes back. */
  orphans: prefixed<{ workers: Omit<Worker, 'rules'>[] }>('remains'),
  task: prefixed<Task>('task'),
  delegation: prefixed<Delegation>('delegation'),
  pastBranches: prefixed<TaskBranches>('past-branches'),
  message: prefixed<Message>('message'),
  /** A message that was added to a task. They are numbered from 1. */
  steering: (taskId: string, number: number | string) =>
    prefixed<{ text: string; idempotencyHash?: string }>('steering')(`${taskId}-${number}`),
  reply: prefixed<Reply>('reply'),
  lateReply: prefixed<Reply>('late'),
  answer: prefixed<Answer>('answer'),
  earlierChecks: prefixed<{ checks: { workerId: string; check: Verification }[] }>('earlier-checks'),
  activity: prefixed<Activity>('activity'),
  activityPage: prefixed<{ entries: Entry[] }>('activity-page'),
  totals: prefixed<Totals>('totals'),
  day: prefixed<Day>('day'),
  pastDays: prefixed<{ days: Day[] }>('past-days'),
  uiToken: prefixed<UiToken>('pass'),
  idempotency: prefixed<{ taskId: string; fingerprint: string }>('request'),
  worker: prefixed<Worker>('worker'),
  token: prefixed<{ worker: string }>('token'),
  runnerRequest: prefixed<RunnerRequest>('order'),
  lease: prefixed<RunnerLease>('lease'),
  fence: prefixed<{ instance: string }>('fence'),
};

export const INDEXES = {
  /** Tasks that are unfinished or unread, by the time they were made. */
  outstanding: 'outstanding',
  /** Finished tasks, by the time they expire. */
  expiry: 'expiry',
  /** For a folder: ids of tasks to write a sentinel for, and names of files to delete. Then the ids that failed. */
  sentinelsDue: ofFolder('sentinels-due'),
  sentinelsFailed: ofFolder('sentinels-failed'),
  /** Tasks, newest first: all of them, or those of a tier, of a final status, or of both. */
  history: (tier = '', status = ''): string => (tier || status ? `history:${escaped(tier)}:${status}` : 'recent'),
  /** The tasks in the history whose changes are pending, newest first. */
  pendingChanges: 'pending-changes',
  /** For a runner: the tasks whose changes it has begun to write to a folder. */
  writing: prefixed<never>('writing'),
  /** Expired tasks, by the time that their history is deleted. */
  activityExpiry: 'activity-expiry',
  /** For a runner: the tasks that have left the history, whose stored conversations it has yet to delete. */
  expiredConversations: prefixed<never>('expired-conversations'),
  /** For a runner: the delegations that have left the history, until `gc` finds that their branches have gone. */
  pastBranches: prefixed<never>('past-delegations'),
  uiTokenExpiry: 'pass-expiry',
  runnerRequests: prefixed<never>('orders'),
};

export const timedEntry = (time: number, id: string): string => `${String(time).padStart(15, '0')} ${id}`;

export const readTimedEntry = (entry: string): { time: number; id: string } => ({
  time: Number(entry.slice(0, 15)),
  id: entry.slice(16),
});

/** By account, which is the JSON of a tier, a gateway and a model. */
export type Totals = Record<string, Amounts>;

/** What a tier has spent on a UTC day, such as 2030-01-31. `KEYS.day` holds the latest with a call. */
export type Day = Charged & { day: string };

/** A link to the web page, which is good once, or the session that it opened. */
export interface UiToken {
  kind: 'link' | 'page';
  expiresAt: number;
}
