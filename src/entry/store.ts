import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { systemClock } from '../adapters/clock.ts';
import { type Project, stateDirOf } from '../adapters/config/directories.ts';
import { runningIn } from '../adapters/config/running.ts';
import { createLog } from '../adapters/log.ts';
import { leaveCloseNote, requireIntact, requireWritable, takeCloseNote } from '../adapters/storage/lmdb-checks.ts';
import { networkRisk } from '../adapters/storage/network-risk.ts';
import type { RedisStore } from '../adapters/storage/redis.ts';
import { isShared } from '../core/config/lookup.ts';
import type { Config } from '../core/config/schema.ts';
import type { Environment } from '../core/policy/guard.ts';
import type { Log } from '../core/ports/core.ts';
import type { Store } from '../core/ports/store.ts';
import { migrateStore } from '../core/services/open-core.ts';
import { BridgeError, messageOf } from '../core/util/errors.ts';
import { hasEnded } from '../runner/lease.ts';
import { claimantOf } from './claimant.ts';
import { entryCommand, entryPath } from './entry-command.ts';

export function inState<T>(stateDir: string, open: () => T): T {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    return open();
  } catch (error) {
    const message = `Cannot open the state in ${stateDir}: ${messageOf(error)}.`;
    throw new BridgeError('storage_unavailable', message, 'Check the folder, or set state_dir.');
  }
}

const openShared = async (config: Config, env: Environment): Promise<RedisStore> =>
  (await import('../adapters/storage/redis.ts')).redisStore(config.storage, env);

/** Only the driver that is used gets loaded. */
export async function openStore(config: Config, env: Environment, stateDir: string, log: Log): Promise<Store> {
  if (config.storage.url === 'memory') return (await import('../adapters/storage/memory.ts')).memoryStore();
  if (isShared(config)) {
    const store = await openShared(config, env);
    const risks = await store.risks();
    if (risks.length) log.warn({ risks }, 'tasks that were acknowledged could be lost');
    return store;
  }
  return openEmbedded(stateDir);
}

async function openEmbedded(stateDir: string): Promise<Store> {
  const path = join(stateDir, 'store');
  inState(stateDir, () => requireWritable(path));
  if (!takeCloseNote(path)) await requireIntact(path, entryCommand(entryPath('check-store')));
  const { lmdbStore } = await import('../adapters/storage/lmdb.ts');
  const store = inState(stateDir, () => lmdbStore(path));
  return { ...store, close: () => store.close().then(() => leaveCloseNote(path)) };
}

export async function storeRisks(config: Config, project: Project): Promise<string[]> {
  if (isShared(config)) return openShared(config, project.env).then((store) => store.risks().finally(store.close));
  const stateDir = stateDirOf(project, config);
  const path = join(stateDir, 'store');
  // The check holds the store's write lock, which would stall a daemon that is using it.
  if (config.storage.url === 'lmdb' && existsSync(path) && !runningIn(project)) {
    inState(stateDir, () => requireWritable(path));
    await requireIntact(path, entryCommand(entryPath('check-store')));
  }
  const risk = await networkRisk(config, stateDir);
  return risk ? [risk] : [];
}

export async function migrateConfiguredStore(config: Config, project: Project): Promise<number> {
  const log = createLog(config.log_level, undefined, []);
  const store = await openStore(config, project.env, stateDirOf(project, config), log);
  const options = { config, store, log, clock: systemClock };
  return migrateStore({ ...options, hasEnded: (lease) => hasEnded(lease, claimantOf(config)) }).finally(store.close);
}
