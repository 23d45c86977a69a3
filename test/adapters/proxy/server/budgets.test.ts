import { expect, test } from 'vitest';
import { parseConfig } from '../../../../src/adapters/config/parse.ts';
import { memoryStore } from '../../../../src/adapters/storage/memory.ts';
import { BridgeError } from '../../../../src/core/util/errors.ts';
import { startBridge } from '../../../support/bridge.ts';
import { refusal } from '../../../support/client.ts';
import { commandLine, serve, writeConfig } from '../../../support/process.ts';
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
  saying,
  sse,
  streaming,
} from '../../../support/proxied.ts';
import { sandbox } from '../../../support/sandbox.ts';

/** With this, one call of `answering` costs a cent. */
const price = { input: 900, output: 1000 };
const DAY_MS = 86_400_000;

const reporting = (events, headers) => (response) => streaming(response, headers).end(sse(...events));
const chatUsage = (more) => [saying('Hi'), ending({ prompt_tokens: 1000, completion_tokens: 100, ...more })];
const CACHED = { prompt_tokens_details: { cached_tokens: 600 } };

test.each([
  [CHAT, chatUsage(CACHED)],
  [
    MESSAGES,
    [
      {
        type: 'message_start',
        message: {
          usage: {
            input_tokens: 300,
            cache_creation_input_tokens: 100,
            cache_read_input_tokens: 600,
            output_tokens: 1,
          },
        },
      },
      { type: 'content_block_delta', delta: { text: 'Hi' } },
      { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { input_tokens: 0, output_tokens: 100 } },
      { type: 'message_stop' },
    ],
  ],
  [
    RESPONSES,
    [
      {
        type: 'response.completed',
        response: { usage: { input_tokens: 1000, output_tokens: 100, input_tokens_details: { cached_tokens: 600 } } },
      },
    ],
  ],
])(
  'promise 11: a call at %s is counted before its answer ends, in the task and in the totals',
  async (route, events) => {
    const { ask, task, bridge, gateway, token, id } = await proxiedBridge(reporting(events), {
      price: { input: 1, cached_input: 0.1, output: 10 },
      budget: { day_usd: 5 },
    });
    await ask(route);
    await bridge.as(token).post(`/tasks/${id}/activity`, { usage: { turns: 9, input_tokens: 9999 } });
    const usage = {
      gateway: gateway.host,
      model: 'small',
      turns: 1,
      input_tokens: 1000,
      cached_tokens: 600,
      output_tokens: 100,
      cost_usd: 0.00146,
    };
    expect((await task()).usage).toEqual(usage);
    expect((await bridge.get('/usage')).body).toMatchObject({
      tiers: [usage],
      today: [{ tier: 't', tokens: 1100, cost_usd: 0.00146, day_usd: 5 }],
    });
    const metrics = ['tier_cost_usd_total', 'tier_cached_tokens_total', 'tier_day_cost_usd', 'tier_day_budget_usd'];
    expect(await Promise.all(metrics.map((name) => bridge.metric(`${name}{tier="t"}`)))).toEqual([
      0.00146, 600, 0.00146, 5,
    ]);
  },
);

test.each([
  ['the price', { price: { input: 1, output: 10 }, model: 'gpt-4o' }, reporting(chatUsage({ cost: 7 })), 0.002],
  ["the gateway's report", { model: 'gpt-4o' }, reporting(chatUsage({ cost: 7 })), 7],
  [
    "OpenRouter's report of the user's own key",
    {},
    reporting(chatUsage({ cost: 0.5, is_byok: true, cost_details: { upstream_inference_cost: 4 } })),
    4.5,
  ],
  ["LiteLLM's header", { model: 'gpt-4o' }, reporting(chatUsage(), { 'x-litellm-response-cost': '3e-2' }), 0.03],
  ['the table', { model: 'openai/gpt-4o' }, reporting(chatUsage()), 0.0035],
  ['nowhere, for an unknown model', {}, reporting(chatUsage()), undefined],
  ['nowhere, for a model that runs here', { model: 'gpt-oss-20b' }, reporting(chatUsage()), undefined],
  ['nowhere, for a model that may run here', { model: 'deepseek-r1' }, reporting(chatUsage()), undefined],
])('the cost comes from %s', async (_, tier, handler, cost) => {
  const { ask, task } = await proxiedBridge(handler, tier);
  await ask();
  const { cost_usd, cached_tokens, estimated } = (await task()).usage;
  expect([cost_usd, cached_tokens, estimated]).toEqual([cost, undefined, undefined]);
});

