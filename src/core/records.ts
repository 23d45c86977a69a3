// Everything in this file is the store's format. A change that older records do not fit needs a migration.
import type { AgentName, HostName } from './config.ts';
import type { Problem } from './errors.ts';

export const STORE_FORMAT = 1;

/** The runner's name where the store is its own. */
export const LOCAL = 'local';

export type Phase =
  'queued' | 'starting' | 'delivering' | 'running' | 'validating' | 'revising' | 'done' | 'failed' | 'cancelled';

export interface TaskError {
  code: string;
  message: string;
  last_message?: string;
}

export interface Ending {
  phase: 'done' | 'failed' | 'cancelled';
  error?: TaskError;
}

export interface Question {
  id: string;
  kind: 'question' | 'permission';
  text: string;
  /** The same for the same question asked again. */
  key: string;
  /** The task whose worker asks. */
  taskId: string;
}

export interface Answer {
  text?: string;
  allow?: boolean;
}

/** Something to tell a worker of: by the id of its child, its question, or its own task. */
export interface News {
  kind: 'child' | 'answer' | 'revision';
  id: string;
}

export interface FileReference {
  path: string;
  lines?: string;
  note?: string;
}

export interface Changes {
  branch: string;
  commit: string;
  files: { path: string; added: number; removed: number; binary?: true }[];
  /** How many more files changed than are listed. */
  more_files?: number;
}

export interface Verification {
  passed: boolean;
  command: string[];
  /** In words, such as "exited with 1". */
  ended: string;
  exit_code?: number;
  revisions: number;
  output: string;
}

/** What an agent says that a task has cost so far. A turn is one call of the model. */
export interface Spent {
  turns?: number;
  input_tokens?: number;
  output_tokens?: number;
}

export interface Provider {
  gateway?: string;
  model?: string;
}

/** By account, which is the JSON of a tier, a gateway and a model. */
export type Totals = Record<string, Spent & { tasks?: number; ms?: number }>;

export interface Note {
  kind: 'phase' | 'text' | 'tool' | 'edit';
  text: string;
  detail?: string;
  /** It is more of the text before it. */
  continues?: boolean;
}

export type Entry = Note & { at: number };

/** The end of a task's activity log. Each full page before `recent` has a record of its own. */
export interface Activity {
  count: number;
  recent: Entry[];
  /** The task as it was when it expired. */
  task?: Task;
}

/** A link to the web page, which is good once, or the session that it opened. */
export interface Pass {
  kind: 'link' | 'page';
  expiresAt: number;
}

/** Texts can be megabytes long, so each has a record of its own and this one stays cheap to rewrite. */
export interface Task {
  id: string;
  session: string;
  workerId: string;
  tier: string;
  /** The start of its text. */
  title?: string;
  provider?: Provider;
  spent?: Spent;
  phase: Phase;
  timeoutMs: number;
  nudges: number;
  /** The last thing that the worker said in place of a reply. */
  lastMessage?: string;
  /** Its maker is not waiting for it, so its end is broadcast. */
  async?: true;
  requestHash?: string;
  /** The task, and the worker, that delegated it. */
  parent?: string;
  makerId?: string;
  children?: { id: string; tier: string; ended?: true }[];
  /** Those that are open: its own, and its descendants' permissions. */
  questions?: Question[];
  answered?: { id: string; key: string; collected?: true }[];
  pausedAt?: number;
  pausedMs?: number;
  /** What its worker has yet to be told, and what it was told last. */
  news?: News[];
  told?: News[];
  /** In model calls. */
  turns?: number;
  maxTurns?: number;
  /** How it will end if its reply passes the review that is under way. */
  review?: Ending;
  revisions?: number;
  verification?: Verification;
  changes?: Changes;
  /** It has ended, and its worktree is still to be committed. */
  unsaved?: true;
  warning?: string;
  error?: TaskError;
  hasReply?: true;
  hasLateReply?: true;
  createdAt: number;
  deliveredAt?: number;
  finishedAt?: number;
  readAt?: number;
  expiresAt?: number;
}

