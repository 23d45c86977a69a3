// Each limit, just under and just over. The suites for queues, waits, delegation and hosts hold the rest.
import { expect, test } from 'vitest';
import { ATTACHED, bridgeWithTask, startBridge } from '../support/bridge.ts';
import { refusal } from '../support/client.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';
import { halfClosed, rawClient, request, toolCall } from '../support/socket.ts';

const letters = (most) => ['é'.repeat(most), 'é'.repeat(most + 1)];
const list = (most, item) => [Array(most).fill(item), Array(most + 1).fill(item)];
const NOT_EMPTY = ['x', ''];
const SAFE = Number.MAX_SAFE_INTEGER;

const send = (w, more) => w.bridge.post(`/sessions/${w.name}/messages`, { message: 'm', wait_s: 0, ...more });
const delegate = (w, more) => w.bridge.post('/delegations', { target: 'none', task: 't', ...more });
const spawn = (w, more) => w.bridge.post('/workers', { tier: 'none', ...more });
const wait = (w, more) => w.bridge.post('/tasks/wait', { task_ids: ['none'], ...more });
const asWorker = (path, usual) => (w, more) => w.worker.post(`/tasks/${w.id}/${path}`, { ...usual, ...more });
const get = (path) => (w, more) => w.bridge.get(`${path.replace(':id', w.id)}?${new URLSearchParams(more)}`);
const inPath = (path) => (w, more) => w.bridge.get(path.replace('*', Object.values(more)[0]));
const inContext = (w, more) => delegate(w, { context: [more] });
const report = asWorker('activity');
const ask = asWorker('questions', { wait_s: 0 });
const answer = (w, more) => w.bridge.post(`/tasks/${w.id}/answer`, more);
const idempotent = (w, { request_id }) =>
  w.bridge.post(
    `/sessions/${w.name}/messages`,
    { message: 'm', wait_s: 0 },
    { headers: { 'idempotency-key': request_id } },
  );
async function entropicAsk(w, more) {
  const { view } = await w.socket.call('entropic.ask', { prompt: 'p', tier: 'none', ...more });
  return { status: { invalid_request: 400, unknown_tier: 404 }[view.error.code], body: view };
}

// [call, field, [the last value that is taken, the first that is not], the status of the former]
// biome-ignore format: a table
const BOUNDS = [
  [send, 'message', NOT_EMPTY, 202],
  [send, 'timeout_s', [0.001, 0.0009], 202],
  [send, 'timeout_s', [31_536_000, 31_536_000.5], 202],
  [send, 'request_id', letters(200), 202],
  [send, 'request_id', NOT_EMPTY, 202],
  [idempotent, 'request_id', ['k'.repeat(200), 'k'.repeat(201)], 202],
  [wait, 'wait_s', [0, -0.001], 404],
  [wait, 'wait_s', [280, 280.001], 404],
  [wait, 'task_ids', list(1000, 'none'), 404],
  [wait, 'task_ids', [['none'], []], 404],
  [inPath('/tasks/*'), 'task_id', letters(200), 404],
  [inPath('/sessions/*/status'), 'session', letters(200), 404],
  [get('/tasks/:id'), 'offset', [0, -1], 202],
  [get('/tasks/:id'), 'limit', [1, 0], 202],
  [get('/activity'), 'limit', [1000, 1001], 200],
  [get('/activity'), 'limit', [0, -1], 200],
  [get('/tasks/:id/activity'), 'after', [SAFE, SAFE + 1], 200],
  [spawn, 'name', ['n'.repeat(64), 'n'.repeat(65)], 404],
  [spawn, 'name', NOT_EMPTY, 404],
  [spawn, 'tier', letters(200), 404],
  [spawn, 'cwd', letters(4096), 404],
  [spawn, 'cwd', NOT_EMPTY, 404],
  [delegate, 'task', NOT_EMPTY, 404],
  [delegate, 'max_turns', [1, 0], 404],
  [delegate, 'max_turns', [-1, -2], 404],
  [delegate, 'context', list(200, { path: 'a' }), 404],
  [inContext, 'path', letters(4096), 404],
  [inContext, 'lines', letters(200), 404],
  [inContext, 'note', letters(4000), 404],
  [ask, 'question', letters(8000), 200],
  [ask, 'question', NOT_EMPTY, 409],
  [answer, 'question_id', letters(200), 409],
  [report, 'entries', list(100, { kind: 'text', text: 't' }), 204],
  [report, 'usage', [{ turns: SAFE }, { turns: SAFE + 1 }], 204],
  [entropicAsk, 'session', letters(200), 404],
  [entropicAsk, 'workspace', letters(4095).map((name) => `/${name}`), 404],
];

test("each bound of an operation's input takes its last value, and refuses the next by the field's name", async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const world = { bridge, worker, id, name: worker.name, socket: await rawClient(await bridge.socketPath()) };
  for (const [call, field, [under, over], status] of BOUNDS) {
    const about = `${field}: ${JSON.stringify(under).slice(0, 20)}`;
    expect.soft((await call(world, { [field]: under })).status, about).toBe(status);
    expect
      .soft(await call(world, { [field]: over }), about)
      .toEqual(refusal(400, 'invalid_request', new RegExp(field)));
  }
});

const nested = (depth) => (depth ? { a: nested(depth - 1) } : 1);

