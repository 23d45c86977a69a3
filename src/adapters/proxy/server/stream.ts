import type { Clock } from '../../../core/ports/core.ts';
import type { ServerEvent } from '../events.ts';

const KEEP_ALIVE_MS = 15_000;

const encoder = new TextEncoder();

const framed = ({ event, data }: ServerEvent): string =>
  `${event ? `event: ${event}\n` : ''}data: ${data.replaceAll('\n', '\ndata: ')}\n\n`;

/** Reads an event only when the worker has taken the last, so a slow worker slows the gateway. */
export function eventStream(
  clock: Clock,
  events: AsyncIterator<ServerEvent>,
  keepAlive: string,
  onHangUp: () => void,
): Response {
  let next: Promise<IteratorResult<ServerEvent>> | undefined;
  let isCancelled = false;
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      next ??= events.next();
      let cancel = (): void => {};
      const silence = new Promise<undefined>((resolve) => {
        cancel = clock.after(KEEP_ALIVE_MS, () => resolve(undefined));
      });
      const read = await Promise.race([next, silence]).finally(cancel);
      if (read) next = undefined;
      if (isCancelled) return;
      if (read?.done) controller.close();
      else controller.enqueue(encoder.encode(read ? framed(read.value) : keepAlive));
    },
    cancel() {
      isCancelled = true;
      onHangUp();
    },
  });
  return new Response(body, { headers: { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' } });
}
