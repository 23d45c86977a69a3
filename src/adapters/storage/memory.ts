import memoryDriver from 'unstorage/drivers/memory';
import type { Store } from '../../core/ports/store.ts';
import { localStore } from './store.ts';

/** Where `entry` is, or would go, in a sorted list. */
function position(sorted: string[], entry: string): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as string) < entry) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function memoryStore(): Store {
  const driver = memoryDriver();
  const records = driver.getInstance?.() as Map<string, string>;
  const indexes = new Map<string, string[]>();
  return localStore(driver, {
    async listAfter(index, after, limit) {
      const entries = indexes.get(index) ?? [];
      const from = position(entries, `${after}\0`);
      return entries.slice(from, from + limit);
    },
    async commit({ expected, writes, indexes: changes }) {
      for (const [key, value] of expected) if (records.get(key) !== value) return false;
      for (const [key, value] of writes) {
        if (value === undefined) records.delete(key);
        else records.set(key, value);
      }
      for (const { index, entry, present } of changes) {
        const entries = indexes.get(index) ?? [];
        const at = position(entries, entry);
        entries.splice(at, entries[at] === entry ? 1 : 0, ...(present ? [entry] : []));
        indexes.set(index, entries);
      }
      return true;
    },
  });
}
