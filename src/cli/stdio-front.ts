// Passes MCP between the standard streams and the daemon's `/mcp`, a request at a time, so that it outlives any one daemon.
import { PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type JSONRPCMessage, type JSONRPCRequest, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { messageOf } from '../core/util/errors.ts';
import { findTarget, type Target, unreachable } from './connection.ts';
import { startDaemon } from './detach.ts';
import { remark } from './output.ts';

const LAST_ANSWERS_MS = 5000;

export async function frontStdio(): Promise<void> {
  const stdio = new StdioServerTransport(process.stdin.pipe(new PassThrough(), { end: false }));
  const open = new Map<unknown, AbortController>();
  const tell = (message: JSONRPCMessage): void => void stdio.send(message).catch(() => {});
  let starting: Promise<Target> | undefined;
  let version: string | undefined;

  async function target(): Promise<Target> {
    const found = findTarget();
    if (found) return found;
    starting ??= startDaemon().finally(() => {
      starting = undefined;
    });
    return starting;
  }

  async function relay(request: JSONRPCRequest, signal: AbortSignal): Promise<void> {
    const { url, token } = await target();
    const http = new StreamableHTTPClientTransport(new URL(`${url}/mcp`), {
      requestInit: { headers: { authorization: `Bearer ${token}` } },
      protocolVersion: version,
      fetch: (to, init) => fetch(to, init).catch((error) => Promise.reject(unreachable(url, error))),
    });
    await http.start();
    await new Promise<void>((resolve, reject) => {
      signal.addEventListener('abort', () => resolve());
      http.onmessage = (message) => {
        if (request.method === 'initialize' && 'result' in message) version = message.result.protocolVersion as string;
        tell(message);
        if (!('method' in message)) resolve();
      };
      const onRequestStreamEnd = (): void =>
        reject(new Error('The daemon stopped before it answered. bridge_status shows what it had accepted.'));
      http.send(request, { requestSignal: signal, onRequestStreamEnd }).catch(reject);
    });
  }

  stdio.onmessage = (message) => {
    if (!('method' in message)) return;
    // The daemon keeps no session, so a cancel reaches it only as a closed connection, and no other notification matters.
    if (message.method === 'notifications/cancelled') open.get(message.params?.requestId)?.abort();
    if (!('id' in message)) return;
    const cancel = new AbortController();
    open.set(message.id, cancel);
    relay(message, cancel.signal)
      .catch((error) => {
        if (cancel.signal.aborted) return;
        remark(`bridged: ${messageOf(error)}`);
        tell({ jsonrpc: '2.0', id: message.id, error: { code: -32603, message: messageOf(error) } });
      })
      .finally(() => open.delete(message.id));
  };
  process.stdin.on('end', async () => {
    await sleep(0);
    await starting?.catch(() => {});
    // A script that has closed its input still wants its answers, but a long wait would read a result that nobody gets.
    setTimeout(() => process.exit(0), LAST_ANSWERS_MS).unref();
  });
  stdio.onclose = () => process.exit(0);
  await stdio.start();
}
