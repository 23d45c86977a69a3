import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { startBridge } from '../../../support/bridge.ts';
import {
  answering,
  CHAT,
  ending,
  gatewayIn,
  holdingWorker,
  hurried,
  KEY,
  MESSAGES,
  proxiedBridge,
  proxiedTier,
  RESPONSES,
  refusing,
  saying,
  sse,
  streaming,
} from '../../../support/proxied.ts';
import { sandbox } from '../../../support/sandbox.ts';

const delayOf = (task) => expect.poll(async () => (await task()).delay);

test('a task shows what it waits for, and the retry comes no sooner than Retry-After', async () => {
  const times = [];
  const timed = (handler) => (response, request) =>
    times.push(started.bridge.clock.now()) && handler(response, request);
  const started = await proxiedBridge(
    [timed(refusing(429, `Slow down, ${KEY}`, { 'retry-after': '120' })), timed(answering)],
    {},
    { settings: { mcp: { answers: 'brief' } } },
  );
  const { ask, task, bridge, gateway, id } = started;
  const events = await bridge.events();
  const first = ask();
  const message = `${gateway.host} answered 429: Slow down, [secret].`;
  await delayOf(task).toEqual({ reason: 'rate_limited', since: expect.any(String), message });
  await expect.poll(() => events.seen().at(-1)).toMatchObject({ task_id: id, delay: { reason: 'rate_limited' } });
  const { content } = await (await bridge.mcp()).callTool({ name: 'bridge_status', arguments: { task_id: id } });
  expect(content[0].text).toContain(message);

  const second = ask();
  bridge.clock.jump(115_000);
  expect((await hurried(bridge, Promise.all([first, second]))).map(({ status }) => status)).toEqual([200, 200]);
  expect(Math.min(times[1], times[2]) - times[0]).toBeGreaterThanOrEqual(120_000);
  await delayOf(task).toBeUndefined();
  expect((await task()).usage.turns).toBe(2);
  expect((await bridge.get(`/tasks/${id}/activity`)).body.entries).toContainEqual(
    expect.objectContaining({ text: 'rate_limited', detail: message }),
  );
  expect(JSON.stringify(bridge.logs)).not.toMatch(/Slow down|private prompt/);
});

test.each([
  ['a 503', CHAT, refusing(503, 'busy')],
  [
    "Groq's 400 for a call that it could not parse",
    CHAT,
    (response) => response.writeHead(400).end('{"error":{"code":"tool_use_failed"}}'),
  ],
  ['a dropped connection', CHAT, (response) => response.destroy()],
  ['an empty stream', CHAT, (response) => streaming(response).end()],
  [
    'an error as the first chunk',
    CHAT,
    (response) => streaming(response).end(sse({ error: { code: 502, message: 'no' } })),
  ],
  [
    'an error after the opening event',
    MESSAGES,
    (response) =>
      streaming(response).end(sse({ type: 'message_start' }, { type: 'error', error: { type: 'overloaded_error' } })),
  ],
  [
    'a failed response',
    RESPONSES,
    (response) =>
      streaming(response).end(
        sse(
          { type: 'response.created' },
          { type: 'response.failed', response: { error: { code: 'rate_limit_exceeded' } } },
        ),
      ),
  ],
])('%s is retried, unseen by the worker', async (_, route, failing) => {
  const { ask, bridge, gateway } = await proxiedBridge([failing, answering]);
  const { status, text } = await hurried(bridge, ask(route));
  expect([status, /Hello\./.test(text), /error|failed/.test(text), gateway.requests.length]).toEqual([
    200,
    true,
    false,
    2,
  ]);
});

test('nothing is retried once the worker has a part of the answer, and its stream ends with the cause', async () => {
  const broken = (response) => streaming(response).end(sse(saying('Half'), { error: { message: `lost ${KEY}` } }));
  const { ask, bridge, gateway, task } = await proxiedBridge(broken, { api: 'chat' });
  for (const route of [CHAT, MESSAGES, RESPONSES])
    expect((await hurried(bridge, ask(route))).text).toMatch(/Half.*"error".*lost \[secret\]/s);
  expect([gateway.requests.length, (await task()).usage]).toMatchObject([3, { turns: 3, estimated: true }]);
});

test('after retry_for, the task fails with the last error', async () => {
  const { ask, bridge, task, gateway } = await proxiedBridge(refusing(500, 'on fire', { 'retry-after-ms': '1' }), {
    retry_for: '5s',
  });
  expect((await hurried(bridge, ask())).status).toBe(402);
  expect((await task()).error).toEqual({
    code: 'model_error',
    message: expect.stringMatching(/retry_for, 5 s.*answered 500: on fire.*log/),
  });
  expect(gateway.requests.length).toSatisfy((tries) => tries > 1 && tries < 6);
});

test('a Retry-After beyond retry_for fails the task at once, and the next task tries again', async () => {
  const { ask, task, bridge, box } = await proxiedBridge([
    refusing(429, 'Come back tomorrow', { 'retry-after': '86400' }),
    answering,
  ]);
  await ask();
  expect((await task()).error.message).toContain('Come back tomorrow');
  expect((await (await holdingWorker(bridge, box)).ask()).status).toBe(200);
});

