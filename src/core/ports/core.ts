import type { Config } from '../config/schema.ts';
import type { Metrics } from '../model/metrics.ts';
import type { Sleep } from '../model/sleep.ts';
import type { Locks } from '../util/locks.ts';
import type { Waits } from '../util/wait-limit.ts';
import type { ConfigFile } from './config-file.ts';
import type { Store, Unsubscribe } from './store.ts';

export interface Clock {
  now(): number;
  after(ms: number, fire: () => void): Unsubscribe;
  /** Oldest first. Without it, time asleep counts against every deadline. */
  sleeps?(): readonly Sleep[];
}

export type Log = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;

export interface Core {
  config: Config;
  configFile?: ConfigFile;
  store: Store;
  clock: Clock;
  log: Log;
  newId(): string;
  /** Redacts the configured secrets, and a worker's own token, in text that an agent or a gateway wrote. */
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
