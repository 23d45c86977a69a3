import { createStorage, type Driver } from 'unstorage';
import { BridgeError, messageOf } from '../../core/errors.ts';
import type { Store } from '../../core/ports.ts';

/** What unstorage lacks, and a driver must add to hold tasks. */
export type Atomic = Pick<Store, 'commit' | 'list'>;

function unavailable(error: unknown): never {
  throw new BridgeError(
    'storage_unavailable',
    `The store failed: ${messageOf(error)}`,
    'Nothing was changed. Try again.',
  );
}

/** A store over a driver that only this process writes to, so that its own commits are all the wake-ups there are. */
export function localStore(driver: Driver, atomic: Atomic): Store {
  const storage = createStorage({ driver });
  const watchers = new Map<string, Set<() => void>>();
  return {
    // Raw, because unstorage's own parsing drops keys such as `constructor` from callers' JSON.
    get: (key) => storage.getItemRaw<string>(key).then((value) => value ?? undefined, unavailable),
    list: (index, limit) => atomic.list(index, limit).catch(unavailable),
    async commit(commit) {
      if (!(await atomic.commit(commit).catch(unavailable))) return false;
      for (const name of new Set([...commit.writes.keys(), ...commit.indexes.map(({ index }) => index)])) {
        for (const wake of watchers.get(name) ?? []) wake();
      }
      return true;
    },
    watch(name, wake) {
      const wakes = watchers.get(name) ?? new Set();
      watchers.set(name, wakes.add(wake));
      return () => {
        if (wakes.delete(wake) && wakes.size === 0) watchers.delete(name);
      };
    },
    close: () => storage.dispose(),
  };
}
