import { once } from 'node:events';
import { existsSync, lstatSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { ATTACHED, bridgeWithTask, startBridge } from '../support/bridge.ts';
import { MODERN } from '../support/client.ts';
import { serve, writeConfig } from '../support/process.ts';
import { sandbox } from '../support/sandbox.ts';
import { halfClosed, rawClient, request, sdkClient, stalledClient, toolCall } from '../support/socket.ts';

const modeOf = (path) => statSync(path).mode & 0o777;
const SUBSCRIBERS = 'subscribers{door="socket"}';

test.each(['state', 'long-'.repeat(30)])(
  'the socket is private, and only the owner is told where (%#)',
  async (name) => {
    const bridge = await startBridge((box) => ({ ...ATTACHED, state_dir: join(box.dir, name) }));
    const path = await bridge.socketPath();
    expect([modeOf(path), modeOf(dirname(path))]).toEqual([0o600, 0o700]);
    expect(await halfClosed(path, request(1, 'ping'))).toMatchObject([{ id: 1, result: {} }]);
    expect(bridge.logs).toContainEqual(expect.objectContaining({ socket: path }));
    expect((await bridge.as(undefined).get('/healthz')).body.socket).toBeUndefined();
  },
);

test('a stale socket is replaced, and anything else is left alone with a clear error', async () => {
  const box = sandbox();
  const [path, link, file] = ['sock', 'link', 'file'].map((name) => join(box.dir, name));
  const startAt = (path) => startBridge({ ...ATTACHED, socket: { path } });
  writeConfig(box, { socket: { path } });
  const first = await serve(box);
  await expect(startAt(path)).rejects.toThrow(/in use by a live daemon/);
  expect(await halfClosed(path, request(1, 'ping'))).toHaveLength(1);
  await first.kill('SIGKILL');

  symlinkSync(path, link);
  writeFileSync(file, 'mine');
  await expect(startAt(link)).rejects.toThrow(/a symlink/);
  await expect(startAt(file)).rejects.toThrow(/not a socket/);
  await expect(startAt(join(box.dir, 'x'.repeat(120)))).rejects.toThrow(/socket\.path.*shorter/);
  expect([lstatSync(link).isSymbolicLink(), readFileSync(file, 'utf8'), existsSync(path)]).toEqual([
    true,
    'mine',
    true,
  ]);
  await startAt(path);
  expect(await halfClosed(path, request(1, 'ping'))).toHaveLength(1);
});

test("a folder of the user's own keeps its mode, with a warning", async () => {
  const folder = join(sandbox().dir, 'open');
  mkdirSync(folder, { mode: 0o755 });
  const bridge = await startBridge({ ...ATTACHED, socket: { path: join(folder, 's') } });
  expect([modeOf(folder), modeOf(join(folder, 's'))]).toEqual([0o755, 0o600]);
  expect(bridge.logs).toContainEqual(expect.objectContaining({ level: 'warn', folder }));
});

test('split and joined lines work, and a bad or oversized one costs only itself', async () => {
  const bridge = await startBridge({ ...ATTACHED, limits: { request_bytes: 1000 } });
  const { socket, heard } = await rawClient(await bridge.socketPath());
  const split = Buffer.from(toolCall('é', 'entropic.context_count'));
  for (const byte of split) await new Promise((written) => socket.write(Buffer.of(byte), written));
  socket.write(`not json\n\r\n${request(2, 'shutdown')}[]\n{"id":3}\n${request(4, 'exit').replace('\n', '\r\n')}`);
  socket.write(Buffer.from('"\xff"\n', 'latin1'));
  socket.write('x'.repeat(5000));
  // The refusal does not wait for the line to end.
  await expect.poll(() => heard).toHaveLength(8);
  socket.write(`${'x'.repeat(1e6)}\n${request(5, 'ping')}`);
  await expect.poll(() => heard).toHaveLength(9);
  expect(heard.map(({ id, error }) => `${id} ${error?.code ?? 'ok'}`).sort()).toEqual(
    ['é ok', 'null -32700', '2 ok', 'null -32600', '3 -32600', '4 ok', 'null -32700', 'null -32600', '5 ok'].sort(),
  );
});

test('a client that half-closes gets every answer, even to a last line with no newline', async () => {
  const bridge = await startBridge(ATTACHED);
  const worker = await bridge.attach();
  const ask = (prompt) => toolCall(1, 'entropic.ask', { session: worker.name, prompt });
  const answers = halfClosed(await bridge.socketPath(), ask('one') + ask('two').trim());
  for (const _ of [1, 2]) {
    const { task_id, message } = await worker.inbox();
    await worker.reply(task_id, message);
  }
  expect((await answers).map(({ result }) => result.content[0].text).sort()).toEqual(['one', 'two']);
});

test('promise 2: a client that hangs up frees its wait, and leaves its task running and unread', async () => {
  const bridge = await startBridge(ATTACHED);
  const worker = await bridge.attach();
  const [client, other] = [await rawClient(await bridge.socketPath()), await rawClient(await bridge.socketPath())];
  void client.call('entropic.ask', { session: worker.name, prompt: 'task' });
  const { task_id } = await worker.inbox();
  client.socket.destroy();
  await expect.poll(async () => [await bridge.metric('open_waits'), await bridge.metric(SUBSCRIBERS)]).toEqual([0, 1]);
  await worker.reply(task_id, 'kept');
  expect((await bridge.get('/tasks')).body.tasks).toMatchObject([{ task_id, status: 'done' }]);
  await expect.poll(other.notes).toMatchObject([{ progressToken: task_id }]);
});

test('many clients have many calls in flight, and a large answer drops nobody', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const clients = await Promise.all(Array.from({ length: 20 }, async () => rawClient(await bridge.socketPath())));
  const waits = clients.flatMap((client) => [1, 2, 3].map(() => client.call('bridge_wait', { task_ids: [id] })));
  await expect.poll(() => bridge.metric('open_waits')).toBe(60);
  await worker.reply(id, 'x'.repeat(3_000_000));
  for (const { view } of await Promise.all(waits)) expect(view.tasks).toMatchObject([{ status: 'done' }]);
  const whole = await Promise.all([1, 2].map(() => clients[0].call('entropic.ask_status', { task_id: id })));
  expect(whole.map(({ text }) => JSON.parse(text).result.length)).toEqual([3_000_000, 3_000_000]);
});