export interface Reply {
  result: string;
  status: 'done' | 'failed';
  data?: Record<string, unknown>;
}

/** A process, told apart from a later one with the same pid. */
export interface ProcessId {
  pid: number;
  started: string;
}

/** Where a host put a run. */
export interface Place {
  process?: ProcessId;
  paneId?: string;
  tabId?: string;
  /** Tells a herdr pane from a later one with the same id. */
  terminalId?: string;
}

/** One life of a worker's program. It is committed before the host hears of it, and `place` follows. */
export interface Run {
  id: string;
  tokenHash: string;
  startedAt: number;
  /** The address that the program calls back. */
  url?: string;
  provider?: Provider;
  place?: Place;
  ready?: true;
  /** Set for a program with no signal for the end of its turn. */
  idleOnReply?: true;
  /** A prompt that was sent, whose turn has not been seen to open. */
  prompt?: { generation: number; sentAt: number; isNews?: boolean };
  /** `ours` is false for a turn that a person or the agent itself began. */
  turn?: { id?: string; ours: boolean; since: number };
  interruptedAt?: number;
  /** When the task of the open turn got its reply. */
  repliedAt?: number;
  /** Why it cannot be given a prompt now, though it is between turns. */
  obstacle?: string;
  /** Attached workers only. `calls` has when each open one ends at the latest. */
  lease?: { ms: number; until?: number; calls?: Record<string, number> };
}

/** It is committed before git hears of it, and `ready` follows. */
export interface Worktree {
  path: string;
  branch: string;
  /** The commit that it began at. */
  base: string;
  /** The folder that the worker would have had. */
  origin: string;
  warning?: string;
  /** `tree` is what the tier's `setup` left, which is no work of the worker's. */
  ready?: { tree: string };
  /** Its branch has been handed over as a result, so what is left in it goes to another. */
  reported?: true;
}

export interface Worker {
  id: string;
  name: string;
  seq: number;
  tier: string;
  host: HostName;
  agent?: AgentName;
  cwd: string;
  runner: string;
  createdAt: number;
  queue: string[];
  current?: string;
  /** Counts the prompts sent, over all runs. */
  generation: number;
  run?: Run;
  /** A run that has ended, whose processes and pane may still be there. */
  leftover?: Pick<Run, 'id' | 'place'>;
  /** The agent's own session id. It can be resumed once it holds a turn. */
  conversation?: { id: string; resumable: boolean };
  /** Counts the tasks and replies of this conversation. */
  messages?: number;
  /** Its first start has not succeeded yet, so no caller knows of it. */
  provisional?: true;
  /** Set for a delegation's worker, which lives for one task. `above` has the tiers in its chain. */
  job?: { depth: number; above: string[]; under?: string; inWorktree?: true };
  /** Its caller named its tier, so as `default` it does not follow `default_tier`. */
  tierChosen?: boolean;
  /** It is waiting for a place. */
  held?: true;
  worktree?: Worktree;
  /** The task whose changes are to be committed before anything else happens in the worktree. */
  unsaved?: string;
  /** To be started even with nothing queued. */
  wanted?: true;
  stopping?: true;
  /** Runs begun since a prompt was last sent. */
  starts: number;
  lost?: { at: number; problem: Problem };
}

export interface Roster {
  nonce: string;
  seq: number;
  names: string[];
  /** Those that count towards `worker.max`. */
  started: string[];
  /** Top-level delegations that are waiting for a place, in order. */
  waiting?: string[];
  /** Workers' children, in order. Only the first of each runs. */
  nested?: { name: string; under: string }[];
  /** The runner of each worker whose runner is not `LOCAL`. */
  runners?: [worker: string, runner: string][];
}

export interface HostHealth {
  available: boolean;
  version?: string;
  protocol?: number;
  reason?: string;
}

