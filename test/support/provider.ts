import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { loadConfigFile } from '../../src/adapters/config/file.ts';
import { APIS } from './model-apis.ts';
import { commandLine } from './process.ts';
import { sandbox } from './sandbox.ts';

const FORMS = { chat: '/v1/chat/completions', messages: '/v1/messages', responses: '/v1/responses' };

export const callsReply = () => ({ tool: 'bridge_reply', input: { result: 'hello' } });

export const listOf = (...models) => ({ data: models.map((one) => (one.id ? one : { id: one })) });

/**
 * A server with a provider's layout. `routes` maps a path, with its query, to the name of a model API, or to JSON, or
 * to a function of the request's body that returns JSON. `model` gets each call's body, and returns `{text}`,
 * `{tool, input}` or `{status, message}`. The server is also an HTTP proxy that answers every host itself.
 */
export async function providerIn(box, routes, { model = callsReply, token } = {}) {
  const requests = [];
  const calls = [];
  const server = createServer(async (request, response) => {
    const send = (status, json) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(json));
    const path = request.url.replace(/^http:\/\/[^/]+/, '');
    const body = JSON.parse((await text(request)) || '{}');
    const { headers } = request;
    requests.push({ path, headers });
    const route = routes[path];
    if (!route) return send(404, { error: { message: 'Not Found' } });
    if (token && headers.authorization !== `Bearer ${token}`)
      return send(401, { error: { message: `Invalid API key: ${headers.authorization}` } });
    if (typeof route !== 'string') return send(200, typeof route === 'function' ? route(body) : route);
    calls.push({ api: route, ...body });
    const step = model(body, route);
    if (step.status) return send(step.status, { error: { message: step.message } });
    const events = APIS[FORMS[route]].events(step, 'a1', body.model);
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(events.map((one) => `${one}\n\n`).join(''));
  });
  server.on('connect', (_, socket) => {
    socket.write('HTTP/1.1 200 Connection Established\r\n\r\n');
    server.emit('connection', socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  box.onCleanup(close);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, calls, close };
}

/** The three APIs under /v1, as local servers have them. */
export const LOCAL_APIS = Object.fromEntries(Object.entries(FORMS).map(([api, path]) => [path, api]));

/** Like the real one, it tells a model's window only after a call has loaded that model. */
export function ollamaIn(box, window, { models = { 'coder:latest': ['completion', 'tools'] }, parameters } = {}) {
  const loaded = [{ name: 'another:latest', model: 'another:latest', context_length: 777 }];
  const routes = {
    ...LOCAL_APIS,
    '/v1/models': listOf(...Object.keys(models)),
    '/api/ps': () => ({ models: loaded }),
    '/api/show': ({ model }) => ({
      capabilities: models[model],
      parameters,
      model_info: { 'qwen3.context_length': 262_144 },
    }),
  };
  return providerIn(box, routes, {
    model({ model }) {
      const name = model.includes(':') ? model : `${model}:latest`;
      loaded.push({ name, model: name, context_length: window });
      return callsReply();
    },
  });
}

/** A project whose PATH has only these programs, which print a version. */
export function projectWith(...programs) {
  const box = sandbox();
  const PATH = join(box.dir, 'bin');
  mkdirSync(PATH);
  for (const name of programs) writeFileSync(join(PATH, name), '#!/bin/sh\necho 1.2.3\n', { mode: 0o755 });
  const env = { PATH, BRIDGED_TOKEN: '' };
  const file = join(box.project, 'bridged.yaml');
  const bridged = commandLine(box, { env });
  return {
    box,
    env,
    bridged,
    file,
    coder: () => loadConfigFile(file).config.tiers.coder,
    /** Runs `doctor`, and returns its checks by name. */
    async checks(options) {
      const { checks } = await bridged.json(['doctor'], options);
      return Object.fromEntries(checks.map((check) => [check.name, check]));
    },
  };
}
