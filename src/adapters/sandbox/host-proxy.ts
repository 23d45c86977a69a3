// An HTTP proxy that lets a sandbox reach the hosts that its tier lists, and no others.

import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { BlockList, connect, createServer, isIP, type Server, type Socket } from 'node:net';
import { connect as connectSecurely } from 'node:tls';
import { isLoopback, parseUrl } from '../../core/policy/guard.ts';
import { coversHost } from '../../core/policy/limits.ts';
import type { Gate } from '../../core/ports/sandbox.ts';
import { messageOf } from '../../core/util/errors.ts';
import { type HttpProxy, proxyFor, withoutBrackets } from '../proxy/network/proxy-variables.ts';
import { splice } from './splice.ts';

const MAX_HEAD_BYTES = 64 * 1024;
const END_OF_HEAD = '\r\n\r\n';
const FOR_THE_PROXY = /^(proxy-|connection:|keep-alive:|host:)/i;

/** A listed name must not lead to this machine's own services, or to a cloud's metadata. */
const OFF_LIMITS = new BlockList();
for (const [network, bits] of [
  ['0.0.0.0', 8],
  ['127.0.0.0', 8],
  ['169.254.0.0', 16],
  ['::', 127],
  ['fe80::', 10],
] as const)
  OFF_LIMITS.addSubnet(network, bits, isIP(network) === 4 ? 'ipv4' : 'ipv6');

class Refused extends Error {}

/** Reads a request's head, and leaves the rest in the socket. */
async function readHead(client: Socket): Promise<string[]> {
  let bytes = Buffer.alloc(0);
  while (!bytes.includes(END_OF_HEAD)) {
    if (bytes.length > MAX_HEAD_BYTES || client.readableEnded) throw new Error('That is not an HTTP request.');
    const more: Buffer | null = client.read();
    if (more) bytes = Buffer.concat([bytes, more]);
    else await once(client, 'readable');
  }
  const end = bytes.indexOf(END_OF_HEAD);
  client.unshift(bytes.subarray(end + END_OF_HEAD.length));
  return bytes.toString('latin1', 0, end).split('\r\n');
}

async function dial(hostname: string, port: number): Promise<Socket> {
  const host = withoutBrackets(hostname);
  const isLiteral = isIP(host) > 0 || isLoopback(hostname);
  const found = await lookup(host, { all: true });
  const allowed = found.filter(
    ({ address, family }) => isLiteral || !OFF_LIMITS.check(address, family === 4 ? 'ipv4' : 'ipv6'),
  );
  if (allowed.length === 0)
    throw new Refused(`${hostname} leads to ${found[0]?.address}. To allow that, list the address itself.`);
  // The addresses that were checked are the ones that are called.
  const server = connect({
    host,
    port,
    allowHalfOpen: true,
    autoSelectFamily: true,
    lookup: (_, __, done) => done(null, allowed),
  });
  await once(server, 'connect');
  return server;
}

async function dialProxy({ origin }: HttpProxy): Promise<Socket> {
  const { protocol, hostname, port } = new URL(origin);
  const host = withoutBrackets(hostname);
  const server = protocol === 'https:' ? connectSecurely(Number(port || 443), host) : connect(Number(port || 80), host);
  await once(server, 'connect');
  return server;
}

const headOf = (lines: string[]): Buffer => Buffer.from(lines.join('\r\n') + END_OF_HEAD, 'latin1');

async function serve(client: Socket, { hosts, env, onRefused }: Gate): Promise<void> {
  const [first = '', ...fields] = await readHead(client);
  const [method, target = '', version] = first.split(' ');
  const isTunnel = method === 'CONNECT';
  const url = parseUrl(isTunnel ? `https://${target}` : target);
  if (!url || (!isTunnel && url.protocol !== 'http:')) throw new Error('That is not a request for an HTTP proxy.');
  const port = Number(url.port || (isTunnel ? 443 : 80));
  const address = `${url.hostname}:${port}`;
  if (!hosts.some((entry) => coversHost(entry, address))) {
    const entry = port === 80 || port === 443 ? url.hostname : address;
    onRefused(entry);
    throw new Refused(`bridged's sandbox does not allow ${entry}. The tier's sandbox.hosts would have to list it.`);
  }

  const company = proxyFor(url, env);
  const server = await (company ? dialProxy(company) : dial(url.hostname, port));
  const login = Object.entries(company?.headers ?? {}).map((field) => field.join(': '));
  if (isTunnel && !company) client.write(headOf(['HTTP/1.1 200 OK']));
  else if (isTunnel) server.write(headOf([`CONNECT ${address} HTTP/1.1`, `Host: ${address}`, ...login]));
  else {
    const path = (company ? url.origin : '') + url.pathname + url.search;
    const own = fields.filter((field) => !FOR_THE_PROXY.test(field));
    server.write(headOf([`${method} ${path} ${version}`, `Host: ${url.host}`, ...own, ...login, 'Connection: close']));
  }
  splice(client, server);
}

export const hostProxy = (gate: Gate): Server =>
  createServer({ allowHalfOpen: true }, (client) => {
    client.on('error', () => {});
    serve(client, gate).catch((error) => {
      const status = error instanceof Refused ? '403 Forbidden' : '502 Bad Gateway';
      client.resume().end(`HTTP/1.1 ${status}\r\nConnection: close${END_OF_HEAD}${messageOf(error)}\n`);
    });
  });
