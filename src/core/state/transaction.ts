import type { TransitionContext } from '../model/task.ts';
import type { Core } from '../ports/core.ts';
import type { IndexChange, Store } from '../ports/store.ts';
import { BridgeError } from '../util/errors.ts';
import type { FeedEvent } from '../views/schemas.ts';
import type { Key } from './keys.ts';

export interface Reader {
  get<T>(key: Key<T>): Promise<T | undefined>;
}

export interface Tx extends Reader {
  core: Core;
  now: number;
  put<T>(key: Key<T>, record: NoInfer<T>): void;
  remove(key: string): void;
  index(index: string, entry: string, present: boolean): void;
  /** Adds work to this commit, to run once the present work has written all that it will. */
  later(work: () => Promise<void>): void;
  /** As `later`, but runs `work` once for all the items that are added under this name until then. */
  batch<T>(name: string, item: T, work: (items: T[]) => Promise<void>): void;
  announce(change: FeedEvent): void;
  afterCommit(effect: () => void): void;
}

const parse = <T>(raw: string | undefined): T | undefined => (raw === undefined ? undefined : JSON.parse(raw));

export const readerOf = (core: Core): Reader => ({ get: async (key) => parse(await core.store.get(key)) });

/**
 * Runs `work` and commits what it wrote, provided that nothing it read has changed; otherwise runs it again. `lock` only
 * keeps this process's writers of one record from making each other retry.
 */
export function transact<T>(core: Core, lock: string, work: (tx: Tx) => Promise<T>): Promise<T> {
  return core.locks(lock, async () => {
    for (;;) {
      const outcome = await attempt(core, work);
      if (outcome) return outcome.value;
    }
  });
}

async function attempt<T>(core: Core, work: (tx: Tx) => Promise<T>): Promise<{ value: T } | undefined> {
  const { store, fence } = core;
  const expected = new Map<string, string | undefined>();
  const writes = new Map<string, string | undefined>();
  const indexes: IndexChange[] = [];
  const events: string[] = [];
  const followUps: (() => Promise<void>)[] = [];
  const batches = new Map<string, unknown[]>();
  const effects: (() => void)[] = [];
  const tx: Tx = {
    core,
    now: core.clock.now(),
    async get(key) {
      if (writes.has(key)) return parse(writes.get(key));
      if (!expected.has(key)) expected.set(key, await store.get(key));
      return parse(expected.get(key));
    },
    put: (key, record) => writes.set(key, JSON.stringify(record)),
    remove: (key) => writes.set(key, undefined),
    index: (index, entry, present) => indexes.push({ index, entry, present }),
    later: (followUp) => followUps.push(followUp),
    batch(name, item, work) {
      const open = batches.get(name);
      if (open) return void open.push(item);
      const items = [item];
      batches.set(name, items);
      followUps.push(() => {
        batches.delete(name);
        return work(items);
      });
    },
    announce: (change) => events.push(JSON.stringify(change)),
    afterCommit: (effect) => effects.push(effect),
  };

  let value: T;
  try {
    value = await work(tx);
    for (const followUp of followUps) await followUp();
  } catch (error) {
    if (await wasConsistent(store, expected)) throw error;
    return undefined;
  }
  if (writes.size + indexes.length === 0) return (await wasConsistent(store, expected)) ? { value } : undefined;

  if (fence) expected.set(fence.key, fence.value);
  if (await store.commit({ expected, writes, indexes, events })) {
    for (const effect of effects) effect();
    return { value };
  }
  if (fence && (await store.get(fence.key)) !== fence.value) {
    throw new BridgeError('host_unavailable', 'This runner no longer holds its lease.');
  }
  return undefined;
}

/** Reads are not a snapshot. When nothing is committed, reading again is the only way to know that they agreed. */
async function wasConsistent(store: Store, read: Map<string, string | undefined>): Promise<boolean> {
  if (read.size < 2) return true;
  for (const [key, value] of read) if ((await store.get(key)) !== value) return false;
  return true;
}

export const transitionContext = ({ now, core }: Tx): TransitionContext => ({ now, config: core.config });
