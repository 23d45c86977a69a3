import { createStorage, type Driver, type Storage } from 'unstorage';
import { type Commit, FEED, type Store } from '../../core/ports/store.ts';
import { BridgeError, messageOf } from '../../core/util/errors.ts';
import { memoryFeed } from './feed.ts';

/** What unstorage lacks, and a driver must add to hold tasks. */
export type Atomic = Pick<Required<Store>, 'commit' | 'listAfter'>;

export function unavailable(error: unknown): never {
  throw new BridgeError(
    'storage_unavailable',
    `The store failed: ${messageOf(error)}`,
    'Try again shortly. With the same request_id, or the same reply, nothing is done twice.',
  );
}

export interface Topics extends Pick<Store, 'publish' | 'listen'> {
  publishToAll(): void;
}

export function topics(): Topics {
  const listeners = new Map<string, Set<(message: string) => void>>();
  const publish = (topic: string, message: string): void => {
    for (const listener of listeners.get(topic) ?? []) listener(message);
  };
  return {
    publish,
    publishToAll() {
      for (const topic of [...listeners.keys()]) publish(topic, '');
    },
    listen(topic, listener) {
      const all = listeners.get(topic) ?? new Set();
      listeners.set(topic, all.add(listener));
      return () => {
        if (all.delete(listener) && all.size === 0) listeners.delete(topic);
      };
    },
  };
}

/** The names that a commit's watchers are woken by. */
export const changedBy = ({ writes, indexes, events }: Commit): string[] => [
  ...new Set([...writes.keys(), ...indexes.map(({ index }) => index), ...(events?.length ? [FEED] : [])]),
];

// Raw, because unstorage's own parsing drops keys such as `constructor` from callers' JSON.
export const rawReader =
  (storage: Storage): Store['get'] =>
  (key) =>
    storage.getItemRaw<string>(key).then((value) => value ?? undefined, unavailable);

/** A store over a driver that only this process writes to, so only its own commits wake watchers. */
export function localStore(driver: Driver, atomic: Atomic): Store {
  const storage = createStorage({ driver });
  const [watchers, listeners, feed] = [topics(), topics(), memoryFeed()];
  const listAfter: Atomic['listAfter'] = (...page) => atomic.listAfter(...page).catch(unavailable);
  return {
    get: rawReader(storage),
    list: (index, limit) => listAfter(index, '', limit),
    listAfter,
    async commit(commit) {
      if (!(await atomic.commit(commit).catch(unavailable))) return false;
      feed.append(commit.events ?? []);
      for (const name of changedBy(commit)) watchers.publish(name, '');
      return true;
    },
    watch: watchers.listen,
    feed: async (after, limit) => feed.read(after, limit),
    publish: listeners.publish,
    listen: listeners.listen,
    close: () => storage.dispose(),
  };
}
