import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { CLOSE_GRACE_MS, type Listen } from './listen.ts';

export const listenOnNode: Listen = async (fetch, host, port) => {
  // Longer than clients keep an idle connection, so that one is never closed just as it is reused.
  const server = createServer({ keepAliveTimeout: 75_000 }, getRequestListener(fetch));
  await once(server.listen({ port, host, backlog: 4096 }), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    async close() {
      const sweep = setInterval(() => server.closeIdleConnections(), 10);
      const deadline = setTimeout(() => server.closeAllConnections(), CLOSE_GRACE_MS);
      await once(server.close(), 'close');
      clearInterval(sweep);
      clearTimeout(deadline);
    },
  };
};
