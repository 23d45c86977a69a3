import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { APIS } from './model-apis.ts';

/**
 * A scripted model that speaks Anthropic's Messages, and OpenAI's Responses and Chat Completions, on loopback. `script`
 * gets each request that offers tools, and returns `{text}`, `{tool, input}`, `{status, message}` for an error, or a
 * promise of one of them. An MCP tool is named as Claude Code does, like `mcp__bridge__bridge_reply`, in every API.
 * It also serves as a proxy that refuses everything, and lists what it refused.
 */
export async function startModel(script) {
  const requests = [];
  const refused = [];
  const server = createServer(async (incoming, response) => {
    const raw = await text(incoming).catch(() => '');
    if (!incoming.url.startsWith('/')) refused.push(incoming.url);
    const request = { url: incoming.url, headers: incoming.headers, raw, dropped: false };
    requests.push(request);
    const api = APIS[incoming.url.split('?')[0]];
    if (!raw || !api) return response.writeHead(404).end();
    response.on('close', () => {
      request.dropped = !response.writableEnded;
    });
    const body = JSON.parse(raw);
    Object.assign(request, { body }, api.read(body));
    // A request with no tools, or for a fixed format, is the agent asking for a title.
    const hasTools = body.tools?.length > 0 || body.input?.some?.(({ type }) => type === 'additional_tools');
    request.isWork = hasTools && !body.text?.format;
    answer(response, api, body.model, request.isWork ? await script(request) : { text: 'Title' });
  });
  server.on('connect', (request, socket) => {
    refused.push(request.url);
    socket.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    refused,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

function answer(response, api, model, step) {
  if (step.status) {
    const error = { type: 'invalid_request_error', message: step.message };
    response.writeHead(step.status, { 'content-type': 'application/json' });
    return response.end(JSON.stringify({ type: 'error', error }));
  }
  const events = api.events(step, crypto.randomUUID().replaceAll('-', ''), model);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(events.map((event) => `${event}\n\n`).join(''));
}
