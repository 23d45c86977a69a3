// Passes MCP between the standard streams and the daemon's `/mcp`, a request at a time, so that it outlives any one daemon.
import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type JSONRPCMessage, type JSONRPCRequest, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { DEFAULT_WAIT_S, LONG_WAIT_S } from '../core/operations/fields.ts';
import { messageOf } from '../core/util/errors.ts';
import { isJsonObject } from '../core/util/json.ts';
import { CUT_SHORT, requestIdOf, TASK_MAKERS, WAIT_HEADER, WAITED_HEADER } from '../handlers/mcp/resend.ts';
import { findTarget, NoDaemon, type Target, unreachable } from './connection.ts';
import { spawnDaemon } from './detach.ts';
import { fetchDaemon } from './fetch-daemon.ts';
import { remark } from './output.ts';
import { leadCwd } from './project.ts';
import { keepListening, LISTEN, listenFor } from './stdio-listen.ts';
import { whileResponsive } from './unresponsive.ts';

const LAST_ANSWERS_MS = 5000;
const RETRY_MS = 250;
/** Whoever stopped the daemon has this long to start it again, perhaps with flags of their own, before this does. */
const RESTART_MS = 5000;
/** How long an open call outlasts its daemon. */
const OUTAGE_MS = 120_000;
/** Even a call that does not wait is tried for this long, since it may have made a task whose id the lead needs. */
const LEAST_MS = 15_000;
/** What a proxy answers while the daemon behind it is down. */
const GATEWAY_ERRORS = [502, 503, 504];

/** The tools that wait, and that do no harm if they are called twice. */
const RESENT = ['bridge_send', 'bridge_delegate', 'bridge_answer', 'bridge_wait', 'bridge_status'];

const inputOf = ({ params }: JSONRPCRequest): Record<string, unknown> | undefined =>
  isJsonObject(params?.arguments) ? params.arguments : undefined;

/** Gives a call that makes a task the lead's folder, and an id under which it can be sent again. */
function completed(request: JSONRPCRequest): JSONRPCRequest {
  const [name, given] = [String(request.params?.name), inputOf(request)];
  if (request.method !== 'tools/call' || !given || !TASK_MAKERS.includes(name)) return request;
  const { cwd = '.' } = given;
  const folder = name.endsWith('delegate') && leadCwd();
  const input = folder && cwd && typeof cwd === 'string' ? { ...given, cwd: resolve(folder, cwd) } : given;
  const request_id = requestIdOf(name, input, request.params?._meta) ?? randomUUID();
  return { ...request, params: { ...request.params, arguments: { request_id, ...input } } };
}

