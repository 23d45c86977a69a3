import { lmdbStore } from '../../src/adapters/storage/lmdb.ts';
import { requireTier } from '../../src/core/config/lookup.ts';
import { activate, finish, withWork } from '../../src/core/model/task.ts';
import { rulesOf } from '../../src/core/policy/rules.ts';
import { KEYS } from '../../src/core/state/keys.ts';
import { saveTask } from '../../src/core/state/registry.ts';
import { transact } from '../../src/core/state/transaction.ts';
import { openCore, parseConfig, systemClock } from '../../src/index.ts';

const BATCH = 1000;

/** Makes a store of so many tasks of the tier `says`, done and unread, and returns their ids. "job 0." is the oldest. */
export async function storeWithTasks(path, count) {
  const store = lmdbStore(path);
  const log = Object.fromEntries(['debug', 'info', 'warn', 'error'].map((level) => [level, () => {}]));
  const config = parseConfig({ tiers: { says: {} } });
  const common = { session: 'earlier', workerId: 'earlier', tier: 'says', request: { timeoutMs: 1 } };
  const rules = rulesOf(config, requireTier(config));
  const core = await openCore({ config, store, clock: systemClock, log });
  const ids = Array.from({ length: count }, core.newId);
  const began = Date.now() - count;
  for (let from = 0; from < count; from += BATCH) {
    await transact(core, 'fill', async (tx) => {
      for (const [at, id] of ids.slice(from, from + BATCH).entries()) {
        const title = `job ${from + at}.`;
        const queued = { ...common, id, title, createdAt: began + from + at, phase: 'queued', rules };
        const delivered = withWork(activate(queued, undefined, tx.now), { hasReply: true });
        saveTask(tx, undefined, queued);
        saveTask(tx, queued, delivered);
        saveTask(tx, delivered, finish(delivered, { phase: 'done' }, { now: tx.now, config }));
        tx.put(KEYS.message(id), { text: `${title} ${'task '.repeat(40)}` });
        tx.put(KEYS.reply(id), { result: 'result '.repeat(30), status: 'done' });
      }
    });
  }
  await store.close();
  return ids;
}
