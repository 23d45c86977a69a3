import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { describe, expect, test } from 'vitest';
import { parseConfig } from '../../src/adapters/config/parse.ts';
import { redisStore } from '../../src/adapters/storage/redis.ts';
import { modelSuite } from '../model/suite.ts';
import { startBridge } from '../support/bridge.ts';
import { hostSuite } from '../support/host-suite.ts';
import { suiteNeeding } from '../support/needs.ts';
import { sandbox } from '../support/sandbox.ts';
import { freePort, noRedis, redisIn } from '../support/servers.ts';
import { change, storeSuite } from '../support/store-suite.ts';
import { TLS_FOLDER } from './programs.ts';
import { PASSWORD, secureRedisIn } from './secure-redis.ts';

const open = (storage, env) => redisStore(parseConfig({ storage }).storage, env);

suiteNeeding(noRedis, 'the Redis store', () => {
  storeSuite(async () => open({ url: (await redisIn(sandbox())).url }));

  modelSuite(async (box) => {
    const { url } = await redisIn(box);
    return () => open({ url, prefix: crypto.randomUUID() });
  });

  describe('under headless workers', () =>
    hostSuite('headless', async (box) => ({
      panes: box.panes,
      settings: { storage: { url: (await redisIn(box)).url } },
    })));

  test('prefixes and databases keep installations apart', async () => {
    const { url } = await redisIn(sandbox());
    const stores = await Promise.all(
      [{ url }, { url, prefix: 'other' }, { url: `${url}/1` }, { url }].map((one) => open(one)),
    );
    await stores[0].commit(change({ writes: { a: '1' } }));
    expect(await Promise.all(stores.map((store) => store.get('a')))).toEqual(['1', undefined, undefined, '1']);
    await Promise.all(stores.map((store) => store.close()));
  });

  test('rediss:// takes a password from the environment or the URL, and no error shows it', async () => {
    const { url } = await secureRedisIn(sandbox());
    const withPassword = (password) => url.replace('//', `//:${encodeURIComponent(password)}@`);
    for (const storage of [{ url, password_env: 'PASSWORD' }, { url: withPassword(PASSWORD) }]) {
      const store = await open(storage, { PASSWORD });
      expect(await store.commit(change({ writes: { a: '1' } }))).toBe(true);
      await store.close();
    }
    await expect(open({ url })).rejects.toThrow(/NOAUTH/);
    await expect(open({ url, password_env: 'UNSET' })).rejects.toThrow(/UNSET, is unset/);
    const refused = await open({ url: withPassword('mistaken') }).catch((error) => error.message);
    expect(refused).toMatch(/WRONGPASS/);
    expect(refused).not.toContain('mistaken');
  });

  test('rediss:// sends the host name, for a server that routes by it, and never an address', async () => {
    const box = sandbox();
    const redis = await redisIn(box);
    const [cert, key] = ['fullchain.pem', 'privkey.pem'].map((name) => readFileSync(join(TLS_FOLDER, name)));
    const names = [];
    const router = createServer({ cert, key }, (client) => {
      names.push(client.servername);
      pipeline(client, connect(redis.port, '127.0.0.1'), client, () => {});
    });
    await once(router.listen(0, '127.0.0.1'), 'listening');
    box.onCleanup(() => router.close());
    for (const host of ['localhost', '127.0.0.1']) {
      const store = await open({ url: `rediss://${host}:${router.address().port}` });
      // A watcher has a connection of its own.
      await new Promise((resolve) => store.watch('a', resolve));
      await store.close();
    }
    expect(names).toEqual(['localhost', 'localhost', false, false]);
  });

  test('a daemon that cannot reach its store says so, and does not start', async () => {
    const url = `redis://127.0.0.1:${await freePort()}`;
    await expect(startBridge({ storage: { url } })).rejects.toThrow(/Cannot use the store at .*ECONNREFUSED/);
  });

  test.each([
    [{}, undefined],
    [{ appendonly: 'no' }, ['appendonly is no, and should be yes']],
    [{ appendfsync: 'everysec' }, ['appendfsync is everysec, and should be always']],
    [{ 'maxmemory-policy': 'allkeys-lru' }, ['maxmemory-policy is allkeys-lru, and should be noeviction']],
  ])('a server with %j is warned of with %j', async (settings, risks) => {
    const box = sandbox();
    const bridge = await startBridge({ storage: { url: (await redisIn(box, settings)).url } }, { box });
    expect(bridge.logs.find((entry) => entry.risks)?.risks).toEqual(risks);
  });
});
