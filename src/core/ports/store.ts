export type Unsubscribe = () => void;

export interface IndexChange {
  index: string;
  entry: string;
  present: boolean;
}

/** In both maps, `undefined` stands for a key that is absent. */
export interface Commit {
  expected: ReadonlyMap<string, string | undefined>;
  writes: ReadonlyMap<string, string | undefined>;
  indexes: readonly IndexChange[];
  /** Added to the feed, in this order, if the commit applies. */
  events?: readonly string[];
}

/** The name under which the feed is watched. */
export const FEED = 'feed';

export interface FeedPage {
  events: { id: string; data: string }[];
  /** Where to go on from. */
  cursor: string;
  /** The events after the given id are no longer kept, so `cursor` has skipped to the present. */
  missed: boolean;
}

export interface Store {
  get(key: string): Promise<string | undefined>;
  /** The first entries of an index, in lexical order. Entries are ASCII. */
  list(index: string, limit: number): Promise<string[]>;
  /** As `list`, from the first entry that is greater than `after`. Without it, bridged lists from the start and skips. */
  listAfter?(index: string, after: string, limit: number): Promise<string[]>;
  /** Applies the whole commit durably if every expected value still matches. Otherwise applies nothing and returns false. */
  commit(commit: Commit): Promise<boolean>;
  /** A hint that a key or an index may have changed. */
  watch(keyOrIndex: string, wake: () => void): Unsubscribe;
  /** The events after that id. With no id, returns only the current cursor. Only the latest events are kept. */
  feed(after: string | undefined, limit: number): Promise<FeedPage>;
  /** Reaches those who are listening now, and is not kept. */
  publish(topic: string, message: string): void;
  listen(topic: string, hear: (message: string) => void): Unsubscribe;
  close(): Promise<void>;
}

/** A page of an index, on any store. */
export async function listIndex(
  store: Store,
  index: string,
  after: string | undefined,
  limit: number,
): Promise<string[]> {
  if (after === undefined) return store.list(index, limit);
  if (store.listAfter) return store.listAfter(index, after, limit);
  for (let most = 2 * limit; ; most *= 2) {
    const entries = await store.list(index, most);
    const later = entries.filter((entry) => entry > after);
    if (later.length >= limit || entries.length < most) return later.slice(0, limit);
  }
}
