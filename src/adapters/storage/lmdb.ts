import { ABORT, open, type RootDatabase } from 'lmdb';
import type { Driver } from 'unstorage';
import type { Store } from '../../core/ports/store.ts';
import { localStore } from './store.ts';

/** An index entry is a key with no value, under a prefix that no record's key has. */
const entryKey = (index: string, entry: string): string => `~${index} ${entry}`;

const openDatabase = (path: string): RootDatabase<string, string> =>
  open<string, string>({
    path,
    noSubdir: false,
    encoding: 'string',
    // A commit would resolve before it had reached the disk.
    overlappingSync: false,
    // Each batch would have a promise that nobody can handle, and a full disk would end the process.
    eventTurnBatching: false,
  });

/** Reads every record, and changes nothing. On a damaged file it throws, or ends this process with a signal. */
export async function readWholeStore(path: string): Promise<void> {
  const db = openDatabase(path);
  db.transactionSync(() => {
    let unread = (db.getStats() as { entryCount: number }).entryCount;
    for (const { key, value } of db.getRange()) {
      if (!key.startsWith('~')) JSON.parse(value);
      if (--unread < 0) break;
    }
    if (unread !== 0) throw new Error('the records are not as many as were written');
    // Only a write reads the list of free pages.
    db.putSync(entryKey('check', ''), '');
    return ABORT;
  });
  await db.close();
}

export function lmdbStore(path: string): Store {
  const db = openDatabase(path);
  const read = async (key: string): Promise<string | null> => db.get(key) ?? null;
  const driver: Driver = {
    name: 'lmdb',
    hasItem: (key) => db.doesExist(key),
    getItem: read,
    getItemRaw: read,
    getKeys: () => [...db.getKeys({ end: '~' })],
    dispose: () => db.close(),
  };
  return localStore(driver, {
    async listAfter(index, after, limit) {
      const prefix = entryKey(index, '');
      const keys = db.getKeys({ start: prefix + after, exclusiveStart: true, end: `${prefix}\x7f`, limit });
      return [...keys].map((key) => key.slice(prefix.length));
    },
    async commit({ expected, writes, indexes }) {
      // A plain `transaction` would keep the writes made before a throw.
      const committing = db.childTransaction(() => {
        for (const [key, value] of expected) if (db.get(key) !== value) return false;
        for (const [key, value] of writes) {
          if (value === undefined) db.removeSync(key);
          else db.putSync(key, value);
        }
        for (const { index, entry, present } of indexes) {
          if (present) db.putSync(entryKey(index, entry), '');
          else db.removeSync(entryKey(index, entry));
        }
        return true;
      });
      // lmdb reports the cause of a failed commit as a second promise, which would otherwise go unhandled.
      return committing.catch(async (error) => Promise.reject((await error.commitError) ?? error));
    },
  });
}
