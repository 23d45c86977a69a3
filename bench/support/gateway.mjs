// A gateway that speaks Anthropic's Messages and Chat Completions. Its first words come at once, and the end 5 ms later.
// If the request has the word TRICKLE, a piece follows each half second, for ten seconds.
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
  const at = events.findIndex((event) => event.includes('Hello.'));
  response.write(events.slice(0, at + 1).join(''));
  for (let left = body.includes('TRICKLE') ? 20 : 0; left > 0; left--) response.write(await sleep(500, events[at]));
  await sleep(5);
  response.end(events.slice(at + 1).join(''));
});
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