test('tokens that the gateway does not report are estimated, and an image counts by its kind and not by its bytes', async () => {
  const { ask, task, gateway } = await proxiedBridge(reporting([saying('word '.repeat(80)), ending()]));
  const image = { type: 'image_url', image_url: { url: `data:image/png;base64,${'A'.repeat(1e6)}` } };
  await ask(CHAT, { messages: [{ role: 'user', content: [image] }] });
  expect(gateway.requests[0].body.stream_options).toEqual({ include_usage: true });
  expect((await task()).usage).toMatchObject({
    estimated: true,
    output_tokens: 100,
    input_tokens: expect.toSatisfy((n) => n > 1000 && n < 2000),
  });
});

test.each([
  [{ task_tokens: 25 }, /has spent 33 tokens, and budget.task_tokens is 25/],
  [{ task_usd: 0.03 }, /has spent \$0.03, and budget.task_usd is 0.03/],
  [{ day_tokens: 33 }, /tier "t" has spent 33 tokens/],
  [{ day_usd: 0.021 }, /budget.day_usd is 0.021/],
])('promise 11: under %j, no call starts once it is spent', async (budget, message) => {
  const { ask, task, gateway } = await proxiedBridge(answering, { price, budget });
  for (const _ of [1, 2, 3]) expect((await ask()).status).toBe(200);
  expect((await task()).phase).toBe('running');
  for (const [route, status] of [
    [CHAT, 402],
    [MESSAGES, 402],
    [RESPONSES, 400],
  ])
    expect(await ask(route)).toEqual({ status, text: expect.stringContaining('The budget is spent.') });
  expect((await task()).error).toEqual({ code: 'budget_exceeded', message: expect.stringMatching(message) });
  expect(gateway.requests).toHaveLength(3);
});

test('promise 11: an answer that fails before the worker has any of it is counted, and its retries keep to the budget', async () => {
  const call = { choices: [{ delta: { tool_calls: [{ function: { name: 'write', arguments: '{"a":' } }] } }] };
  const failing = reporting([
    call,
    { error: { message: 'fell over' }, usage: { prompt_tokens: 500, completion_tokens: 100 } },
  ]);
  const { ask, task, gateway, bridge } = await proxiedBridge(failing, { budget: { task_tokens: 1000 } });
  await hurried(bridge, ask());
  expect([await task(), gateway.requests.length]).toMatchObject([
    { error: { code: 'budget_exceeded' }, usage: { turns: 2, input_tokens: 1000 } },
    2,
  ]);
});

test('promise 11: a call waits out a store that is down, and a commit whose answer was lost is charged once', async () => {
  const inner = memoryStore();
  const down = () => new BridgeError('storage_unavailable', 'The store is down.');
  let [readsToFail, answersToLose] = [0, 0];
  const store = {
    ...inner,
    get: (key) => (key.startsWith('token') && readsToFail-- > 0 ? Promise.reject(down()) : inner.get(key)),
    async commit(commit) {
      const isDone = await inner.commit(commit);
      if (isDone && commit.writes.has('day:t') && answersToLose-- > 0) throw down();
      return isDone;
    },
  };
  const { ask, task, bridge } = await proxiedBridge(answering, {}, { store });
  [readsToFail, answersToLose] = [2, 1];
  expect((await hurried(bridge, ask())).status).toBe(200);
  expect([(await task()).usage.turns, (await bridge.get('/usage')).body.today[0].tokens, answersToLose]).toEqual([
    1, 11, 0,
  ]);
});

test('a call that has waited for its turn is checked against what was spent meanwhile', async () => {
  const { ask, gateway } = await proxiedBridge(answering, { max_concurrent: 1, budget: { task_tokens: 20 } });
  await Promise.all(Array.from({ length: 10 }, () => ask()));
  expect(gateway.requests).toHaveLength(2);
});

test("calls after a reply count for its task and keep to that task's budget, and the next task has its own", async () => {
  const { ask, task, bridge, token, id, session } = await proxiedBridge(answering, { budget: { task_tokens: 20 } });
  await ask();
  process.kill((await bridge.session(session)).pid, 'SIGUSR2');
  await bridge.end(id);
  expect([(await ask()).status, (await ask()).status]).toEqual([200, 402]);
  expect(await task()).toMatchObject({ phase: 'done', usage: { turns: 2 } });
  const next = await bridge.queue(session, 'hold');
  await bridge.reachesPhase(next, 'running');
  expect((await ask()).status).toBe(200);
  expect((await bridge.as(token).task(next)).usage.turns).toBe(1);
});

