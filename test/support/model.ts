import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { APIS } from './model-apis.ts';
import { strictChatComplaint } from './strict-chat.ts';

const REASONING = 'Let me think.';
/** Given anything else, Claude Code asks again as its turn ends, which races with the stop of a delegation's worker. */
const TITLE = { text: '{"title": "A task"}' };

/** As DeepSeek does, it reasons before each tool call, and wants that back. */
function complaintOf(body) {
  const forgetful = body.messages?.some(
    ({ tool_calls, reasoning_content }) => tool_calls && reasoning_content !== REASONING,
  );
  return forgetful ? 'The reasoning of a tool call is missing' : strictChatComplaint(body, ['reasoning_content']);
}

/**
 * A scripted model that speaks Anthropic's Messages, and OpenAI's Responses and Chat Completions, on loopback. `script`
 * gets each request that offers tools, and returns `{text}`, `{tool, input}`, `{status, message}` for an error, or a
 * promise of one of them. An MCP tool is named as Claude Code does, like `mcp__bridge__bridge_reply`, in every API.
 * It also serves as a proxy that refuses everything, and lists what it refused. With `isStrictChat` it has
 * only Chat Completions, and refuses what any real server would.
 */
export async function startModel(script, { isStrictChat } = {}) {
  const complaints = [];
  const served = { calls: 0, input: 0, output: 0 };
  const requests = [];
  const refused = [];
  const server = createServer(async (incoming, response) => {
    const raw = await text(incoming).catch(() => '');
    if (!incoming.url.startsWith('/')) refused.push(incoming.url);
    const request = { url: incoming.url, headers: incoming.headers, raw, dropped: false };
    requests.push(request);
    const api = APIS[incoming.url.split('?')[0]];
    if (!raw || !api || (isStrictChat && !incoming.url.includes('/chat/'))) return response.writeHead(404).end();
    response.on('close', () => {
      request.dropped = !response.writableEnded;
    });
    const body = JSON.parse(raw);
    const complaint = isStrictChat && complaintOf(body);
    if (complaint)
      return complaints.push(complaint) && answer(response, api, body, { status: 400, message: complaint });
    Object.assign(request, { body }, api.read(body));
    // A request with no tools, or for a fixed format, is the agent asking for a title.
    const hasTools = body.tools?.length > 0 || body.input?.some?.(({ type }) => type === 'additional_tools');
    request.isWork = hasTools && !body.text?.format && !body.response_format;
    const step = request.isWork ? await script(request) : TITLE;
    if (!step.status)
      Object.assign(served, { calls: served.calls + 1, input: served.input + 10, output: served.output + 1 });
    answer(response, api, body, isStrictChat && step.tool ? { ...step, reasoning: REASONING } : step);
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
    complaints,
    served,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

function answer(response, api, body, step) {
  if (step.status) {
    const error = { type: 'invalid_request_error', message: step.message };
    response.writeHead(step.status, { 'content-type': 'application/json' });
    return response.end(JSON.stringify({ type: 'error', error }));
  }
  const events = api.events(step, crypto.randomUUID().replaceAll('-', ''), body);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  if (step.stalls) return response.write(`${events.slice(0, 3).join('\n\n')}\n\n`);
  response.end(events.map((event) => `${event}\n\n`).join(''));
}
