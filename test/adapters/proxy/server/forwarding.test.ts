import { once } from 'node:events';
import { request } from 'node:http';
import { describe, expect, test } from 'vitest';
import { startBridge } from '../../../support/bridge.ts';
import { noTmux, suiteNeeding } from '../../../support/needs.ts';
import {
  answering,
  CHAT,
  ending,
  gatewayIn,
  KEY,
  MESSAGES,
  proxiedBridge,
  RESPONSES,
  refusing,
  saying,
  sse,
  streaming,
} from '../../../support/proxied.ts';
import { OWNER_TOKEN, sandbox } from '../../../support/sandbox.ts';

const ROUTES = [CHAT, MESSAGES, RESPONSES];

async function readUntil(reader, wanted) {
  let text = '';
  while (!text.includes(wanted)) text += Buffer.from((await reader.read()).value);
  return text;
}

test("promise 11: a worker holds no key, and the gateway gets the tier's key, model and headers", async () => {
  const tier = { headers: { 'X-Team': 'tools' }, headers_env: { 'X-Secret': 'SECOND' } };
  const { ask, env, token, gateway, bridge } = await proxiedBridge(answering, tier, {
    env: { SECOND: 'a-second-secret' },
  });
  const headers = {
    'anthropic-beta': 'new',
    'user-agent': 'agent/1',
    'x-api-key': token,
    cookie: 'a',
    'x-team': 'mine',
  };
  for (const route of ROUTES)
    expect(await ask(route, { models: ['dear'], temperature: 0 }, { headers })).toEqual({
      status: 200,
      text: expect.stringContaining('Hello.'),
    });

  expect(gateway.requests.map(({ url }) => url)).toEqual(ROUTES);
  for (const { body, headers } of gateway.requests) {
    expect([body.model, body.models, body.temperature]).toEqual(['small', undefined, 0]);
    expect(headers).toMatchObject({
      authorization: `Bearer ${KEY}`,
      'x-team': 'tools',
      'x-secret': 'a-second-secret',
      'user-agent': 'agent/1',
    });
    expect(JSON.stringify(headers)).not.toMatch(new RegExp(`${token}|cookie`));
  }
  expect(gateway.requests.map(({ headers }) => headers['anthropic-beta'])).toEqual([undefined, 'new', undefined]);
  expect(
    Object.keys(env)
      .filter((name) => env[name] === token)
      .sort(),
  ).toEqual(['ANTHROPIC_AUTH_TOKEN', 'BRIDGE_TOKEN', 'OPENAI_API_KEY']);
  expect(JSON.stringify([env, bridge.logs])).not.toMatch(new RegExp(`${gateway.host}|${KEY}|\\[secret|private prompt`));
});

test("with no model in the tier, the agent's choice is sent", async () => {
  const { ask, gateway } = await proxiedBridge(answering, { model: undefined });
  await ask();
  expect(gateway.requests[0].body.model).toBe('asked');
});

test("promise 11: only a live worker's token is taken, and only for model calls", async () => {
  const box = sandbox();
  const settings = { tiers: { direct: box.scripted('headless'), remote: { host: 'attached' } } };
  const { ask, bridge, gateway, session, token } = await proxiedBridge(answering, {}, { box, settings });
  await bridge.spawn('direct');
  const strangers = [OWNER_TOKEN, KEY, box.journal('token').at(-1), (await bridge.attach()).token, ''];
  for (const other of strangers)
    expect((await ask(CHAT, {}, { headers: { authorization: `Bearer ${other}` } })).status).toBe(401);
  for (const route of ['/v1/embeddings', '/v1/files', '/key/generate', `${CHAT}/x`, '/tasks'])
    expect((await ask(route)).status).toBe(404);
  for (const body of ['', '{"messages":', '[]', '{"messages":7}', `{"a":${'['.repeat(5000)}${']'.repeat(5000)}}`])
    expect((await ask(CHAT, body)).status).toBe(400);
  expect(
    JSON.parse((await ask(`${MESSAGES}/count_tokens`, { messages: ['word '.repeat(800)] })).text).input_tokens,
  ).toBeGreaterThan(800);
  expect(gateway.requests).toEqual([]);

  expect((await ask(MESSAGES, {}, { headers: { authorization: '', 'x-api-key': token } })).status).toBe(200);
  await bridge.stop(session);
  expect((await ask()).status).toBe(401);
});

test('a request past the limit is refused before it is read', async () => {
  const { env, token } = await proxiedBridge(answering);
  const headers = { authorization: `Bearer ${token}`, 'content-length': 2 ** 26 };
  const sending = request(env.ANTHROPIC_BASE_URL + CHAT, { method: 'POST', headers }).on('error', () => {});
  sending.write('{');
  expect((await once(sending, 'response'))[0].statusCode).toBe(413);
  sending.destroy();
});

