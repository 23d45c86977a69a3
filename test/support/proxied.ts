// A gateway whose every response the test writes, and a worker whose model calls the test makes.
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { startBridge } from './bridge.ts';
import { APIS } from './model-apis.ts';
import { sandbox } from './sandbox.ts';

export const KEY = 'the-key-of-the-gateway';
export const [CHAT, MESSAGES, RESPONSES] = ['/v1/chat/completions', '/v1/messages', '/v1/responses'];

const HELLO = [{ role: 'user', content: 'a private prompt' }];
const BODIES = {
  [CHAT]: { messages: HELLO },
  [MESSAGES]: { messages: HELLO, max_tokens: 100 },
  [RESPONSES]: { input: HELLO },
};

export const sse = (...events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
export const saying = (content) => ({ choices: [{ delta: { content } }] });
export const ending = (usage, finish_reason = 'stop') => ({ choices: [{ delta: {}, finish_reason }], usage });
export const streaming = (response, headers) =>
  response.writeHead(200, { 'content-type': 'text/event-stream', ...headers });

/** Answers in the API that it was called in, for 10 tokens in and 1 out. */
export function answering(response, { url }, step = { text: 'Hello.' }) {
  const events = APIS[url.split('?')[0]].events(step, crypto.randomUUID(), { model: 'm' });
  streaming(response).end(events.map((event) => `${event}\n\n`).join(''));
}

export const refusing = (status, message, headers) => (response) =>
  response.writeHead(status, headers).end(JSON.stringify({ error: { message } }));

/** The nth call gets the nth handler, and later calls get the last. */
export async function gatewayIn(box, ...handlers) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const raw = await text(incoming).catch(() => '');
    const request = { url: incoming.url, headers: incoming.headers, body: raw && JSON.parse(raw), response };
    response.on('close', () => Object.assign(request, { dropped: !response.writableEnded }));
    await (handlers[requests.push(request) - 1] ?? handlers.at(-1))(response, request);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  box.onCleanup(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return { url: `http://${host}`, host, requests, hasHad: (count) => expect.poll(() => requests).toHaveLength(count) };
}

export const proxiedTier = (box, gateway, more, host = 'headless') =>
  box.scripted(host, { proxy: true, base_url: gateway.url, token_env: 'KEY', model: 'small', ...more });

/** Starts a worker, and gives it a task that it holds on to. */
export async function holdingWorker(bridge, box, tier = 't') {
  const { session } = await bridge.spawn(tier);
  const { env } = (await bridge.send(session, 'env')).data;
  const token = box.journal('token').at(-1);
  const id = await bridge.queue(session, 'hold');
  await bridge.reachesPhase(id, 'running');
  const call = (route = CHAT, body = {}, { headers, ...options } = {}) =>
    fetch(env.ANTHROPIC_BASE_URL + route, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, ...headers },
      body:
        typeof body === 'string' ? body : JSON.stringify({ model: 'asked', stream: true, ...BODIES[route], ...body }),
      ...options,
    });
  const ask = async (...args) => {
    const response = await call(...args);
    return { status: response.status, text: await response.text() };
  };
  return { session, env, token, id, call, ask, task: () => bridge.task(id) };
}

export async function proxiedBridge(handlers, tier = {}, { box = sandbox(), host, settings, ...options } = {}) {
  const gateway = await gatewayIn(box, ...[handlers].flat());
  const config = { ...settings, tiers: { t: proxiedTier(box, gateway, tier, host), ...settings?.tiers } };
  const bridge = await startBridge(config, { box, ...options, env: { KEY, ...options.env } });
  return { box, bridge, gateway, config, ...(await holdingWorker(bridge, box)) };
}

/** Lets the daemon's clock run fast until the promise has settled. */
export async function hurried(bridge, promise) {
  let isSettled = false;
  const settled = promise.finally(() => {
    isSettled = true;
  });
  await expect.poll(() => isSettled || bridge.clock.jump(250)).toBe(true);
  return settled;
}