test("a child is charged to its own tier's day, and to the budget of every task above it", async () => {
  const box = sandbox();
  const gateway = await gatewayIn(box, answering);
  const tiers = {
    top: proxiedTier(box, gateway, { price, budget: { task_usd: 0.03 }, delegates_to: ['middle'] }),
    middle: proxiedTier(box, gateway, { price, delegates_to: ['low'] }),
    low: proxiedTier(box, gateway, { price }),
  };
  const bridge = await startBridge({ tiers }, { box, env: { KEY } });
  const top = await holdingWorker(bridge, box, 'top');
  let [token, child] = [top.token];
  for (const tier of ['middle', 'low']) {
    child = (await bridge.as(token).delegate(tier, 'hold', { wait_s: 0 })).task_id;
    await bridge.reachesPhase(child, 'running');
    token = box.journal('token').at(-1);
  }
  const askAsChild = async () => (await top.ask(CHAT, {}, { headers: { authorization: `Bearer ${token}` } })).status;
  await top.ask();
  expect([await askAsChild(), await askAsChild(), await askAsChild()]).toEqual([200, 200, 402]);
  expect((await bridge.task(child)).error).toEqual({
    code: 'budget_exceeded',
    message: expect.stringContaining(`${top.id}, with its children,`),
  });
  expect((await top.ask()).status).toBe(402);
  expect(await top.task()).toMatchObject({
    error: { code: 'budget_exceeded' },
    usage: { cost_usd: 0.01, children_cost_usd: 0.02 },
  });
  expect((await bridge.get('/usage')).body.today).toMatchObject([
    { tier: 'top', cost_usd: 0.01 },
    { tier: 'low', cost_usd: 0.02 },
  ]);
});

test('a tier whose day is spent takes no task until the next UTC day', async () => {
  const { ask, bridge, session, id } = await proxiedBridge(answering, { budget: { day_tokens: 5 } });
  await ask();
  await bridge.cancel(id);
  const refused = refusal(429, 'budget_exceeded', /00:00 UTC/);
  expect(await bridge.post('/delegations', { target: 't', task: 'more' })).toEqual(refused);
  expect(await bridge.post(`/sessions/${session}/messages`, { message: 'more' })).toEqual(refused);
  await bridge.reachesState(session, 'idle');
  bridge.clock.jump(DAY_MS - (bridge.clock.now() % DAY_MS));
  expect((await bridge.send(session, 'more')).result).toBe('more');
  expect((await bridge.get('/usage')).body.today).toMatchObject([{ tokens: 0, day_tokens: 5 }]);
});

test("promise 11: a day's spend survives kill -9, and `status` shows it against the budget", async () => {
  const box = sandbox();
  const gateway = await gatewayIn(box, answering);
  writeConfig(box, { tiers: { t: proxiedTier(box, gateway, { price, budget: { day_usd: 0.01 } }) } });
  const first = await serve(box, { env: { KEY } });
  await (await holdingWorker(first, box)).ask();
  await first.kill('SIGKILL');
  const second = await serve(box, { env: { KEY } });
  expect(await second.post('/delegations', { target: 't', task: 'more' })).toEqual(refusal(429, 'budget_exceeded'));
  expect((await commandLine(box)(['status'])).stdout).toMatch(
    /COST\n.*\$0\.01\n\nToday \(UTC\), t: \$0\.01 of \$0\.01, 11 tokens\./,
  );
});

test.each([
  [{}, /price of small at 127.0.0.1:9/],
  [{ price, fallback: [{ base_url: 'http://127.0.0.1:8', model: 'spare' }] }, /price of spare at 127.0.0.1:8/],
])('a dollar budget with no known price is refused: %j', async (tier, message) => {
  const box = sandbox();
  const t = proxiedTier(box, { url: 'http://127.0.0.1:9' }, { budget: { task_usd: 1 }, ...tier });
  const bridge = await startBridge({ tiers: { t } }, { box, env: { KEY } });
  expect(await bridge.post('/delegations', { target: 't', task: 'go' })).toEqual(
    refusal(400, 'invalid_request', message),
  );
  expect(await bridge.post('/sessions/default/messages', { message: 'go' })).toEqual(
    refusal(400, 'invalid_request', message),
  );
});

test.each([
  [
    { agent: 'codex', api: 'messages' },
    /codex agent cannot use api: messages; its gateways must speak responses or chat/,
  ],
  [{ agent: 'builtin', fallback: [{ base_url: 'http://localhost', api: 'responses' }] }, /cannot use api: responses/],
  [{ agent: 'custom', command: ['x'], budget: { task_tokens: 1 } }, /budget needs proxy: true/],
  [{ agent: 'custom', command: ['x'], proxy: true, base_url: 'none' }, /needs a gateway/],
  [{ host: 'attached', max_concurrent: 1 }, /max_concurrent cannot hold for an attached worker/],
  [{ proxy: false }, /always uses the proxy/],
  [{ budget: { task_usd: '$5' } }, /number of dollars/],
  [{ budget: { day_usd: 0 } }, /above zero/],
  [{ price: { input: 1 } }, /Expected "output"/],
  [{ headers: { Host: 'elsewhere' } }, /sets this header itself/],
  [{ headers: { 'X-Team': 'a\nb' } }, /one line/],
])('the tier %j is a config error', (t, message) => {
  expect(() => parseConfig({ tiers: { t } })).toThrow(message);
});
