import { get } from 'node:http';
import { expect, test } from 'vitest';
import { createApp, memoryStore, openCore, parseConfig, systemClock } from '../../src/index.ts';
import { ATTACHED, bridgeWithTask, startBridge } from '../support/bridge.ts';
import { refusal } from '../support/client.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';

test('/healthz tells anyone that the daemon is up', async () => {
  const bridge = await startBridge(ATTACHED);
  expect(await bridge.as(undefined).get('/healthz')).toMatchObject({
    status: 200,
    body: { status: 'ok', runner: true },
  });
});

test('a worker cannot read a task that is only queued for it', async () => {
  const { bridge, worker } = await bridgeWithTask();
  expect(await worker.get(`/tasks/${await bridge.queue(worker.name, 'later')}`)).toEqual(refusal(403, 'forbidden'));
});

test.each([
  [{ host: 'localhost:1' }, 200],
  [{ host: 'mine.example' }, 200],
  [{ host: 'rebound.example' }, 403],
  [{ host: 'localhost.rebound.example' }, 403],
  [{ origin: 'http://localhost:3000' }, 200],
  [{ origin: 'https://page.example' }, 403],
  [{ origin: 'null' }, 403],
])('a request with the headers %j gets %i', async (headers, status) => {
  const bridge = await startBridge({ ...ATTACHED, server: { port: 0, allowed_hosts: ['mine.example'] } });
  const response = await new Promise((resolve) => get(`${bridge.url()}/healthz`, { headers, agent: false }, resolve));
  expect(response.resume().statusCode).toBe(status);
});

test('bad input gets a clear error, and the task in hand is not disturbed', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const path = `/sessions/${worker.name}/messages`;
  const bodies = [
    ['{"message": ', /not valid JSON/],
    ['["message"]', /JSON object/],
    ['null', /JSON object/],
    [Buffer.from('{"message":"\xff"}', 'latin1'), /not valid JSON/],
    [`{"message":${'['.repeat(100_000)}${']'.repeat(100_000)}}`, /levels deep/],
    ['{"message":"m","timeout_s":1e999}', /timeout_s/],
    ['{"message":"m","__proto__":{}}', /__proto__/],
  ];
  for (const [body, cause] of bodies)
    expect(await bridge.post(path, body)).toEqual(refusal(400, 'invalid_request', cause));
  for (const odd of ['..%2F..', 'a:b', '%00', '%E0%A4%A', 'x%3Fy$', 'é'.repeat(200)]) {
    expect(await bridge.get(`/tasks/${odd}`)).toEqual(refusal(404, 'unknown_task'));
    expect(await bridge.get(`/sessions/${odd}/status`)).toEqual(refusal(404, 'unknown_session'));
  }
  expect(await bridge.get('/nowhere')).toEqual(refusal(404, 'unknown_route'));
  expect((await bridge.get('/tasks')).body.tasks).toMatchObject([{ task_id: id, phase: 'running' }]);
});

test('a body of 4 MiB is taken, and one byte more is too large, with or without a length', async () => {
  const { bridge, worker } = await bridgeWithTask();
  const path = `/sessions/${worker.name}/messages`;
  const body = (bytes) => `{"wait_s":0,"message":"${'x'.repeat(bytes - 25)}"}`;
  expect((await bridge.post(path, body(4 * 1024 * 1024))).status).toBe(202);
  for (const door of [path, '/mcp'])
    expect(await bridge.post(door, body(4 * 1024 * 1024 + 1))).toEqual(refusal(413, 'too_large'));
  const stream = new Blob([body(4 * 1024 * 1024 + 1)]).stream();
  const headers = { authorization: `Bearer ${OWNER_TOKEN}` };
  expect((await fetch(bridge.url() + path, { method: 'POST', body: stream, duplex: 'half', headers })).status).toBe(
    413,
  );
});

test('/tiers shows each gateway by its host, and no secret', async () => {
  const coder = {
    description: 'Codes.',
    base_url: 'https://me:hunter2@gateway.example/path',
    model: 'm',
    env: { KEY: 'hunter2' },
  };
  const bridge = await startBridge({ ...ATTACHED, default_tier: 'coder', tiers: { coder, ...ATTACHED.tiers } });
  expect((await bridge.get('/tiers')).body).toEqual({
    default_tier: 'coder',
    tiers: [
      {
        name: 'coder',
        description: 'Codes.',
        agent: 'claude',
        host: 'auto',
        gateway: 'gateway.example',
        model: 'm',
        permissions: 'edits',
        delegates_to: [],
        isolation: 'none',
        requires_context: false,
        guarded: true,
      },
      { name: 'remote', host: 'attached', guarded: false },
    ],
  });
});

async function secondApp(store) {
  const log = Object.fromEntries(['debug', 'info', 'warn', 'error'].map((level) => [level, () => {}]));
  const core = await openCore({ config: parseConfig(ATTACHED), store, clock: systemClock, log });
  const app = createApp({ core, ownerToken: OWNER_TOKEN, hooks: {} });
  return async (method, path, body) => {
    const response = await app.request(path, {
      method,
      body: JSON.stringify(body),
      headers: { authorization: `Bearer ${OWNER_TOKEN}` },
    });
    return { status: response.status, body: await response.json() };
  };
}

test('handlers share nothing but the store, with each other or with the runner', async () => {
  const bridge = await startBridge(ATTACHED);
  const other = await secondApp(bridge.store);
  const { session, token } = (await other('POST', '/workers', { tier: 'remote' })).body;
  const sending = other('POST', `/sessions/${session}/messages`, { message: 'm' });
  await bridge.as(token).reply((await bridge.as(token).inbox()).task_id, 'across');
  expect((await sending).body).toMatchObject({ result: 'across' });
});

test('with no live runner, a spawn gives 503', async () => {
  const alone = await secondApp(memoryStore());
  expect(await alone('POST', '/workers', { tier: 'remote' })).toEqual(refusal(503, 'host_unavailable', /No runner/));
  expect((await alone('GET', '/healthz')).body).toMatchObject({ status: 'degraded', runner: false });
});
