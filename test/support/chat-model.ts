import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/**
 * A scripted model that speaks OpenAI's Chat Completions on loopback. `work` is a generator function, started for each
 * task. It yields `{text, tool, input}`, `{calls}`, `{status}` or a promise of one, and is sent the last message's text.
 */
export async function chatModelIn(box, work) {
  const requests = [];
  const tasks = new Map();
  const server = createServer(async (incoming, response) => {
    if (incoming.url !== '/v1/chat/completions') return response.writeHead(404).end();
    const request = { ...(await json(incoming)), headers: incoming.headers, dropped: false };
    requests.push(request);
    response.on('close', () => Object.assign(request, { dropped: !response.writableEnded }));
    const prompt = request.messages.findLast(({ role }) => role === 'user').content;
    const id = /task ([\da-f-]{36})/.exec(prompt)?.[1];
    if (!tasks.has(id)) tasks.set(id, work(/--- begin task ---\n(.*)\n--- end task ---/s.exec(prompt)?.[1]));
    answer(response, (await tasks.get(id).next(request.messages.at(-1).content).value) ?? { text: 'Finished.' });
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  box.onCleanup(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

export const replying = (result) => ({ tool: 'bridge_reply', input: { result } });

function answer(response, { status, text = '', calls, finish, ...call }) {
  if (status) {
    response.writeHead(status, { 'content-type': 'application/json', 'retry-after-ms': '1' });
    return response.end(JSON.stringify({ error: { message: `scripted ${status}` } }));
  }
  const tool_calls = (calls ?? (call.tool ? [call] : [])).map(({ tool, input }, index) => ({
    index,
    id: crypto.randomUUID(),
    type: 'function',
    function: { name: tool, arguments: typeof input === 'string' ? input : JSON.stringify(input) },
  }));
  const chunks = [
    ...text.split(/(?= )/).map((content) => ({ choices: [{ delta: { content } }] })),
    { choices: [{ delta: { tool_calls } }] },
    {
      choices: [{ delta: {}, finish_reason: finish ?? (tool_calls.length ? 'tool_calls' : 'stop') }],
      usage: { prompt_tokens: 10, completion_tokens: 2 },
    },
  ];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(`${chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join('')}data: [DONE]\n\n`);
}
