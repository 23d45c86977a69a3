import type { Config } from './config.ts';
import { createLocks } from './locks.ts';
import { createMetrics } from './metrics.ts';
import type { Clock, Core, Log, Store } from './ports.ts';
import { KEYS, STORE_FORMAT } from './records.ts';
import { redact, safeLength } from './secrets.ts';
import { transact } from './transaction.ts';
import { createWaits } from './waits.ts';

export interface CoreOptions {
  config: Config;
  store: Store;
  clock: Clock;
  log: Log;
  newId?: () => string;
  secrets?: readonly string[];
}

/** Stamps an empty store with this release's format, and refuses one that a newer release wrote. */
export async function openCore({ newId, secrets = [], ...rest }: CoreOptions): Promise<Core> {
  const core: Core = {
    ...rest,
    newId: newId ?? (() => crypto.randomUUID()),
    redact: (text, token = '') => [...secrets, token].reduce(redact, text),
    safeLength: (text, token = '') => Math.min(...[...secrets, token].map((secret) => safeLength(text, secret))),
    waits: createWaits(rest.config.limits.open_waits),
    locks: createLocks(),
    metrics: createMetrics(),
    readMarks: new Set(),
  };
  await transact(core, KEYS.format, async (tx) => {
    const format = await tx.get(KEYS.format);
    if (!format) tx.put(KEYS.format, { version: STORE_FORMAT });
    else if (format.version > STORE_FORMAT) {
      throw new Error(
        `The store has format ${format.version}, and this bridged reads up to ${STORE_FORMAT}. Upgrade bridged, or set another state_dir.`,
      );
    }
  });
  return core;
}
