import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseConfig } from '../../src/adapters/config/parse.ts';
import { lmdbStore } from '../../src/adapters/storage/lmdb.ts';
import { redisStore } from '../../src/adapters/storage/redis.ts';
import { startBridge } from '../support/bridge.ts';
import { suiteNeeding } from '../support/needs.ts';
import { commandLine, runBridged, writeConfig } from '../support/process.ts';
import { sandbox } from '../support/sandbox.ts';
import { noRedis, redisIn } from '../support/servers.ts';
import { change } from '../support/store-suite.ts';
import { expectWhole, loadFixture, tiersOfFixture } from '../support/stored.ts';

async function survivesKill(box, store, storage, whileRefused) {
  const settings = { tiers: tiersOfFixture(box), worker: { max: 1 }, storage, runner: { name: 'local' } };
  writeConfig(box, settings);
  const saved = await loadFixture(box, store, 'store-format-1-at-work', 20_000);
  // The fixture's lease would still be live by the real clock if this ran within minutes of its making.
  await store.commit(change({ writes: { 'lease:local': undefined } }));
  await whileRefused?.(settings);

  const format = async () => JSON.parse(await store.get('format'));
  const first = runBridged(box, ['migrate']);
  await expect.poll(async () => (await format()).migrating?.after, { interval: 1 }).toBeDefined();
  await first.kill('SIGKILL');
  expect((await format()).migrating).toBeDefined();
  await whileRefused?.(settings);

  expect(await commandLine(box).json(['migrate'])).toMatchObject({ format: 2 });
  await store.close();
  await expectWhole(await startBridge(settings, { box, clock: saved.clock }), saved);
}

test('promise 2: a migration of lmdb goes on after kill -9', async () => {
  const box = sandbox();
  await survivesKill(box, lmdbStore(join(box.state, 'store')), {});
});

suiteNeeding(noRedis, 'a shared store', () => {
  test('promise 2: it is refused until `bridged migrate` has run to its end, through kill -9', async () => {
    const box = sandbox();
    const storage = { url: (await redisIn(box)).url };
    await survivesKill(box, await redisStore(parseConfig({ storage }).storage), storage, (settings) =>
      expect(startBridge(settings, { box })).rejects.toThrow(/run `bridged migrate`/),
    );
  });
});
