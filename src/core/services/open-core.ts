import { isShared } from '../config/lookup.ts';
import type { Config } from '../config/schema.ts';
import { createMetrics } from '../model/metrics.ts';
import type { RunnerLease } from '../model/records/runner.ts';
import { redact, safeLength } from '../policy/secrets.ts';
import type { Clock, Core, Log } from '../ports/core.ts';
import type { Store } from '../ports/store.ts';
import { STORE_FORMAT } from '../state/keys.ts';
import { migrate, needsMigration, readFormat } from '../state/migrations/migrate.ts';
import { createLocks } from '../util/locks.ts';
import { createWaits } from '../util/wait-limit.ts';
import { isLive } from './runners.ts';

export interface CoreOptions {
  config: Config;
  store: Store;
  clock: Clock;
  log: Log;
  newId?: () => string;
  secrets?: readonly string[];
  /** Whether a runner's process is known to have ended, so that a migration need not wait for its lease to run out. */
  hasEnded?(lease: RunnerLease): boolean;
}

export const withSecrets = (core: Core, secrets: readonly string[]): Core => ({
  ...core,
  redact: (text, token) => secrets.reduce(redact, core.redact(text, token)),
  safeLength: (text, token) =>
    Math.min(core.safeLength(text, token), ...secrets.map((secret) => safeLength(text, secret))),
});

function createCore({ config, store, clock, log, newId, secrets = [] }: CoreOptions): Core {
  const core: Core = {
    config,
    store,
    clock,
    log,
    newId: newId ?? (() => crypto.randomUUID()),
    redact: (text, token = '') => redact(text, token),
    safeLength: (text, token = '') => safeLength(text, token),
    waits: createWaits(config.limits.open_waits),
    locks: createLocks(),
    metrics: createMetrics(),
    readMarks: new Set(),
  };
  return withSecrets(core, secrets);
}

/** Brings a store to this release's format, and returns the format that it had. No older process may be using it. */
export async function migrateStore(options: CoreOptions): Promise<number> {
  const core = createCore(options);
  const { version } = await readFormat(core);
  await migrate(core, (lease) => isLive(core, lease) && !options.hasEnded?.(lease));
  return version;
}

/** Migrates an older store, unless it is shared: there, an older process could still be writing to it. */
export async function openCore(options: CoreOptions): Promise<Core> {
  const core = createCore(options);
  if (!needsMigration(await readFormat(core))) return core;
  if (isShared(core.config)) {
    throw new Error(
      `The shared store is not in format ${STORE_FORMAT} yet. Stop every bridged that uses it, run \`bridged migrate\`, and start them again.`,
    );
  }
  core.log.info({ format: STORE_FORMAT }, 'migrating the store');
  await migrateStore(options);
  return core;
}
