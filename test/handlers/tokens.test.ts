import { expect, test } from 'vitest';
import { ENTROPIC_TOOLS } from '../../src/handlers/mcp/entropic.ts';
import { toolsFor } from '../../src/handlers/mcp/tools.ts';
import { createApp, memoryStore, openCore, parseConfig, systemClock } from '../../src/index.ts';
import { startBridge } from '../support/bridge.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';
import { halfClosed, toolCall } from '../support/socket.ts';

// The task is one that `maker` has delegated to `own`. `other` is a worker that has nothing to do with it.
const VOID = ['none', 'wrong', 'stopped', 'link'];
const OWNERS = ['owner', 'page', 'socket'];
const WORKERS = ['own', 'maker', 'other'];
const LIVE = [...OWNERS, ...WORKERS];
const ANYONE = [...VOID, ...LIVE];
const NOW = { wait_s: 0 };
/** A call that is taken leaves nothing for the next caller, so the scene is set again. */
const SPENDS = { spends: true };

// [route, who may call it, the status that they get, its body, more]
// biome-ignore format: a table
const ROUTES = [
  ['GET /healthz', ANYONE, 200],
  ['GET /ui', ANYONE, 200],
  ['GET /ui/', ANYONE, 302],
  ['GET /ui/app.js', ANYONE, 200],
  ['GET /ui/style.css', ANYONE, 200],
  ['POST /ui/links', ['owner'], 201],
  ['POST /ui/sessions', ['link'], 201, undefined, { ...SPENDS, refusal: 'unauthorized' }],
  ['GET /openapi.json', LIVE, 200],
  ['POST /mcp', LIVE, 200, () => ({ jsonrpc: '2.0', id: 1, method: 'ping' })],
  ['GET /*', LIVE, 404],
  ['GET /events', OWNERS, 200],
  ['GET /metrics', OWNERS, 200],
  ['GET /activity', OWNERS, 200],
  ['GET /usage', OWNERS, 200],
  ['GET /tiers', OWNERS, 200],
  ['POST /gc', OWNERS, 200, () => ({ dry_run: true })],
  // This daemon has no config file.
  ['POST /config/reload', OWNERS, 409],
  ['GET /agents', OWNERS, 200],
  ['GET /sessions', OWNERS, 200],
  ['GET /workers', OWNERS, 200],
  ['POST /workers', OWNERS, 201, () => ({ tier: 'other' })],
  ['DELETE /workers/:session', OWNERS, 204, undefined, SPENDS],
  ['GET /sessions/:session/status', [...OWNERS, 'own'], 200],
  ['POST /sessions/:session/clear', OWNERS, 200, undefined, SPENDS],
  // The worker has no terminal, and was started for one task.
  ['POST /sessions/:session/focus', OWNERS, 409],
  ['POST /sessions/:session/messages', OWNERS, 409, () => ({ message: 'm', ...NOW })],
  ['POST /delegations', [...OWNERS, 'own', 'maker'], 202, () => ({ target: 'leaf', task: 'hold', ...NOW })],
  ['GET /inbox', ['maker', 'other'], 200],
  ['POST /hooks/:agent', ['own'], 200, () => ({ hook_event_name: 'Notification' })],
  ['GET /tasks', LIVE, 200],
  ['POST /tasks/wait', [...OWNERS, 'own', 'maker'], 200, ({ task_id }) => ({ task_ids: [task_id], ...NOW })],
  ['GET /tasks/:task_id', [...OWNERS, 'own', 'maker'], 202],
  ['GET /tasks/:task_id/activity', OWNERS, 200],
  ['POST /tasks/:task_id/activity', ['own'], 204, () => ({ usage: { turns: 1 } })],
  ['POST /tasks/:task_id/questions', ['own'], 200, () => ({ question: 'q', ...NOW })],
  ['POST /tasks/:task_id/answer', [...OWNERS, 'maker'], 202, ({ question_id }) => ({ question_id, answer: 'a', ...NOW }), SPENDS],
  ['POST /tasks/:task_id/messages', [...OWNERS, 'maker'], 202, () => ({ message: 'm', ...NOW }), SPENDS],
  ['POST /tasks/:task_id/reply', [...OWNERS, 'own'], 200, () => ({ result: 'r' }), SPENDS],
  ['GET /history', OWNERS, 200],
  ['GET /history/:task_id', OWNERS, 200],
  // The task has not ended.
  ['GET /tasks/:task_id/diff', [...OWNERS, 'own', 'maker'], 409],
  ['POST /tasks/:task_id/apply', OWNERS, 409],
  ['POST /tasks/:task_id/undo', OWNERS, 409],
  ['POST /tasks/:task_id/discard', OWNERS, 409],
  ['POST /tasks/:task_id/cancel', [...OWNERS, 'maker'], 200, undefined, SPENDS],
];

