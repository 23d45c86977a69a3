import type { Config } from './config.ts';
import type { Locks } from './locks.ts';
import type { Metrics } from './metrics.ts';
import type { Changes, Verification, Worktree } from './records.ts';
import type { Waits } from './waits.ts';

export type Unsubscribe = () => void;

export interface IndexChange {
  index: string;
  entry: string;
  present: boolean;
}

/** In both maps, `undefined` stands for a key that is absent. */
export interface Commit {
  expected: ReadonlyMap<string, string | undefined>;
  writes: ReadonlyMap<string, string | undefined>;
  indexes: readonly IndexChange[];
  /** Added to the feed, in this order, if the commit applies. */
  events?: readonly string[];
}

/** The name under which the feed is watched. */
export const FEED = 'feed';

export interface FeedPage {
  events: { id: string; data: string }[];
  /** Where to go on from. */
  cursor: string;
  /** What followed the given id is not kept, so `cursor` is the present. */
  missed: boolean;
}

export interface Store {
  get(key: string): Promise<string | undefined>;
  /** The first entries of an index, in lexical order. Entries are ASCII. */
  list(index: string, limit: number): Promise<string[]>;
  /** Applies all of it, durably, if every expected value still stands. Otherwise applies none and gives false. */
  commit(commit: Commit): Promise<boolean>;
  /** A hint that a key or an index may have changed. */
  watch(keyOrIndex: string, wake: () => void): Unsubscribe;
  /** The events that were committed after one, or with no id, only the present cursor. Just the latest are kept. */
  feed(after: string | undefined, limit: number): Promise<FeedPage>;
  /** Reaches those who are listening now, and is not kept. */
  publish(topic: string, message: string): void;
  listen(topic: string, hear: (message: string) => void): Unsubscribe;
  close(): Promise<void>;
}

/** Files that tell a watcher that a task has ended. */
export interface Sentinels {
  prepare(): Promise<void>;
  /** Writing one that is there already changes nothing. */
  write(name: string): Promise<void>;
  remove(name: string): Promise<void>;
}

export interface Clock {
  now(): number;
  after(ms: number, fire: () => void): Unsubscribe;
}

export type Log = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;

export interface Core {
  config: Config;
  store: Store;
  clock: Clock;
  log: Log;
  newId(): string;
  /** Blanks the configured secrets, and a worker's own token, in text that an agent or a gateway wrote. */
  redact(text: string, token?: string): string;
  /** How much of a text that is still being written can be shown, since the rest might become one of those secrets. */
  safeLength(text: string, token?: string): number;
  waits: Waits;
  locks: Locks;
  metrics: Metrics;
  /** The commits under way that mark results as read. */
  readMarks: Set<Promise<void>>;
  /** A record that must keep this value for any commit to pass: a runner's claim on its name. */
  fence?: { key: string; value: string };
}

export interface Command {
  argv: string[];
  cwd: string;
  env: Record<string, string>;
  ms: number;
  /** Marks its processes, so that they are found even after a crash. */
  mark: string;
  signal?: AbortSignal;
  redact?(text: string): string;
}

export interface Commands {
  /** Runs it with no shell. It never throws for the command's own sake, and leaves none of its processes. */
  run(command: Command): Promise<Pick<Verification, 'passed' | 'ended' | 'exit_code' | 'output'>>;
  endAll(mark: string): Promise<void>;
}

export interface Worktrees {
  /** The commit that a worktree of this folder would begin at. `warning` names what it would not have. */
  inspect(folder: string): Promise<{ base: string; warning?: string }>;
  /** Whether a worktree of this folder would have that file. */
  isCommitted(folder: string, path: string): Promise<boolean>;
  /** Makes it afresh, and gives the folder in it that stands for its origin. */
  create(worktree: Worktree): Promise<string>;
  /** The id of a tree that holds its files as they are. */
  tree(worktree: Worktree): Promise<string>;
  /** Commits all that has changed to its branch. */
  save(worktree: Worktree, message: string): Promise<{ changes: Changes; warning?: string }>;
  /** A warning, if its files are no longer those of that commit. */
  changedSince(worktree: Worktree, commit: string): Promise<string | undefined>;
  /** Lets go of its branch, which git would otherwise not check out elsewhere. */
  free(worktree: Worktree): Promise<void>;
  /** Saves it, removes it, and deletes its branch if that is unchanged. Throws, and keeps it, if work would be lost. */
  remove(worktree: Worktree): Promise<void>;
}
