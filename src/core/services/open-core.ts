import type { Config } from '../config/schema.ts';
import { createMetrics } from '../model/metrics.ts';
import { redact, safeLength } from '../policy/secrets.ts';
import type { Clock, Core, Log } from '../ports/core.ts';
import type { Store } from '../ports/store.ts';
import { KEYS, STORE_FORMAT } from '../state/keys.ts';
import { transact } from '../state/transaction.ts';
import { createLocks } from '../util/locks.ts';
import { createWaits } from '../util/wait-limit.ts';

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
