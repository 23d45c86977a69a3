import type { Context } from 'hono';
import { streamSSE } from 'hono/streaming';
import type { ConfigFile } from '../../core/ports/config-file.ts';
import type { Core } from '../../core/ports/core.ts';

const KEEP_ALIVE_MS = 15_000;
const LIST_CHANGED = JSON.stringify({ jsonrpc: '2.0', method: 'notifications/tools/list_changed' });

/** The stream that a client of the handshake era opens with GET. The SDK serves it only to a client with a session. */
export function streamListChanges(c: Context, { clock, waits }: Core, configFile: ConfigFile): Response {
  const leave = waits.enter();
  return streamSSE(c, async (stream) => {
    let cancelKeepAlive = (): void => {};
    const keepAlive = (): void => {
      void stream.write(': keep-alive\n\n');
      cancelKeepAlive = clock.after(KEEP_ALIVE_MS, keepAlive);
    };
    keepAlive();
    const cleanups = [leave, configFile.onReload(() => void stream.writeSSE({ data: LIST_CHANGED }))];
    await new Promise<void>((resolve) => {
      stream.onAbort(resolve);
      cleanups.push(waits.onClose(resolve));
    });
    for (const cleanup of [cancelKeepAlive, ...cleanups]) cleanup();
  });
}