export async function frontStdio({ wait }: { wait?: number }): Promise<void> {
  if (wait !== undefined && (wait < 0 || wait > LONG_WAIT_S))
    throw new Error(`--wait takes 0 to ${LONG_WAIT_S} seconds.`);
  const stdio = new StdioServerTransport(process.stdin.pipe(new PassThrough(), { end: false }));
  const open = new Map<unknown, AbortController>();
  const tell = (message: JSONRPCMessage): void => void stdio.send(message).catch(() => {});
  const inputEnded = new AbortController();
  let starting: Promise<Target> | undefined;
  let version: string | undefined;

  async function target(): Promise<Target> {
    const found = findTarget();
    if (found) return found;
    starting ??= spawnDaemon().finally(() => {
      starting = undefined;
    });
    return starting;
  }

  /** Passes on the request's notifications, and returns its answer. Throws `NoDaemon` if the daemon went away. */
  async function exchange(
    { url, token }: Target,
    request: JSONRPCRequest,
    signal: AbortSignal,
    notify: typeof tell,
    waited?: number,
  ): Promise<JSONRPCMessage> {
    const headers = {
      authorization: `Bearer ${token}`,
      ...(wait !== undefined && { [WAIT_HEADER]: String(wait) }),
      ...(waited !== undefined && { [WAITED_HEADER]: String(waited) }),
    };
    const http = new StreamableHTTPClientTransport(new URL(`${url}/mcp`), {
      requestInit: { headers },
      protocolVersion: request.method === LISTEN ? undefined : version,
      async fetch(to, init) {
        const response = await fetchDaemon(to, init).catch((error) => Promise.reject(unreachable(url, error)));
        if (GATEWAY_ERRORS.includes(response.status)) throw unreachable(url, await response.text());
        return response;
      },
    });
    await http.start();
    return new Promise((resolve, reject) => {
      signal.onabort = reject;
      http.onmessage = (message) => {
        if (request.method === 'initialize' && 'result' in message) version = message.result.protocolVersion as string;
        if ('method' in message) notify(message);
        else resolve(message);
      };
      const onRequestStreamEnd = (): void =>
        reject(new NoDaemon('The daemon stopped before it answered. bridge_status shows what it had accepted.'));
      http.send(request, { requestSignal: signal, onRequestStreamEnd }).catch(reject);
    });
  }

  const ask = (to: Target, request: JSONRPCRequest, cancel: AbortSignal, waited?: number): Promise<JSONRPCMessage> =>
    whileResponsive(to.running, (signal) => exchange(to, request, AbortSignal.any([cancel, signal]), tell, waited));

  /** Sends a call again until a daemon sees it through. If none does, an early answer is better than an error. */
  async function throughRestarts(request: JSONRPCRequest, signal: AbortSignal): Promise<JSONRPCMessage> {
    let to: Target | undefined = await target();
    const began = Date.now();
    const waitMs = Math.max(LEAST_MS, 1000 * (Number(inputOf(request)?.wait_s ?? wait ?? DEFAULT_WAIT_S) || 0));
    let [early, failure]: [JSONRPCMessage?, unknown?] = [];
    let lostAt: number | undefined;
    for (;;) {
      const sentAt = Date.now();
      try {
        const answer = to && (await ask(to, request, signal, lostAt && (sentAt - began) / 1000));
        if (answer && !('result' in answer && answer.result._meta?.[CUT_SHORT])) return answer;
        early = answer ?? early;
      } catch (error) {
        if (!(error instanceof NoDaemon)) throw error;
        failure = error;
      }
      // A try that lasted had reached a daemon, so this outage is a new one.
      if (!lostAt || Date.now() - sentAt > OUTAGE_MS / 10) lostAt = Date.now();
      if (Date.now() > Math.min(lostAt + OUTAGE_MS, began + waitMs)) return early ?? Promise.reject(failure);
      await sleep(RETRY_MS, undefined, { signal });
      try {
        to = Date.now() < lostAt + RESTART_MS ? findTarget() : await target();
      } catch (error) {
        return early ?? Promise.reject(error);
      }
    }
  }

  async function relay(given: JSONRPCRequest, signal: AbortSignal): Promise<void> {
    if (given.method === LISTEN)
      return keepListening(exchange, given, AbortSignal.any([signal, inputEnded.signal]), tell);
    const request = completed(given);
    const isResent = request.method === 'tools/call' && RESENT.includes(String(request.params?.name));
    tell(await (isResent ? throughRestarts(request, signal) : ask(await target(), request, signal)));
  }

  stdio.onmessage = (message) => {
    if (!('method' in message)) return;
    // The daemon keeps no session, so a cancel reaches it only as a closed connection, and it is sent no notification.
    if (message.method === 'notifications/cancelled') open.get(message.params?.requestId)?.abort();
    if (message.method === 'notifications/initialized') listenFor(exchange, inputEnded.signal, tell).catch(() => {});
    if (!('id' in message)) return;
    const cancel = new AbortController();
    open.set(message.id, cancel);
    relay(message, cancel.signal)
      .catch((error) => {
        if (cancel.signal.aborted || message.method === LISTEN) return;
        remark(`bridged: ${messageOf(error)}`);
        tell({ jsonrpc: '2.0', id: message.id, error: { code: -32603, message: messageOf(error) } });
      })
      .finally(() => open.delete(message.id));
  };
  process.stdin.on('end', async () => {
    await sleep(0);
    inputEnded.abort();
    await starting?.catch(() => {});
    // A script that has closed its input still wants its answers, but a long wait would read a result that nobody gets.
    setTimeout(() => process.exit(0), LAST_ANSWERS_MS).unref();
  });
  stdio.onclose = () => process.exit(0);
  await stdio.start();
}
