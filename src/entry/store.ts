import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { RedisStore } from '../adapters/storage/redis.ts';
import { type Config, isShared } from '../core/config.ts';
import { messageOf } from '../core/errors.ts';
import type { Environment } from '../core/guard.ts';
import type { Log, Store } from '../core/ports.ts';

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
