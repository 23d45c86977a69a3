import { CLOSE_GRACE_MS, type Listen } from './listen.ts';

export const listenOnBun: Listen = async (fetch, hostname, port) => {
  // Bun would cut a wait after 10 idle seconds, and the handlers have a body limit of their own.
  const server = Bun.serve({ fetch, hostname, port, idleTimeout: 0, maxRequestBodySize: Number.MAX_SAFE_INTEGER });
  return {
    port: server.port as number,
    async close() {
      await Promise.race([server.stop(), Bun.sleep(CLOSE_GRACE_MS)]);
      void server.stop(true);
    },
  };
};
