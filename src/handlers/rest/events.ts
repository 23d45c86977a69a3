import { Hono } from 'hono';
import { type Subscription, subscribe } from '../../core/operations/subscribe.ts';
import type { AppEnv } from '../context.ts';
import { invoke } from './invoke.ts';

const KEEP_ALIVE_MS = 10_000;
const RESET = { message: 'The events after that id are no longer kept. Read /tasks and /sessions again.' };

const frame = (event: string, data: object, id: string): string =>
  `id: ${id}\nevent: ${event}\ndata: ${JSON.stringify(data)}\n\n`;

/** Pulled, never pushed: a client that stops reading holds a cursor and nothing else. */
function streamOf({ opening, next, close }: Subscription): ReadableStream<Uint8Array> {
  const utf8 = new TextEncoder();
  let cancelled = false;
  let first = true;
  return new ReadableStream({
    async pull(controller) {
      // On an error the stream ends, and its client resumes from its last id.
      const page = first ? opening : await next(KEEP_ALIVE_MS).catch(close);
      first = false;
      if (cancelled) return;
      if (!page) return controller.close();
      const frames = page.changes.map(({ event, data, id }) => frame(event, data, id));
      if (page.missed) frames.push(frame('reset', RESET, page.cursor));
      // An id with no data advances a client's cursor without sending it an event.
      controller.enqueue(utf8.encode(frames.join('') || `: keep-alive\nid: ${page.cursor}\n\n`));
    },
    cancel() {
      cancelled = true;
      close();
    },
  });
}

export const eventRoutes = new Hono<AppEnv>().get('/events', async (c) => {
  const after = c.req.header('last-event-id');
  const subscription = await invoke(c, subscribe, after ? { after } : undefined);
  // Hono answers HEAD by dropping the body unread, so nothing would ever cancel it.
  if (c.req.method === 'HEAD') subscription.close();
  return c.body(streamOf(subscription), 200, { 'Content-Type': 'text/event-stream', 'Cache-Control': 'no-store' });
});