test.each([
  ['a handshake', {}],
  ['2026-07-28', MODERN],
])('the official client sees every tool, and carries on after a broadcast (%s)', async (_, options) => {
  const bridge = await startBridge(ATTACHED);
  const { name: session } = await bridge.attach();
  const client = await sdkClient(await bridge.socketPath(), options);
  const names = async (one) => (await one.listTools()).tools.map(({ name }) => name);
  const entropic = ['ask', 'ask_status', 'status', 'context_clear', 'context_count'].map((name) => `entropic.${name}`);
  expect(await names(client)).toEqual([...(await names(await bridge.mcp())), ...entropic]);

  const complained = new Promise((resolve) => Object.assign(client, { onerror: resolve }));
  const asked = await client.callTool({ name: 'entropic.ask', arguments: { session, prompt: 'x', async: true } });
  await bridge.cancel(asked.structuredContent.task_id);
  expect((await complained).message).toContain('unknown token');
  expect((await client.callTool({ name: 'entropic.context_count' })).content[0].text).toBe('0');
});

test('a stop wakes the blocked, closes idle and stalled clients, and removes the file', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  await worker.reply(id, 'x'.repeat(3_000_000));
  const path = await bridge.socketPath();
  const [idle, waiting, stalled] = [await rawClient(path), await rawClient(path), await stalledClient(path)];
  stalled.write(toolCall(1, 'entropic.ask_status', { task_id: id }));
  const asking = waiting.call('entropic.ask', { session: worker.name, prompt: 'never answered' });
  const { task_id } = await worker.inbox();
  const closed = Promise.all([idle, waiting].map(({ socket }) => once(socket, 'close')));
  await bridge.shutDown();
  await closed;
  expect(await asking).toMatchObject({
    isError: true,
    text: expect.stringContaining(task_id),
    view: { status: 'running' },
  });
  expect(existsSync(path)).toBe(false);
});

test('promise 8: beside a subscriber that never reads, another hears of 5,000 tasks, in flat memory', async () => {
  setFlagsFromString('--expose-gc');
  const bridge = await startBridge(ATTACHED);
  const { name: session } = await bridge.attach();
  const path = await bridge.socketPath();
  const healthy = await rawClient(path);
  await stalledClient(path);
  const heaps = [];
  for (let round = 0; round < 10; round++) {
    const ask = () => healthy.call('entropic.ask', { session, prompt: 'task', async: true });
    const ids = (await Promise.all(Array.from({ length: 500 }, ask))).map(({ view }) => view.task_id);
    await healthy.call('entropic.context_clear', { session });
    await expect.poll(() => healthy.heard.length).toBe(500);
    expect(
      healthy.heard
        .splice(0)
        .map(({ params }) => params.progressToken)
        .sort(),
    ).toEqual(ids.sort());
    runInNewContext('gc')();
    heaps.push(process.memoryUsage().heapUsed);
  }
  expect([await bridge.metric(SUBSCRIBERS), await bridge.metric('dropped_clients_total')]).toEqual([1, 1]);
  // The store is in memory, so the tasks themselves are a part of this.
  expect(heaps[9] - heaps[1]).toBeLessThan(20e6);
});
