import { expect, test } from 'vitest';
import { ATTACHED, bridgeWithTask, startBridge } from '../support/bridge.ts';
import { MODERN } from '../support/client.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';

const ERAS = [
  ['a handshake', {}],
  ['2026-07-28', MODERN],
];

const post = (bridge, body) =>
  fetch(`${bridge.url()}/mcp`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${OWNER_TOKEN}`,
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
    },
    body: typeof body === 'string' ? body : JSON.stringify({ jsonrpc: '2.0', id: 1, ...body }),
  });

test.each(['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25'])(
  'revision %s is served',
  async (protocolVersion) => {
    const params = { protocolVersion, capabilities: {}, clientInfo: { name: 'test', version: '1' } };
    const response = await post(await startBridge(ATTACHED), { method: 'initialize', params });
    expect(await response.text()).toContain(`"protocolVersion":"${protocolVersion}"`);
  },
);

test('revision 2026-07-28 is served', async () => {
  const client = await (await startBridge(ATTACHED)).mcp(OWNER_TOKEN, MODERN);
  expect(client.getNegotiatedProtocolVersion()).toBe('2026-07-28');
});

test.each(ERAS)("a caller's list shows what it may call, and is short (%s)", async (_, options) => {
  const { bridge, worker } = await bridgeWithTask({
    tiers: { remote: { host: 'attached', description: 'Far away.' } },
  });
  const [owners, workers] = await Promise.all(
    [OWNER_TOKEN, worker.token].map(async (token) => (await (await bridge.mcp(token, options)).listTools()).tools),
  );
  expect(owners.map(({ name }) => name.replace('bridge_', ''))).toEqual([
    'send',
    'answer',
    'reply',
    'status',
    'wait',
    'cancel',
    'apply',
    'spawn',
    'stop',
  ]);
  expect(workers.map(({ name }) => name)).toEqual(['bridge_ask', 'bridge_reply', 'bridge_status']);
  expect(owners[0].inputSchema).toMatchObject({
    required: ['message'],
    properties: { wait_s: { default: 50, maximum: 3600 } },
  });
  expect(owners[7].description).toContain('remote (Far away.)');
  expect(JSON.stringify(owners).length).toBeLessThan(6000);
});

test("the owner's list leaves 1.2 kB of 8 to spare, and a worker is not shown the owner's fields", async () => {
  const description = 'Routine edits and tests, on a model that costs little.';
  const bridge = await startBridge((box) => ({
    tiers: {
      coder: box.scripted('headless', { description, isolation: 'worktree', apply: true }),
      reader: box.scripted('headless', { description, requires_context: true }),
      tester: box.scripted('headless', { description }),
      remote: { host: 'attached', description, delegates_to: ['reader'] },
    },
  }));
  const [owners, workers] = await Promise.all(
    [OWNER_TOKEN, (await bridge.attach()).token].map(
      async (token) => (await (await bridge.mcp(token)).listTools()).tools,
    ),
  );
  expect(Buffer.byteLength(JSON.stringify(owners))).toBeLessThanOrEqual(6800);
  const fieldsIn = (tools) => Object.keys(tools.find(({ name }) => name === 'bridge_delegate').inputSchema.properties);
  expect(fieldsIn(owners).filter((name) => !fieldsIn(workers).includes(name))).toEqual([
    'cwd',
    'base',
    'apply',
    'unprotect',
  ]);
});

test.each(ERAS)(
  'a blocking call sends progress, and comes back with the task id before 60 s (%s)',
  async (_, options) => {
    const bridge = await startBridge(ATTACHED);
    const { name } = await bridge.attach();
    const progress = [];
    const client = await bridge.mcp(OWNER_TOKEN, options);
    const calling = client.callTool(
      { name: 'bridge_send', arguments: { session: name, message: 'm' } },
      { onprogress: (note) => progress.push(note.progress) },
    );
    await expect.poll(async () => (await bridge.session(name)).queued).toBe(1);
    for (const count of [1, 2, 3]) {
      bridge.clock.jump(10_000);
      await expect.poll(() => progress).toContain(count);
    }
    bridge.clock.jump(20_000);
    expect((await calling).structuredContent).toMatchObject({ task_id: expect.any(String), outcome: 'queued' });
  },
);

test('a long result comes in pages that clients keep whole, and REST gives it at once', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const result = `${'a😀'.repeat(9000)}${'\x1b"é'.repeat(9000)}`;
  await worker.reply(id, result);
  const client = await bridge.mcp();
  const pages = [];
  for (let offset = 0; offset !== undefined; ) {
    const { content, structuredContent } = await client.callTool({
      name: 'bridge_status',
      arguments: { task_id: id, offset },
    });
    expect(Buffer.byteLength(content[0].text)).toBeLessThan(10_500);
    expect(structuredContent.result.isWellFormed()).toBe(true);
    pages.push(structuredContent.result);
    offset = structuredContent.next_offset;
  }
  expect(pages.join('')).toBe(result);
  const whole = await client.callTool({ name: 'bridge_status', arguments: { task_id: id, limit: 1_000_000 } });
  expect([whole.structuredContent.result, (await bridge.task(id)).result]).toEqual([result, result]);
});

test('the results of one wait share a page, and a long list is paged too', async () => {
  const bridge = await startBridge(ATTACHED);
  const worker = await bridge.attach();
  const ids = [];
  for (let count = 0; count < 40; count++) ids.push(await bridge.queue(worker.name, 'm'));
  for (let count = 0; count < 4; count++) await worker.reply((await worker.inbox()).task_id, 'x'.repeat(9000));
  const client = await bridge.mcp();
  const call = async (name, input) => (await client.callTool({ name, arguments: input })).structuredContent;

  const first = await call('bridge_status', {});
  const second = await call('bridge_status', { offset: first.next_offset });
  expect([...first.tasks, ...second.tasks].map(({ task_id }) => task_id).sort()).toEqual(ids.toSorted());
  const { tasks } = await call('bridge_wait', { task_ids: ids.slice(0, 4) });
  expect(tasks.map(({ next_offset, ...task }) => [JSON.stringify(task).length, next_offset])).toEqual(
    tasks.map(({ result }) => [2500, result.length]),
  );
  expect(tasks).toHaveLength(4);
});

test('what is not JSON-RPC gets a JSON-RPC error', async () => {
  const bridge = await startBridge(ATTACHED);
  const unparsed = await post(bridge, '{not json');
  expect([unparsed.status, (await unparsed.json()).error.code]).toEqual([400, -32700]);
  for (const body of ['', 'null', '7', '[]', '{}']) expect((await post(bridge, body)).status).toBe(400);
  expect(await (await post(bridge, { method: 'tools/call', params: { name: 'none' } })).text()).toContain('-32602');
  expect((await bridge.get('/mcp')).status).toBe(405);
});
