import { once } from 'node:events';
import { chmod } from 'node:fs/promises';
import { createServer, type Server, type Socket } from 'node:net';
import type { McpServer } from '@modelcontextprotocol/server';
import type { Core } from '../../core/ports/core.ts';
import { presentCursor } from '../../core/state/events.ts';
import { messageOf } from '../../core/util/errors.ts';
import { broadcastEndings } from './broadcast.ts';
import { type Connection, serveConnection } from './connection.ts';
import { makePrivateFolder, removeIfStale } from './path.ts';

const CLOSE_GRACE_MS = 500;

export interface SocketListener {
  refuseNewClients(): void;
  /** Wakes the calls that are blocked, closes every client, and removes the file. */
  close(): Promise<void>;
}

async function bind(core: Core, server: Server, path: string): Promise<void> {
  await makePrivateFolder(path, core.config.socket.path !== undefined, core.log);
  await removeIfStale(path);
  // The file is made with the umask, and must not be open to others even for a moment.
  const umask = process.umask(0o077);
  server.listen({ path, backlog: 4096 });
  process.umask(umask);
  await once(server, 'listening');
  await chmod(path, 0o600);
}

/** Serves MCP as lines of JSON. Whoever can open the file is the owner. */
export async function listenOnSocket(core: Core, path: string, newServer: () => McpServer): Promise<SocketListener> {
  const clients = new Map<Socket, Connection>();
  const cursor = await presentCursor(core);
  let refusing = false;
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    if (refusing) return void socket.destroy();
    clients.set(socket, serveConnection(core, socket, newServer));
    core.metrics.subscribers.socket++;
    socket.on('close', () => {
      clients.delete(socket);
      core.metrics.subscribers.socket--;
    });
  });
  await bind(core, server, path).catch((error) => {
    server.close();
    throw new Error(`Cannot listen on the socket ${path}: ${messageOf(error)}. Set another socket.path.`);
  });
  server.on('error', (error) => core.log.warn({ err: error }, 'could not accept a socket client'));

  const stopping = new AbortController();
  const broadcast = (line: string): void => {
    for (const client of clients.values()) client.notify(line);
  };
  const broadcasting = broadcastEndings(core, cursor, broadcast, stopping.signal);

  return {
    refuseNewClients() {
      refusing = true;
    },
    async close() {
      refusing = true;
      stopping.abort();
      core.waits.close();
      await broadcasting;
      const closed = [...clients.keys()].map((socket) => new Promise((resolve) => socket.once('close', resolve)));
      for (const client of clients.values()) client.finish();
      const deadline = setTimeout(() => {
        for (const socket of clients.keys()) socket.destroy();
      }, CLOSE_GRACE_MS);
      await Promise.all(closed);
      clearTimeout(deadline);
      await once(server.close(), 'close');
    },
  };
}