test('limits.request_bytes holds for /mcp, for a body with no length, and for a line on the socket', async () => {
  const bridge = await startBridge({ ...ATTACHED, limits: { request_bytes: 1000 } });
  const ping = (bytes) => request(1, 'ping').trim().padEnd(bytes);
  const headers = {
    authorization: `Bearer ${OWNER_TOKEN}`,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
  };
  for (const bodyOf of [ping, (bytes) => new Blob([ping(bytes)]).stream()]) {
    const post = async (bytes) =>
      (await fetch(`${bridge.url()}/mcp`, { method: 'POST', body: bodyOf(bytes), duplex: 'half', headers })).status;
    expect([await post(1000), await post(1001)]).toEqual([200, 413]);
  }
  const path = await bridge.socketPath();
  expect(await halfClosed(path, `${ping(1000)}\n`)).toMatchObject([{ id: 1, result: {} }]);
  expect(await halfClosed(path, `${ping(1001)}\n`)).toMatchObject([
    { error: { message: expect.stringMatching(/^too_large/) } },
  ]);
});

test('limits.json_depth holds at its highest, and an envelope may be 1,024 levels deep', async () => {
  const { bridge, id } = await bridgeWithTask({ limits: { json_depth: 1000 } });
  const path = await bridge.socketPath();
  const reply = (depth) => toolCall(1, 'bridge_reply', { task_id: id, result: 'r', data: nested(depth - 1) });
  const answerAt = async (depth) => (await halfClosed(path, reply(depth))).find(({ method }) => !method);
  const [taken, over, last, unread] = await Promise.all([1000, 1001, 1022, 1023].map(answerAt));
  expect(taken.result.structuredContent.status).toBe('done');
  for (const { result } of [over, last]) expect(result.structuredContent.error.message).toContain('1000 levels');
  const error = { code: -32700, message: expect.stringContaining('1024 levels') };
  expect(unread.error).toEqual(error);
  expect(await bridge.post('/mcp', reply(1023))).toMatchObject({ status: 400, body: { error } });
  expect((await bridge.task(id)).data).toEqual(nested(999));
});

test("limits.queued_tasks bounds the delegations that wait for a place, and a task's children", async () => {
  const bridge = await startBridge((box) => ({
    limits: { queued_tasks: 2 },
    worker: { max: 1 },
    tiers: { remote: { host: 'attached', delegates_to: ['t'] }, t: box.scripted('headless') },
  }));
  const worker = await bridge.attach();
  await bridge.queue(worker.name, 'the task');
  await worker.inbox();
  const hold = { target: 't', task: 'hold', wait_s: 0 };
  for (const _ of ['runs', 'waits', 'waits']) expect((await bridge.post('/delegations', hold)).status).toBe(202);
  expect(await bridge.post('/delegations', hold)).toEqual(refusal(429, 'queue_full', /2 delegations/));
  for (const task of ['one', 'two']) expect((await worker.delegate('t', task)).result).toBe(task);
  expect(await worker.post('/delegations', hold)).toEqual(refusal(429, 'queue_full', /2 times/));
});

test('a page over MCP holds 10,000 bytes of a task, and not one character more', async () => {
  const bridge = await startBridge(ATTACHED);
  const worker = await bridge.attach();
  const socket = await rawClient(await bridge.socketPath());
  async function readerOf(result) {
    const task_id = await bridge.queue(worker.name, 'm');
    await worker.reply((await worker.inbox()).task_id, result);
    return async (more) => (await socket.call('bridge_status', { task_id, ...more })).view;
  }
  const extent = (view) => [view.result.length, view.next_offset];
  for (const letter of ['x', 'é']) {
    const read = await readerOf(letter.repeat(20_000));
    const { next_offset: fits, ...first } = await read();
    const bytesWith = (count) => Buffer.byteLength(JSON.stringify({ ...first, result: letter.repeat(count) }));
    expect(first.result).toBe(letter.repeat(fits));
    expect([bytesWith(fits - 1) < 10_000, bytesWith(fits) >= 10_000]).toEqual([true, true]);
    expect(extent(await read({ offset: 20_000 - fits }))).toEqual([fits, undefined]);
    expect(extent(await read({ offset: 19_999 - fits }))).toEqual([fits, 19_999]);
  }
  const page = async (result, more) => extent(await (await readerOf(result))(more));
  expect(await page('abc', { limit: 3 })).toEqual([3, undefined]);
  expect(await page('abc', { limit: 2 })).toEqual([2, 2]);
  expect(await page('abc', { offset: 2 })).toEqual([1, undefined]);
  expect(await page('abc', { offset: 3 })).toEqual([0, undefined]);
});

test('a list holds 33 tasks over MCP and 1,000 over REST, whatever `limit` asks for', async () => {
  const bridge = await startBridge({ ...ATTACHED, limits: { queued_tasks: 1001 } });
  const { name: session } = await bridge.attach();
  const socket = await rawClient(await bridge.socketPath());
  const add = (length) =>
    Promise.all(Array.from({ length }, () => socket.call('bridge_send', { session, message: 'm', wait_s: 0 })));
  const size = ({ tasks, next_offset }) => [tasks.length, next_offset];
  const overMcp = async () => size((await socket.call('bridge_status')).view);
  const overRest = async () => size((await bridge.get('/tasks?limit=5000')).body);
  for (const [more, read, expected] of [
    [33, overMcp, [33, undefined]],
    [1, overMcp, [33, 33]],
    [966, overRest, [1000, undefined]],
    [1, overRest, [1000, 1000]],
  ]) {
    await add(more);
    expect(await read()).toEqual(expected);
  }
});
