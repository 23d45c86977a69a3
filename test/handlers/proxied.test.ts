import { expect, test } from 'vitest';
import { createApp, memoryStore, openCore, parseConfig, systemClock } from '../../src/index.ts';

async function appWith(server) {
  const core = await openCore({
    config: parseConfig({ server }),
    store: memoryStore(),
    clock: systemClock,
    log: console,
  });
  const app = createApp({ core, ownerToken: 't', hooks: {} });
  return (path, headers) => app.request(path, { headers: { authorization: 'Bearer t', ...headers } });
}

const FORWARDED = { 'x-forwarded-host': 'forged.example, team.example', 'x-forwarded-proto': 'https' };
const allowed_hosts = ['team.example'];

test.each([
  [{ allowed_hosts }, 'http://localhost'],
  [{ allowed_hosts, trust_proxy: true }, 'https://team.example'],
  [{ allowed_hosts, trust_proxy: true, base_path: '/b/' }, 'https://team.example/b'],
  [{ public_url: 'https://other.example/c' }, 'https://other.example/c'],
  [{ public_url: 'https://other.example', base_path: '/d' }, 'https://other.example/d'],
])('with %j, a forwarded request is told that it reached %s', async (server, url) => {
  const get = await appWith(server);
  expect((await (await get('/openapi.json', FORWARDED)).json()).servers).toEqual([{ url }]);
});

test('a forwarded host must be allowed where it is trusted, and is no help where it is not', async () => {
  expect((await (await appWith({ trust_proxy: true }))('/tasks', FORWARDED)).status).toBe(403);
  const rebound = { host: 'rebound.example', 'x-forwarded-host': 'localhost' };
  expect((await (await appWith({}))('/tasks', rebound)).status).toBe(403);
});

test('coming from loopback grants nothing', async () => {
  const get = await appWith({ trust_proxy: true });
  expect((await get('/tasks', { authorization: '', 'x-forwarded-for': '127.0.0.1' })).status).toBe(401);
});

test('the routes are served whether or not a proxy takes the base path off', async () => {
  const get = await appWith({ base_path: '/b' });
  const statuses = await Promise.all(['/b/tasks', '/tasks', '/btasks'].map(async (path) => (await get(path)).status));
  expect(statuses).toEqual([200, 200, 404]);
});
