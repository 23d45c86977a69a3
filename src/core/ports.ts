import type { Config } from './config.ts';
import type { Locks } from './locks.ts';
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
}

export interface Store {
  get(key: string): Promise<string | undefined>;
  /** The first entries of an index, in lexical order. Entries are ASCII. */
  list(index: string, limit: number): Promise<string[]>;
  /** Applies all of it, durably, if every expected value still stands. Otherwise applies none and gives false. */
  commit(commit: Commit): Promise<boolean>;
  /** A hint that a key or an index may have changed. */
  watch(keyOrIndex: string, wake: () => void): Unsubscribe;
  close(): Promise<void>;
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
  waits: Waits;
  locks: Locks;
  /** A record that must keep this value for any commit to pass: a runner's claim on its name. */
  fence?: { key: string; value: string };
}