test.each([
  [401, `Invalid key ${KEY}`, /answered 401: Invalid key \[secret\]\. Put a valid token in KEY/],
  [402, 'Insufficient credits', /Insufficient credits\. Add credit/],
  [429, 'Insufficient balance or no resource package. Please recharge.', /Please recharge\. Add credit/],
  [404, 'The model `small` does not exist', /does not exist\. Correct the tier's `model`/],
  [307, '', /follows no redirect/],
])('a %i that no retry can cure fails the task at once, with what to do', async (status, words, message) => {
  const box = sandbox();
  const other = await gatewayIn(box, answering);
  const { ask, task, gateway } = await proxiedBridge(
    refusing(status, words, { location: other.url + CHAT }),
    { fallback: [{ base_url: other.url }] },
    { box },
  );
  expect((await ask()).status).toBe(402);
  expect((await task()).error).toEqual({ code: 'model_error', message: expect.stringMatching(message) });
  expect([gateway.requests.length, other.requests]).toEqual([1, []]);
});

test('a request that the gateway refuses is left to the agent, which may do without a feature', async () => {
  const { ask, task } = await proxiedBridge(refusing(400, `No such beta for ${KEY}`));
  expect(await ask(MESSAGES)).toEqual({ status: 400, text: expect.stringContaining('No such beta for [secret]') });
  expect((await task()).phase).toBe('running');
});

test('a fallback answers at the first failure, with its own key, model, API and price, and the task says so', async () => {
  const box = sandbox();
  const [useless, other] = [await gatewayIn(box, refusing(401, 'no')), await gatewayIn(box, answering)];
  const fallback = [
    { base_url: useless.url },
    { base_url: other.url, token_env: 'OTHER', model: 'spare', api: 'chat', price: { input: 1e5, output: 1e6 } },
  ];
  const { ask, task, gateway, bridge } = await proxiedBridge(
    refusing(429, 'Slow down', { 'retry-after': '60' }),
    { fallback, headers: { 'X-Team': 'tools' } },
    { box, env: { OTHER: 'the-other-key' } },
  );
  for (const _ of [1, 2]) expect((await ask(MESSAGES)).text).toContain('message_stop');
  expect(gateway.requests).toHaveLength(1);
  expect(other.requests[0]).toMatchObject({
    url: CHAT,
    body: { model: 'spare' },
    headers: { authorization: 'Bearer the-other-key' },
  });
  expect(JSON.stringify([useless, other].map(({ requests }) => requests[0].headers))).not.toMatch(
    new RegExp(`${KEY}|x-team`),
  );
  await expect.poll(task).toMatchObject({
    warning: `The fallback at ${other.host} was used. ${gateway.host} answered 429: Slow down.`,
    usage: { gateway: other.host, model: 'spare', cost_usd: 4 },
  });
  expect((await bridge.get('/usage')).body.tiers).toContainEqual(
    expect.objectContaining({ gateway: other.host, turns: 2 }),
  );
});

test.each([
  [
    MESSAGES,
    'messages',
    ({ content }) => [
      { role: 'user', content: 'Hi' },
      { role: 'assistant', content },
    ],
  ],
  [RESPONSES, 'input', ({ output }) => output],
])(
  "back at %s, the tier's own gateway is not sent the reasoning of a translated fallback",
  async (route, field, historyOf) => {
    const box = sandbox();
    const thought = { choices: [{ delta: { reasoning_content: 'Pondering.' } }] };
    const other = await gatewayIn(box, (response) => streaming(response).end(sse(thought, saying('Said.'), ending())));
    const { ask, gateway } = await proxiedBridge(
      [refusing(503, 'busy'), answering],
      { fallback: [{ base_url: other.url, api: 'chat' }] },
      { box },
    );
    const { text } = await ask(route, { stream: false });
    expect(text).toContain('Pondering.');
    await ask(route, { [field]: historyOf(JSON.parse(text)) });
    expect(JSON.stringify(gateway.requests[1].body)).toMatch(/^(?!.*Pondering).*Said\./);
  },
);

test.each([
  [{ base_url: 'https://elsewhere.invalid' }, /fallback's base_url, elsewhere.invalid, is not on guard.allowlist/],
  [{ base_url: 'http://127.0.0.1:9', token_env: 'UNSET' }, /fallback's token_env, UNSET, is unset/],
  [{ base_url: 'http://127.0.0.1:9', headers_env: { 'X-Key': 'LOGIN' } }, /LOGIN holds a subscription login/],
])('promise 6: the fallback %j does not pass the guard', async (fallback, message) => {
  const box = sandbox();
  const t = proxiedTier(box, { url: 'http://127.0.0.1:9' }, { fallback: [fallback] });
  const bridge = await startBridge({ tiers: { t } }, { box, env: { KEY, LOGIN: 'sk-ant-oat01-abc' } });
  expect((await bridge.post('/workers', { tier: 't' })).body.error).toMatchObject({
    code: 'subscription_boundary',
    message: expect.stringMatching(message),
  });
});

test('tiers that share a gateway share its lowest max_concurrent, and calls take their turns in order', async () => {
  const box = sandbox();
  const gateway = await gatewayIn(box, () => {});
  const tiers = {
    a: proxiedTier(box, gateway, { max_concurrent: 1 }),
    b: proxiedTier(box, { url: `${gateway.url}/v1` }, { max_concurrent: 5 }),
  };
  const bridge = await startBridge({ tiers }, { box, env: { KEY } });
  const workers = [];
  for (const tier of 'abbb') workers.push(await holdingWorker(bridge, box, tier));
  const asking = [];
  for (const [seed, { ask, task }] of workers.entries()) {
    asking.push(ask(CHAT, { seed }));
    await (seed === 0 ? gateway.hasHad(1) : delayOf(task).toMatchObject({ reason: 'gateway_busy' }));
  }
  await bridge.cancel(workers[1].id);
  await asking[1];
  for (const at of [0, 1, 2]) {
    await gateway.hasHad(at + 1);
    answering(gateway.requests[at].response, gateway.requests[at]);
  }
  expect((await Promise.all(asking)).map(({ status }) => status)).toEqual([200, 402, 200, 200]);
  expect(gateway.requests.map(({ body }) => body.seed)).toEqual([0, 2, 3]);
  await delayOf(workers[3].task).toBeUndefined();
});

test.each([
  [
    MESSAGES,
    [
      { type: 'content_block_delta', delta: { text: 'Half' } },
      { type: 'message_delta', delta: { stop_reason: 'error' } },
      { type: 'message_stop' },
    ],
  ],
  [
    RESPONSES,
    [
      { type: 'response.output_text.delta', delta: 'Half' },
      { type: 'response.completed', response: { status: 'failed' } },
    ],
  ],
  [CHAT, [saying('Half'), { error: { message: 'Overloaded', code: 503 } }]],
])('after an answer at %s has broken off, the next call goes to the fallback', async (route, events) => {
  const box = sandbox();
  const other = await gatewayIn(box, answering);
  const { ask, gateway } = await proxiedBridge(
    (response) => streaming(response).end(sse(...events)),
    { fallback: [{ base_url: other.url }] },
    { box },
  );
  expect([(await ask(route)).text, (await ask(route)).text]).toEqual([
    expect.stringMatching(/Half.*"error"/s),
    expect.stringContaining('Hello.'),
  ]);
  expect(gateway.requests).toHaveLength(1);
});

test('a call that waits for its turn heeds the Retry-After of the call before it, and its wait is no part of retry_for', async () => {
  const { ask, bridge, gateway, task } = await proxiedBridge([() => {}, () => {}, refusing(503, 'busy'), answering], {
    max_concurrent: 1,
    retry_for: '70s',
  });
  const first = ask();
  await gateway.hasHad(1);
  const second = ask();
  await delayOf(task).toMatchObject({ reason: 'gateway_busy' });
  refusing(429, 'Slow down', { 'retry-after': '60' })(gateway.requests[0].response);
  await expect.poll(() => bridge.logs.filter(({ kind }) => kind === 'rate_limited')).toHaveLength(2);
  expect(gateway.requests).toHaveLength(1);

  bridge.clock.jump(60_000);
  await gateway.hasHad(2);
  bridge.clock.jump(600_000);
  answering(gateway.requests[1].response, gateway.requests[1]);
  expect((await hurried(bridge, Promise.all([first, second]))).map(({ status }) => status)).toEqual([200, 200]);
});

test('a secret header is redacted even where the gateway quotes it without its scheme', async () => {
  const { ask, task } = await proxiedBridge(
    refusing(401, 'Unknown key second-secret'),
    { headers_env: { 'X-Key': 'SECOND' } },
    { env: { SECOND: 'Bearer second-secret' } },
  );
  await ask();
  expect((await task()).error.message).toContain('Unknown key [secret]');
});

test('a 404 at a path that has worked is retried, and a deadline that passes meanwhile names it', async () => {
  const { ask, task, bridge, id } = await proxiedBridge(
    [answering, (response) => response.writeHead(404).end('Not Found')],
    { retry_for: '2h' },
  );
  await ask();
  const asking = ask();
  await delayOf(task).toMatchObject({ reason: 'gateway_error' });
  bridge.clock.jump(3_600_000);
  await asking;
  expect((await bridge.end(id)).error).toEqual({
    code: 'deadline_exceeded',
    message: expect.stringContaining('answered 404'),
  });
});

test('an error is read although it is compressed, and a key in it is redacted although it is escaped', async () => {
  const body = gzipSync('{"why":"Unknown key some\\/slashed-key"}');
  const { ask, task } = await proxiedBridge(
    (response) => response.writeHead(401, { 'content-encoding': 'gzip' }).end(body),
    {},
    { env: { KEY: 'some/slashed-key' } },
  );
  await ask();
  expect((await task()).error.message).toContain('Unknown key [secret]');
});
