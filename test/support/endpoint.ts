import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** A model server as Ollama is one: it lists its models, and speaks Chat Completions. Each task gets the reply "hello". */
export async function endpointIn(box, { models = ['small'], token } = {}) {
  const posts = [];
  const server = createServer(async (request, response) => {
    const refuse = (status, message) => response.writeHead(status).end(JSON.stringify({ error: { message } }));
    if (request.method === 'POST') posts.push(request.url);
    if (token && request.headers.authorization !== `Bearer ${token}`)
      return refuse(401, `bad ${request.headers.authorization}`);
    if (request.url === '/v1/models') return response.end(JSON.stringify({ data: models.map((id) => ({ id })) }));
    if (request.url !== '/v1/chat/completions') return refuse(404, 'no such route');
    const { model, tools } = await json(request);
    if (!models.includes(model)) return refuse(404, 'no such model');
    const call = {
      index: 0,
      id: 'a',
      type: 'function',
      function: { name: 'bridge_reply', arguments: '{"result":"hello"}' },
    };
    const choices = [{ delta: tools ? { tool_calls: [call] } : { content: 'Hi' }, finish_reason: 'stop' }];
    response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .end(`data: ${JSON.stringify({ choices })}\n\ndata: [DONE]\n\n`);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  box.onCleanup(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, posts };
}
