import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { systemClock } from '../adapters/clock.ts';
import { type Project, stateDirOf } from '../adapters/config/directories.ts';
import { createLog } from '../adapters/log.ts';
import type { RedisStore } from '../adapters/storage/redis.ts';
import { isShared } from '../core/config/lookup.ts';
import type { Config } from '../core/config/schema.ts';
import type { Environment } from '../core/policy/guard.ts';
import type { Log } from '../core/ports/core.ts';
import type { Store } from '../core/ports/store.ts';
import { migrateStore } from '../core/services/open-core.ts';
import { messageOf } from '../core/util/errors.ts';
import { hasEnded } from '../runner/lease.ts';
import { claimantOf } from './claimant.ts';

export function inState<T>(stateDir: string, open: () => T): T {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    return open();
  } catch (error) {
    throw new Error(`Cannot open the state in ${stateDir}: ${messageOf(error)}. Check the folder, or set state_dir.`);
  }
}

export const openShared = async (config: Config, env: Environment): Promise<RedisStore> =>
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
  const { lmdbStore } = await import('../adapters/storage/lmdb.ts');
  return inState(stateDir, () => {
    mkdirSync(join(stateDir, 'store'), { recursive: true, mode: 0o700 });
    return lmdbStore(join(stateDir, 'store'));
  });
}

export async function migrateConfiguredStore(config: Config, project: Project): Promise<number> {
  const log = createLog(config.log_level, undefined, []);
  const store = await openStore(config, project.env, stateDirOf(project, config), log);
  const options = { config, store, log, clock: systemClock };
  return migrateStore({ ...options, hasEnded: (lease) => hasEnded(lease, claimantOf(config)) }).finally(store.close);
}
