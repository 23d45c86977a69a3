import { createStorage, type Driver } from 'unstorage';
import { BridgeError, messageOf } from '../../core/errors.ts';
import { FEED, type Store } from '../../core/ports.ts';
import { memoryFeed } from './feed.ts';

/** What unstorage lacks, and a driver must add to hold tasks. */
export type Atomic = Pick<Store, 'commit' | 'list'>;

function unavailable(error: unknown): never {
  throw new BridgeError(
    'storage_unavailable',
    `The store failed: ${messageOf(error)}`,
    'Nothing was changed. Try again.',
  );
}

function topics(): Pick<Store, 'publish' | 'listen'> {
  const hearers = new Map<string, Set<(message: string) => void>>();
  return {
    publish(topic, message) {
      for (const hear of hearers.get(topic) ?? []) hear(message);
    },
    listen(topic, hear) {
      const all = hearers.get(topic) ?? new Set();
      hearers.set(topic, all.add(hear));
      return () => {
        if (all.delete(hear) && all.size === 0) hearers.delete(topic);
      };
    },
  };
}

/** A store over a driver that only this process writes to, so that its own commits are all the wake-ups there are. */
export function localStore(driver: Driver, atomic: Atomic): Store {
  const storage = createStorage({ driver });
  const [watchers, listeners, feed] = [topics(), topics(), memoryFeed()];
  return {
    // Raw, because unstorage's own parsing drops keys such as `constructor` from callers' JSON.
    get: (key) => storage.getItemRaw<string>(key).then((value) => value ?? undefined, unavailable),
    list: (index, limit) => atomic.list(index, limit).catch(unavailable),
    async commit(commit) {
      if (!(await atomic.commit(commit).catch(unavailable))) return false;
      const { writes, indexes, events = [] } = commit;
      feed.append(events);
      const changed = [...writes.keys(), ...indexes.map(({ index }) => index), ...(events.length ? [FEED] : [])];
      for (const name of new Set(changed)) watchers.publish(name, '');
      return true;
    },
    watch: watchers.listen,
    feed: async (after, limit) => feed.read(after, limit),
    ...listeners,
    close: () => storage.dispose(),
  };
}
