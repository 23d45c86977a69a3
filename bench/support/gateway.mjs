// A gateway that answers at once, in Anthropic's Messages or in Chat Completions. If the request has the word TRICKLE,
// a piece follows each half second, for ten seconds.
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { APIS } from '../../test/support/model-apis.ts';

const server = createServer(async (request, response) => {
  const body = await buffer(request);
  const api = APIS[request.url.split('?')[0]];
  if (!api) return response.writeHead(404).end();
  const events = api.events({ text: 'Hello.' }, 'id', { model: 'small' }).map((event) => `${event}\n\n`);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  if (!body.includes('TRICKLE')) return response.end(events.join(''));
  const at = events.findIndex((event) => event.includes('Hello.'));
  response.write(events.slice(0, at).join(''));
  for (let piece = 0; piece < 20; piece++, await sleep(500)) response.write(events[at]);
  response.end(events.slice(at + 1).join(''));
});
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