const ofTask = ({ task_id }) => ({ task_id });
const ofSession = ({ session }) => ({ session });
const delegation = () => ({ target: 'leaf', task: 'hold', ...NOW });

// biome-ignore format: a table
const TOOLS = [
  ['bridge_send', OWNERS, 'ok', ({ other }) => ({ session: other, message: 'm', ...NOW })],
  ['bridge_send', [...OWNERS, 'maker'], 'ok', ({ task_id }) => ({ task_id, message: 'm', ...NOW }), SPENDS],
  ['bridge_delegate', [...OWNERS, 'own', 'maker'], 'ok', delegation],
  ['bridge_ask', ['own'], 'ok', ({ task_id }) => ({ task_id, question: 'q', ...NOW })],
  ['bridge_answer', [...OWNERS, 'maker'], 'ok', ({ task_id, question_id }) => ({ task_id, question_id, answer: 'a', ...NOW }), SPENDS],
  ['bridge_reply', [...OWNERS, 'own'], 'ok', ({ task_id }) => ({ task_id, result: 'r' }), SPENDS],
  ['bridge_status', [...OWNERS, 'own', 'maker'], 'ok', ofTask],
  ['bridge_status', [...OWNERS, 'own'], 'ok', ofSession],
  ['bridge_status', LIVE, 'ok', () => ({})],
  ['bridge_wait', [...OWNERS, 'own', 'maker'], 'ok', ({ task_id }) => ({ task_ids: [task_id], ...NOW })],
  ['bridge_cancel', [...OWNERS, 'maker'], 'ok', ofTask, SPENDS],
  ['bridge_status', [...OWNERS, 'own', 'maker'], 'conflict', ({ task_id }) => ({ task_id, diff: true })],
  ['bridge_apply', OWNERS, 'conflict', ofTask],
  ['bridge_spawn', OWNERS, 'ok', () => ({ tier: 'other' })],
  ['bridge_stop', OWNERS, 'ok', ofSession, SPENDS],
  ['entropic.delegate', [...OWNERS, 'own', 'maker'], 'ok', delegation],
  ['entropic.ask', OWNERS, 'ok', ({ other }) => ({ session: other, prompt: 'm', async: true })],
  ['entropic.ask_status', OWNERS, 'ok', ofTask],
  ['entropic.status', OWNERS, 'ok', ofSession],
  ['entropic.context_count', OWNERS, 'ok', ofSession],
  ['entropic.context_clear', OWNERS, 'ok', ofSession, SPENDS],
];

const settings = (box) => ({
  storage: { url: 'memory' },
  tiers: {
    maker: { host: 'attached', delegates_to: ['own', 'leaf'] },
    other: { host: 'attached' },
    own: box.scripted('headless', { agent: 'claude', base_url: 'http://127.0.0.1:9', delegates_to: ['leaf'] }),
    leaf: box.scripted('headless'),
  },
});

async function setScene(bridge) {
  const [maker, other, stopped] = await Promise.all(['maker', 'other', 'other'].map((tier) => bridge.attach(tier)));
  for (const worker of [maker, other, stopped]) {
    await bridge.queue(worker.name, 'its own task');
    await worker.inbox();
  }
  await bridge.stop(stopped.name);
  const { task_id, session } = await maker.delegate('own', 'hold', NOW);
  await bridge.reachesPhase(task_id, 'running');
  const { pid } = await bridge.session(session);
  const own = bridge.box.journal('token')[bridge.box.journal('started').lastIndexOf(pid)];
  const { question_id } = (await bridge.as(own).post(`/tasks/${task_id}/questions`, { question: 'q', ...NOW })).body;
  const newLink = async () => new URL((await bridge.post('/ui/links')).body.url).hash.slice(1);
  const page = (await bridge.as(await newLink()).post('/ui/sessions')).body.token;
  const workers = { own, maker: maker.token, other: other.token, stopped: stopped.token };
  const tokens = { wrong: `${OWNER_TOKEN}x`, owner: OWNER_TOKEN, page, link: await newLink(), ...workers };
  return { tokens, task_id, question_id, session, agent: 'claude', other: other.name };
}

