// The daemon's end of a sandbox's network: a Unix socket for each port that `relay.ts` listens on inside.

import { once } from 'node:events';
import { mkdir, open, readdir, rm } from 'node:fs/promises';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { isLoopback } from '../../core/policy/guard.ts';
import { splitHost } from '../../core/policy/limits.ts';
import type { Gate } from '../../core/ports/sandbox.ts';
import { hostProxy } from './host-proxy.ts';
import { splice } from './splice.ts';

/** Above the ports that the system hands out, and far from those that tests choose. */
const PROXY_PORT = 61_080;
const MAX_CONNECTIONS = 512;
/** The relay could not listen on a lower one. */
const FIRST_OPEN_PORT = 1024;

const PROXY = `http://127.0.0.1:${PROXY_PORT}`;
const DIRECT = '127.0.0.1,localhost,::1';

export const GATE_VARIABLES = {
  ...{ HTTP_PROXY: PROXY, HTTPS_PROXY: PROXY, ALL_PROXY: PROXY, NO_PROXY: DIRECT },
  ...{ http_proxy: PROXY, https_proxy: PROXY, all_proxy: PROXY, no_proxy: DIRECT },
  NODE_USE_ENV_PROXY: '1',
};

/** By port, the hosts that the box reaches on its own loopback. Programs call those directly, and not by the proxy. */
function forwardsOf({ hosts, services }: Gate): Map<number, string> {
  const listed = hosts.map(splitHost).filter(({ name }) => isLoopback(name));
  const own = services.map((url) => new URL(url)).map(({ hostname, port }) => ({ name: hostname, ports: [port] }));
  const all = [...listed, ...own].flatMap(({ name, ports }) =>
    ports.map((port) => [Number(port), name.replace(/[[\]]/g, '')] as const),
  );
  return new Map(all.filter(([port]) => port >= FIRST_OPEN_PORT));
}

const forwarding = (port: number, host: string): Server =>
  createServer({ allowHalfOpen: true }, (client) =>
    splice(client, connect({ port, host, allowHalfOpen: true, noDelay: true })),
  );

export async function openGate(gate: Gate): Promise<() => Promise<void>> {
  await mkdir(gate.folder, { recursive: true, mode: 0o700 });
  // A live box has the folder itself mounted, so only what is in it may be replaced.
  for (const name of await readdir(gate.folder)) await rm(join(gate.folder, name), { force: true });
  const servers = new Map([...forwardsOf(gate)].map(([port, host]) => [port, forwarding(port, host)]));
  servers.set(PROXY_PORT, hostProxy(gate));
  const clients = new Set<Socket>();
  // A socket's path may have only 107 bytes, so each is named by way of the open folder.
  const folder = await open(gate.folder);
  async function close(): Promise<void> {
    for (const server of servers.values()) server.close();
    for (const client of clients) client.destroy();
    await folder.close();
  }
  const listening = [...servers].map(([port, server]) => {
    server.maxConnections = MAX_CONNECTIONS;
    server.on('connection', (client: Socket) => clients.add(client.on('close', () => clients.delete(client))));
    return once(server.listen(`/proc/self/fd/${folder.fd}/${port}`), 'listening');
  });
  await Promise.all(listening).catch((error) => close().then(() => Promise.reject(error)));
  return close;
}