test('a custom program that has not opted in still gets its gateway', async () => {
  const box = sandbox();
  const t = box.scripted('headless', { base_url: 'http://127.0.0.1:9', token_env: 'KEY' });
  const bridge = await startBridge({ tiers: { t } }, { box, env: { KEY } });
  expect((await bridge.send('default', 'env')).data.env.OPENAI_BASE_URL).toBe('http://127.0.0.1:9/v1');
});

test("a tier's company proxy does not stand between its worker and bridged", async () => {
  const { env } = await proxiedBridge(answering, {
    env: { HTTP_PROXY: 'http://127.0.0.1:9', NO_PROXY: 'inside.example' },
  });
  expect([env.NO_PROXY, env.no_proxy]).toEqual(Array(2).fill('inside.example,127.0.0.1,localhost'));
});

test("a gateway's calls follow the daemon's proxy variables, which the worker does not get", async () => {
  const box = sandbox();
  const company = await gatewayIn(box, (response) => answering(response, { url: CHAT }));
  const options = { box, env: { HTTP_PROXY: company.url }, settings: { guard: { allowlist: ['gateway.invalid'] } } };
  const { ask, env } = await proxiedBridge(answering, { base_url: 'http://gateway.invalid/v1?version=1' }, options);
  expect((await ask()).text).toContain('Hello.');
  expect([company.requests[0].url, env.HTTP_PROXY]).toEqual([`http://gateway.invalid${CHAT}?version=1`, undefined]);
});

test('the path at which a gateway has the API is found once', async () => {
  const elsewhere = (response, { url }) =>
    url === `/anthropic${MESSAGES}` ? answering(response, { url: MESSAGES }) : response.writeHead(404).end('Not Found');
  const { ask, gateway } = await proxiedBridge(elsewhere);
  expect((await ask(MESSAGES)).status).toBe(200);
  gateway.requests.length = 0;
  expect((await ask(MESSAGES)).status).toBe(200);
  expect(gateway.requests).toHaveLength(1);
});

