import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/**
 * A scripted model that speaks the Anthropic Messages API on loopback. `script` gets each request that offers tools, and
 * returns `{text}`, `{tool, input}`, `{status, message}` for an error, or a promise of one of them.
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
    if (!raw || incoming.url.split('?')[0] !== '/v1/messages') return response.writeHead(404).end();
    response.on('close', () => {
      request.dropped = !response.writableEnded;
    });
    const body = JSON.parse(raw);
    Object.assign(request, { body }, readConversation(body));
    // A request with no tools is the agent asking for a title.
    answer(response, body.model, body.tools?.length ? await script(request) : { text: 'Title' });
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

const blocksOf = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []));
const textOf = (content) =>
  blocksOf(content)
    .map((block) => block.text ?? textOf(block.content))
    .join('\n');

/** What has come since the model last spoke: all its text, and the result of the tool that it called. */
function readConversation({ messages }) {
  const spoke = messages.findLastIndex((message) => message.role === 'assistant');
  const fresh = messages.slice(spoke + 1).flatMap((message) => blocksOf(message.content));
  const result = fresh.find((block) => block.type === 'tool_result');
  const call = blocksOf(messages[spoke]?.content).find((block) => block.type === 'tool_use');
  return {
    said: textOf(fresh.filter((block) => block.type === 'text')),
    result: result && { tool: call?.name, text: textOf(result.content), failed: Boolean(result.is_error) },
  };
}

function answer(response, model, step) {
  if (step.status) {
    const error = { type: 'invalid_request_error', message: step.message };
    response.writeHead(step.status, { 'content-type': 'application/json' });
    return response.end(JSON.stringify({ type: 'error', error }));
  }
  const id = crypto.randomUUID().replaceAll('-', '');
  const usage = { input_tokens: 10, output_tokens: 1 };
  const blocks = [
    step.text !== undefined && [
      { type: 'text', text: '' },
      { type: 'text_delta', text: step.text },
    ],
    step.tool && [
      { type: 'tool_use', id: `toolu_${id}`, name: step.tool, input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(step.input) },
    ],
  ].filter(Boolean);
  const message = { id: `msg_${id}`, type: 'message', role: 'assistant', model, content: [], stop_reason: null, usage };
  const events = [
    { type: 'message_start', message },
    ...blocks.flatMap(([content_block, delta], index) => [
      { type: 'content_block_start', index, content_block },
      { type: 'content_block_delta', index, delta },
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason: step.tool ? 'tool_use' : 'end_turn' }, usage },
    { type: 'message_stop' },
  ];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
}
