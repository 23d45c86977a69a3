import { join } from 'node:path';
import { lmdbStore } from '../src/adapters/storage/lmdb.ts';
import { requireTier } from '../src/core/config/lookup.ts';
import type { QueuedTask } from '../src/core/model/records/task.ts';
import { activate, finish, withWork } from '../src/core/model/task.ts';
import { rulesOf } from '../src/core/policy/rules.ts';
import { KEYS } from '../src/core/state/keys.ts';
import { saveTask } from '../src/core/state/registry.ts';
import { transact } from '../src/core/state/transaction.ts';
import { openCore, parseConfig, systemClock } from '../src/index.ts';
import { asRatio, asTimes, interleave, percentiles, show } from './support/figures.ts';
import { fetchText } from './support/http.ts';
import { newFolder, startBridged, stop } from './support/programs.ts';

const BATCH = 1000;
const STARTS = 15;

/** A project folder whose store holds so many finished tasks. They are unread, so all are in the outstanding list. */
async function folderWith(count: number): Promise<{ folder: string; ids: string[] }> {
  const folder = newFolder();
  const store = lmdbStore(join(folder, 'state/store'));
  const quiet = (): void => {};
  const log = { debug: quiet, info: quiet, warn: quiet, error: quiet };
  const config = parseConfig({ tiers: { says: {} } });
  const rules = rulesOf(config, requireTier(config));
  const core = await openCore({ config, store, clock: systemClock, log });
  const ids = Array.from({ length: count }, core.newId);
  for (let from = 0; from < count; from += BATCH) {
    await transact(core, 'fill', async (tx) => {
      for (const id of ids.slice(from, from + BATCH)) {
        const request = { timeoutMs: 1 };
        const queued: QueuedTask = {
          id,
          session: 'earlier',
          workerId: 'earlier',
          tier: 'says',
          createdAt: tx.now,
          phase: 'queued',
          request,
          rules,
        };
        const delivered = withWork(activate(queued, undefined, tx.now), { hasReply: true });
        saveTask(tx, undefined, queued);
        saveTask(tx, queued, delivered);
        saveTask(tx, delivered, finish(delivered, { phase: 'done' }, { now: tx.now, config }));
        tx.put(KEYS.message(id), { text: 'task '.repeat(40) });
        tx.put(KEYS.reply(id), { result: 'result '.repeat(30), status: 'done' });
      }
    });
  }
  await store.close();
  return { folder, ids };
}

async function callsOn({
  folder,
  ids,
}: Awaited<ReturnType<typeof folderWith>>): Promise<Record<string, () => Promise<unknown>>> {
  const { url, hire, roundTrip } = await startBridged({}, [], folder);
  const session = await hire('says');
  let at = 0;
  return {
    list: () => fetchText(`${url}/tasks?limit=100`),
    send: () => roundTrip(session),
    status: () => fetchText(`${url}/tasks/${ids[(at++ * 7919) % ids.length]}`),
  };
}

export async function scale(): Promise<void> {
  const [small, large] = [await folderWith(1000), await folderWith(100_000)];
  const starts: number[] = [];
  while (starts.length < STARTS) {
    const began = performance.now();
    const { child } = await startBridged({}, [], large.folder);
    starts.push(performance.now() - began);
    await stop(child);
  }
  show('start to `listening`, with 100,000', asTimes(percentiles(starts)));

  const [onSmall, onLarge] = [await callsOn(small), await callsOn(large)];
  for (const [name, call] of Object.entries(onSmall)) {
    const { few, many } = await interleave(500, { few: call, many: onLarge[name] as typeof call }, 2);
    show(`${name}, with 1,000`, asTimes(few));
    show(`${name}, with 100,000`, asTimes(many), asRatio(many.p50, few.p50));
  }
}