test('what a server refuses of a request is mended, and stays so', async () => {
  const picky = (response, request) =>
    'max_tokens' in request.body
      ? refusing(
          400,
          "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        )(response)
      : answering(response, request);
  const { ask, gateway } = await proxiedBridge(picky, { api: 'chat' });
  for (const _ of [1, 2]) expect((await ask(MESSAGES)).text).toContain('message_stop');
  expect(gateway.requests.map(({ body }) => body.max_completion_tokens)).toEqual([undefined, 100, 100]);
});

describe.each(ROUTES)('a call at %s', (route) => {
  test('streams as the gateway does, and is kept alive through a silence', async () => {
    const { call, gateway, bridge } = await proxiedBridge(
      (response) => streaming(response).write(sse(saying('First'))),
      { api: 'chat' },
    );
    const reader = (await call(route)).body.getReader();
    await readUntil(reader, 'First');
    const signOfLife = readUntil(reader, { [CHAT]: ': waiting', [MESSAGES]: 'ping', [RESPONSES]: 'keepalive' }[route]);
    await expect.poll(() => Promise.race([signOfLife, bridge.clock.jump(5000)])).toBeDefined();
    gateway.requests[0].response.end(sse(saying('Second'), ending()));
    const lastEvent = { [CHAT]: '[DONE]', [MESSAGES]: 'message_stop', [RESPONSES]: 'response.completed' }[route];
    const rest = await readUntil(reader, lastEvent);
    expect(rest).toContain('Second');
    expect(rest.replaceAll('"error":null', '')).not.toContain('error');
  });

  test('gets a whole answer if it asks for one', async () => {
    const { ask } = await proxiedBridge(answering, { api: 'chat' });
    const { status, text } = await ask(route, { stream: false });
    expect([status, JSON.stringify(JSON.parse(text))]).toEqual([200, expect.stringContaining('"Hello."')]);
  });

  test('is told of an overflow in the form that makes an agent compact', async () => {
    const { call, task } = await proxiedBridge(refusing(400, "This model's maximum context length is 8192 tokens."));
    const response = await call(route);
    expect([response.status, response.headers.get('x-bridged-context-tokens')]).toEqual([400, '8192']);
    expect((await response.json()).error).toMatchObject({
      code: 'context_length_exceeded',
      message: 'prompt is too long',
    });
    expect((await task()).phase).toBe('running');
  });
});

test.each([
  [
    MESSAGES,
    {
      type: 'message',
      content: [{ type: 'text', text: 'Whole.' }],
      stop_reason: 'end_turn',
      usage: { input_tokens: 7, output_tokens: 2 },
    },
    'message_stop',
  ],
  [
    RESPONSES,
    {
      status: 'completed',
      output: [{ type: 'message', content: [{ text: 'Whole.' }] }],
      usage: { input_tokens: 7, output_tokens: 2 },
    },
    'response.completed',
  ],
])('plain JSON at %s is counted, and streamed if the worker asked for that', async (route, whole, last) => {
  const { ask, task } = await proxiedBridge((response) => response.end(JSON.stringify(whole)));
  expect((await ask(route)).text).toMatch(new RegExp(`Whole\\..*event: ${last}`, 's'));
  expect(JSON.parse((await ask(route, { stream: false })).text)).toEqual(whole);
  expect((await task()).usage).toMatchObject({ turns: 2, input_tokens: 14, output_tokens: 4 });
});

test.skipIf(process.versions.bun)(
  'a connection serves the next call too, although its body ends after its last event',
  async () => {
    const ports = [];
    const { ask, gateway } = await proxiedBridge((response) => {
      ports.push(response.socket.remotePort);
      streaming(response).write(`${sse(saying('Hi'), ending())}data: [DONE]\n\n`);
    });
    // A slow machine may miss the moment for which the proxy waits.
    for (let tries = 0; tries < 10 && new Set(ports).size === ports.length; tries++) {
      await ask();
      gateway.requests.at(-1).response.end();
    }
    expect(new Set(ports).size).toBeLessThan(ports.length);
  },
);

test('a worker that does not read holds the gateway back', async () => {
  const PIECES = 2000;
  let [written, isBlocked] = [0, false];
  const piece = sse(saying('x'.repeat(65_536)));
  const { env, token, ask } = await proxiedBridge([
    async (response) => {
      for (streaming(response); written < PIECES; written++) {
        isBlocked = !response.write(piece);
        if (isBlocked) await once(response, 'drain');
      }
      response.end(sse(ending()));
    },
    answering,
  ]);
  const sending = request(env.ANTHROPIC_BASE_URL + CHAT, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}` },
  });
  const [response] = await once(sending.end(JSON.stringify({ stream: true, messages: [] })), 'response');
  // Other calls go through meanwhile. Once a whole one has passed with nothing written, every buffer is full.
  for (let before = -1; before !== written; await ask()) before = written;
  expect([isBlocked, written < PIECES / 2]).toEqual([true, true]);
  await once(response.resume(), 'end');
  expect(written).toBe(PIECES);
});

describe.each([
  ['before the answer', () => {}],
  ['during the answer', (response) => streaming(response).write(sse(saying('Half an answer')))],
])('%s', (_, handler) => {
  test.each([
    ['a worker that hangs up', ({ hangUp }) => hangUp.abort()],
    ['a cancel', ({ bridge, id }) => bridge.cancel(id)],
    ['a stop of the worker', ({ bridge, session }) => bridge.stop(session)],
  ])('%s aborts the call upstream, which is counted as an estimate', async (_, end) => {
    const started = await proxiedBridge(handler);
    const hangUp = new AbortController();
    const asking = started.ask(CHAT, {}, { signal: hangUp.signal }).catch(() => {});
    await started.gateway.hasHad(1);
    await end({ ...started, hangUp });
    await asking;
    await expect.poll(() => started.gateway.requests[0].dropped).toBe(true);
    await expect.poll(async () => (await started.task()).usage).toMatchObject({ turns: 1, estimated: true });
  });
});

suiteNeeding(noTmux, 'over a restart', () => {
  test('a terminal worker finds the proxy where it was, with the gateway that it was started for', async () => {
    const { ask, bridge, task, gateway, box } = await proxiedBridge([() => {}, answering], {}, { host: 'tmux' });
    const cutShort = ask().catch(() => ({ status: 503 }));
    await gateway.hasHad(1);
    await bridge.restart({ config: { tiers: { other: box.scripted('tmux') } } });
    expect([(await cutShort).status, (await ask()).status]).toEqual([503, 200]);
    expect(await task()).toMatchObject({ phase: 'running', usage: { turns: 2 } });
  });

  test('a gateway that the guard no longer allows is not called', async () => {
    const { ask, bridge, task, gateway } = await proxiedBridge(answering, {}, { host: 'tmux' });
    await bridge.restart({ environment: {} });
    expect((await ask()).status).toBe(402);
    expect([(await task()).error.code, gateway.requests]).toEqual(['subscription_boundary', []]);
  });
});
