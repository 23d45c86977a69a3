// What the fuzzers have found at the HTTP door.
import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test, vi } from 'vitest';
import { ATTACHED, startBridge } from '../support/bridge.ts';
import { refusal } from '../support/client.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';

test('a hook payload may be 1,024 levels deep, and no deeper', async () => {
  const bridge = await startBridge((box) => ({
    tiers: { t: box.scripted('headless', { agent: 'claude', base_url: 'http://127.0.0.1:9' }) },
  }));
  await bridge.spawn('t');
  const post = (depth) => {
    const lists = '['.repeat(depth - 2) + ']'.repeat(depth - 2);
    const payload = `{"hook_event_name":"PermissionRequest","tool_input":{"a":${lists}}}`;
    return bridge.as(bridge.box.journal('token')[0]).post('/hooks/claude', payload);
  };
  expect((await post(1024)).status).toBe(200);
  for (const depth of [100_000, 1025])
    expect(await post(depth)).toEqual(refusal(400, 'invalid_request', /levels deep/));
});

test('an offset far past the end of a list asks the store for a count that Redis can read', async () => {
  const bridge = await startBridge(ATTACHED);
  const list = vi.spyOn(bridge.store, 'list');
  expect((await bridge.get(`/tasks?offset=1${'0'.repeat(30)}`)).body).toEqual({ tasks: [] });
  expect(
    list.mock.calls.filter(([index]) => index === 'outstanding').map(([, count]) => Number.isSafeInteger(count)),
  ).toEqual([true]);
});

test('a caller that hangs up in the middle of a chunked body is not logged as a bug', async () => {
  const bridge = await startBridge(ATTACHED);
  const { hostname, port } = new URL(bridge.url());
  const socket = connect(port, hostname);
  const headers = `Host: localhost\r\nAuthorization: Bearer ${OWNER_TOKEN}\r\nTransfer-Encoding: chunked`;
  socket.write(`POST /tasks/wait HTTP/1.1\r\n${headers}\r\n\r\n9\r\n{`);
  // A later request's round trip on each side of the hang-up lets the daemon get to it.
  await bridge.get('/tasks');
  await once(socket.end().resume(), 'close');
  await bridge.get('/tasks');
  expect(bridge.logs.filter(({ level }) => level === 'error')).toEqual([]);
});

test.each(['POST /nowhere', 'POST /hooks/none', 'DELETE /workers/none'])(
  'a large body that %s never reads does not cost the next request on its connection',
  async (route) => {
    const bridge = await startBridge(ATTACHED);
    const { hostname, port } = new URL(bridge.url());
    const socket = connect(port, hostname);
    const head = `HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${OWNER_TOKEN}\r\n`;
    socket.write(`${route} ${head}Content-Length: 600000\r\n\r\n${'x'.repeat(600_000)}`);
    socket.write(`GET /healthz ${head}Connection: close\r\n\r\n`);
    expect((await text(socket)).match(/HTTP\/1.1 \d+/g)).toEqual(['HTTP/1.1 404', 'HTTP/1.1 200']);
  },
);