function send(bridge, token, method, path, body) {
  const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
  if (token) headers.authorization = `Bearer ${token}`;
  return fetch(bridge.url() + path, { method, headers, body, redirect: 'manual' });
}

async function callRoute(bridge, scene, kind, route, input) {
  const [method, path] = route.replace(/:(\w+)/, (_, name) => scene[name]).split(' ');
  const response = await send(bridge, scene.tokens[kind], method, path, JSON.stringify(input));
  if ([401, 403].includes(response.status)) return (await response.json()).error.code;
  await response.body?.cancel();
  return response.status;
}

async function callTool(bridge, scene, kind, name, input) {
  if (kind === 'socket') {
    const heard = await halfClosed(await bridge.socketPath(), toolCall(1, name, input));
    const { result, error } = heard.find(({ id }) => id === 1);
    // A connection has only the tools that are listed for it.
    return error?.message === `Tool ${name} not found` ? 'forbidden' : (result.structuredContent.error?.code ?? 'ok');
  }
  const response = await send(bridge, scene.tokens[kind], 'POST', '/mcp', toolCall(1, name, input));
  const text = await response.text();
  const isStream = response.headers.get('content-type').includes('event-stream');
  const body = JSON.parse(isStream ? /^data: (.*)/m.exec(text)[1] : text);
  const answer = response.ok ? body.result.structuredContent : body;
  return answer.error?.code ?? 'ok';
}

const DOORS = [
  ['route', ROUTES, callRoute, ANYONE.filter((kind) => kind !== 'socket')],
  ['tool', TOOLS, callTool, ANYONE],
];

test.each(DOORS)(
  'every %s refuses each token that may not call it, and changes nothing',
  async (_, rows, call, kinds) => {
    const bridge = await startBridge(settings);
    const scene = await setScene(bridge);
    const state = () => Promise.all(['/tasks', '/workers', '/usage'].map((path) => bridge.get(path)));
    const before = await state();
    for (const [name, allowed, , input, { refusal = 'forbidden' } = {}] of rows) {
      for (const kind of kinds.filter((kind) => !allowed.includes(kind))) {
        const answer = await call(bridge, scene, kind, name, input?.(scene));
        expect.soft(answer, `${name} by ${kind}`).toBe(VOID.includes(kind) ? 'unauthorized' : refusal);
      }
    }
    expect(await state()).toEqual(before);
  },
);

test.each(DOORS)('every %s takes each token that may call it', { timeout: 180_000 }, async (_, rows, call, kinds) => {
  const bridge = await startBridge(settings);
  let scene;
  for (const [name, allowed, expected, input, { spends } = {}] of rows) {
    for (const kind of kinds.filter((kind) => allowed.includes(kind))) {
      scene ??= await setScene(bridge);
      expect.soft(await call(bridge, scene, kind, name, input?.(scene)), `${name} by ${kind}`).toBe(expected);
      if (spends) scene = undefined;
    }
  }
});

test('every route and every tool has a row', async () => {
  const config = parseConfig({});
  const core = await openCore({ config, store: memoryStore(), clock: systemClock, log: console });
  const { routes } = createApp({ core, ownerToken: OWNER_TOKEN, hooks: {}, page: async () => ({}) });
  const anyMethod = { '/mcp': 'POST', '/*': 'GET' };
  const served = routes.map(({ method, path }) => `${method === 'ALL' ? anyMethod[path] : method} ${path}`);
  expect(new Set(ROUTES.map(([route]) => route))).toEqual(new Set(served));
  expect(new Set(TOOLS.map(([name]) => name))).toEqual(
    new Set([...toolsFor(config), ...ENTROPIC_TOOLS].map(({ name }) => name)),
  );
});