export interface RunnerLease {
  instance: string;
  machine: string;
  /** On a shared store: where `process` means something. */
  pidSpace?: string;
  process: ProcessId;
  expiresAt: number;
  hosts: Partial<Record<HostName, HostHealth>>;
  /** Those in its own config. */
  tiers?: string[];
  /** Tells a process from what it was before it reloaded itself under the same pid. */
  life?: string;
  /** It stopped in good order, at `expiresAt`. */
  released?: true;
}

export type Instruction =
  | { kind: 'spawn'; tier: string; name?: string; cwd?: string; tokenHash?: string }
  | { kind: 'ensure'; tier: string; name: string; cwd?: string; tierIsRequired?: boolean }
  | { kind: 'vet'; tier: string; cwd?: string; context: FileReference[]; isolates: boolean }
  | { kind: 'stop'; name: string }
  | { kind: 'clear'; name: string }
  | { kind: 'focus'; name: string }
  | { kind: 'survey' };

/** A handler's request to one instance of a runner, and then that runner's answer. */
export interface Order {
  instruction: Instruction;
  instance: string;
  expiresAt: number;
  answer?: { value?: unknown; problem?: Problem };
}

/** A key that knows the type of its record. */
export type Key<T> = string & { readonly record?: T };

// unstorage rewrites `/`, `\`, `:`, `?` and `$` in keys, so a caller's words cannot go in as they are.
const escaped = (part: string): string =>
  part.replace(/[^\w-]/g, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

const family =
  <T>(prefix: string) =>
  (id: string): Key<T> =>
    `${prefix}:${escaped(id)}`;

const ofFolder =
  (index: string) =>
  (id: string): string =>
    id === LOCAL ? index : family(index)(id);

export const KEYS = {
  format: 'format' as Key<{ version: number }>,
  roster: 'roster' as Key<Roster>,
  runners: 'runners' as Key<{ names: string[] }>,
  /** The folders that get sentinels, and when each one's keeper was last heard of. */
  sentinelFolders: 'sentinel-folders' as Key<{ folders: { id: string; seenAt: number }[] }>,
  /** The workers that were taken from a dead runner, for it to clear up after if it comes back. */
  remains: family<{ workers: Worker[] }>('remains'),
  task: family<Task>('task'),
  message: family<{ text: string }>('message'),
  reply: family<Reply>('reply'),
  lateReply: family<Reply>('late'),
  answer: family<Answer>('answer'),
  activity: family<Activity>('activity'),
  activityPage: family<{ entries: Entry[] }>('activity-page'),
  totals: family<Totals>('totals'),
  pass: family<Pass>('pass'),
  request: family<{ taskId: string; fingerprint: string }>('request'),
  worker: family<Worker>('worker'),
  token: family<{ worker: string }>('token'),
  order: family<Order>('order'),
  lease: family<RunnerLease>('lease'),
  fence: family<{ instance: string }>('fence'),
};

export const INDEXES = {
  /** Tasks that are unfinished or unread, by the time they were made. */
  outstanding: 'outstanding',
  /** Finished tasks, by the time they expire. */
  expiry: 'expiry',
  /** For a folder: ids of tasks to write a sentinel for, and names of files to delete. Then the ids that failed. */
  sentinelsDue: ofFolder('sentinels-due'),
  sentinelsFailed: ofFolder('sentinels-failed'),
  /** Tasks that have an activity log, newest first, and the logs of expired tasks, by the time they go too. */
  recent: 'recent',
  activityExpiry: 'activity-expiry',
  passExpiry: 'pass-expiry',
  orders: family<never>('orders'),
};

export const timedEntry = (time: number, id: string): string => `${String(time).padStart(15, '0')} ${id}`;

export const readTimedEntry = (entry: string): { time: number; id: string } => ({
  time: Number(entry.slice(0, 15)),
  id: entry.slice(16),
});
