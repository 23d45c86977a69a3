import type { RunnerLease } from '../../model/records/runner.ts';
import type { Core } from '../../ports/core.ts';
import { RUNNING_ALREADY } from '../../util/errors.ts';
import { type Format, KEYS, STORE_FORMAT } from '../keys.ts';
import { type Tx, transact } from '../transaction.ts';
import { TO_FORMAT_2 } from './format-2.ts';
import type { MigrationStep } from './step.ts';

const STEPS: MigrationStep[] = [...TO_FORMAT_2];
const BATCH = 500;

/** Returns the store's format, after stamping an empty store with this release's. Throws if a newer release wrote it. */
export function readFormat(core: Core): Promise<Format> {
  return transact(core, KEYS.format, async (tx) => {
    const format = await tx.get(KEYS.format);
    if (!format) tx.put(KEYS.format, { version: STORE_FORMAT });
    else if (format.version > STORE_FORMAT) {
      throw new Error(
        `The store has format ${format.version}, and this bridged reads up to ${STORE_FORMAT}. Upgrade bridged, or set another state_dir.`,
      );
    }
    return format ?? { version: STORE_FORMAT };
  });
}

export const needsMigration = ({ version, migrating }: Format): boolean =>
  version < STORE_FORMAT || migrating !== undefined;

const formatAt = (step: MigrationStep | undefined, after?: string): Format => ({
  version: STORE_FORMAT,
  migrating: step && { step: step.name, after },
});

/** Raises the version before any record changes, so that an older release refuses a store that is half migrated. */
async function begin(tx: Tx, from: number, isRunning: (lease: RunnerLease) => boolean): Promise<void> {
  for (const name of (await tx.get(KEYS.runners))?.names ?? []) {
    const lease = await tx.get(KEYS.lease(name));
    if (lease && isRunning(lease)) {
      throw new Error(
        `${RUNNING_ALREADY}, as process ${lease.process.pid} on ${lease.machine}. It is an older release: stop it, so that the store can be migrated.`,
      );
    }
    // A runner that was only paused must not wake up and write the old format.
    tx.remove(KEYS.fence(name));
  }
  tx.put(KEYS.format, formatAt(STEPS.find(({ format }) => format > from)));
}

async function convertBatch(tx: Tx, { step: name, after }: NonNullable<Format['migrating']>): Promise<void> {
  const at = STEPS.findIndex((step) => step.name === name);
  const step = STEPS[at] as MigrationStep;
  const entries = await step.list(tx.core, after, BATCH);
  await Promise.all(entries.map((entry) => step.convert(tx, entry)));
  tx.put(KEYS.format, entries.length === BATCH ? formatAt(step, entries.at(-1)) : formatAt(STEPS[at + 1]));
}

/** Brings the store to this release's format. Each batch is committed with its cursor, so a crash loses no progress. */
export async function migrate(core: Core, isRunning: (lease: RunnerLease) => boolean): Promise<void> {
  while (needsMigration(await readFormat(core))) {
    await transact(core, KEYS.format, async (tx) => {
      const { version, migrating } = (await tx.get(KEYS.format)) as Format;
      if (migrating) await convertBatch(tx, migrating);
      else if (version < STORE_FORMAT) await begin(tx, version, isRunning);
    });
  }
}
