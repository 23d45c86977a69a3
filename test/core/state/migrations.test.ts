import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lmdbStore } from '../../../src/adapters/storage/lmdb.ts';
import { memoryStore } from '../../../src/adapters/storage/memory.ts';
import { startBridge } from '../../support/bridge.ts';
import { noTmux, suiteNeeding } from '../../support/needs.ts';
import { sandbox } from '../../support/sandbox.ts';
import { change } from '../../support/store-suite.ts';
import { expectWhole, loadFixture, tiersOfFixture } from '../../support/stored.ts';

const FORMAT_1 = 'store-format-1-at-work';
const lasting = (store) => ({ ...store, close: async () => {} });
const start = (box, store, { clock }, tiers = tiersOfFixture(box)) =>
  startBridge({ tiers, worker: { max: 1 } }, { box, store, clock });

test.each([
  ['lmdb', (box) => lmdbStore(join(box.state, 'store'))],
  ["a program's own store, with no cursor", () => ({ ...memoryStore(), listAfter: undefined })],
])('a store of format 1 opens whole, with its tasks under way: %s', async (_, open) => {
  const box = sandbox();
  const store = open(box);
  const saved = await loadFixture(box, store, FORMAT_1, 1100);
  await expectWhole(await start(box, store, saved), saved);
});

test('a store of format 2 opens whole, with its tasks under way', async () => {
  const box = sandbox();
  const store = lmdbStore(join(box.state, 'store'));
  const saved = await loadFixture(box, store, 'store-format-2');
  await expectWhole(await start(box, store, saved), saved);
});

test('a migration that is cut off after any commit goes on from there, and an older release refuses the store meanwhile', async () => {
  const box = sandbox();
  const store = lasting(memoryStore());
  const saved = await loadFixture(box, store, FORMAT_1, 1100);
  const cursors = [];
  for (let format = { migrating: true }; format.migrating; cursors.push(format.migrating)) {
    let commits = 0;
    const commit = (change) => (commits++ ? Promise.reject(new Error('cut off')) : store.commit(change));
    await expect(start(box, { ...store, commit }, saved)).rejects.toThrow('cut off');
    format = JSON.parse(await store.get('format'));
    expect(format.version).toBe(2);
  }
  expect(cursors.filter((cursor) => cursor?.after)).toHaveLength(2);
  await expectWhole(await start(box, store, saved), saved);
});

test('a store is not migrated under an older daemon that is still running', async () => {
  const box = sandbox();
  const store = lasting(memoryStore());
  const saved = await loadFixture(box, store, FORMAT_1);
  saved.clock.jump(-19_000);
  await expect(start(box, store, saved)).rejects.toThrow(/running on this state already.*older release/);
  expect(await store.get('format')).toBe('{"version":1}');
});

test('promise 10: a task that owed a check fails if its tier has gone by the time of the migration', async () => {
  const box = sandbox();
  const store = memoryStore();
  const { tasks, tokens, clock } = await loadFixture(box, store, FORMAT_1);
  const bridge = await start(box, store, { clock }, {});
  await bridge.as(tokens.revising).reply(tasks.revising.task_id, 'revised');
  for (const { task_id } of [tasks.validating, tasks.revising]) {
    expect((await bridge.end(task_id)).error).toEqual({
      code: 'verification_failed',
      message: expect.stringContaining('could not be checked'),
    });
  }
  expect((await bridge.task(tasks.running.task_id)).warning).toContain('its rules are unknown');
});

suiteNeeding(noTmux, 'in tmux', () => {
  test('a terminal worker of format 1 is adopted, and finishes its task', async () => {
    const store = lasting(memoryStore());
    const bridge = await startBridge((box) => ({ tiers: { t: box.scripted('tmux') } }), { store });
    const id = await bridge.queue('default', 'hold');
    await bridge.reachesPhase(id, 'running');
    const { pid } = await bridge.session('default');
    await bridge.restart({
      async meanwhile() {
        const { rules: _, ...worker } = JSON.parse(await store.get('worker:default'));
        const { createdAt } = JSON.parse(await store.get(`task:${id}`));
        const names = { id, session: 'default', workerId: worker.id, tier: 't' };
        const task = { ...names, phase: 'running', timeoutMs: 60_000, nudges: 0, createdAt, deliveredAt: createdAt };
        const records = { format: { version: 1 }, 'worker:default': worker, [`task:${id}`]: task };
        const writes = Object.fromEntries(Object.entries(records).map(([key, one]) => [key, JSON.stringify(one)]));
        await store.commit(change({ writes }));
      },
    });
    process.kill(pid, 'SIGUSR2');
    expect(await bridge.end(id)).toMatchObject({ result: 'held' });
    expect(await bridge.send('default', 'next')).toMatchObject({ result: 'next' });
    expect(await bridge.session('default')).toMatchObject({ pid });
  });
});
