import type { Socket } from 'node:net';
import { isJSONRPCNotification, isJSONRPCRequest, type McpServer, type Transport } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import type { Core } from '../../core/ports/core.ts';
import { messageOf } from '../../core/util/errors.ts';
import { checkDepth, ENVELOPE_DEPTH, isJsonObject, parseJson } from '../../core/util/json.ts';
import { splitLines } from '../lines.ts';
import { outboxOf } from './outbox.ts';

const PARSE_ERROR = -32700;
const INVALID_REQUEST = -32600;
/** Calls in flight beyond those that may block, after which a client's input is left unread for a while. */
const SPARE_CALLS = 1000;
/** Entropic's clients send these as they leave. They stop nothing. */
const EXIT_METHODS = ['shutdown', 'exit'];
const HANG_UP_POLL_MS = 100;

export interface Connection {
  notify(line: string): void;
  /** Takes no more calls, and closes once those in flight have been answered. */
  finish(): void;
}

/**
 * One client. The SDK speaks MCP, and this frames it: the SDK's own stream transport ignores a bad line, and aborts the
 * calls of a client that has only finished writing.
 */
export function serveConnection(core: Core, socket: Socket, newServer: () => McpServer): Connection {
  const { limits } = core.config;
  const write = outboxOf(socket, () => {
    core.metrics.droppedSubscribers++;
    core.log.warn({}, 'dropped a socket client that had stopped reading');
  });
  const send = (message: object): void => write(JSON.stringify(message), 'answer');
  const refuse = (id: unknown, code: number, message: string): void =>
    send({
      jsonrpc: '2.0',
      id: typeof id === 'string' || typeof id === 'number' ? id : null,
      error: { code, message },
    });

  /** A list, since a script may give every call the same id. */
  const inFlight: unknown[] = [];
  let finishing = false;
  function adjustFlow(): void {
    if (finishing && inFlight.length === 0) socket.end(() => socket.destroy());
    else if (inFlight.length >= limits.open_waits + SPARE_CALLS) socket.pause();
    else socket.resume();
  }
  function settle(id: unknown): void {
    const at = inFlight.indexOf(id);
    if (at >= 0) inFlight.splice(at, 1);
    adjustFlow();
  }

  const transport: Transport = {
    start: async () => {},
    async send(message) {
      send(message);
      if ('id' in message && !('method' in message)) settle(message.id);
    },
    close: async () => void socket.destroy(),
  };

  function take(message: unknown): void {
    const fields = isJsonObject(message) ? message : {};
    if (isJSONRPCRequest(message) && EXIT_METHODS.includes(message.method)) {
      send({ jsonrpc: '2.0', id: message.id, result: {} });
    } else if (isJSONRPCRequest(message)) {
      inFlight.push(message.id);
      adjustFlow();
      transport.onmessage?.(message);
    } else if (isJSONRPCNotification(message)) {
      if (message.method === 'notifications/cancelled') settle(message.params?.requestId);
      transport.onmessage?.(message);
    } else if (!('result' in fields || 'error' in fields)) {
      // A response never gets an error back, or two peers could exchange errors forever.
      refuse(fields.id, INVALID_REQUEST, 'A line must hold one JSON-RPC 2.0 request or notification.');
    }
  }

  const lines = splitLines(limits.request_bytes, (line) => {
    if (finishing) return;
    if (!line) return refuse(null, INVALID_REQUEST, `too_large: the line is over ${limits.request_bytes} bytes.`);
    let message: unknown;
    try {
      message = parseJson(line);
      checkDepth(message, ENVELOPE_DEPTH);
    } catch (error) {
      return refuse(null, PARSE_ERROR, `The line is not valid JSON: ${messageOf(error)}`);
    }
    if (message !== undefined) take(message);
  });

  function finish(): void {
    finishing = true;
    adjustFlow();
  }

  let hangUpPoll: ReturnType<typeof setInterval> | undefined;
  serveStdio(newServer, { transport, onerror: (error) => core.log.debug({ err: error }, 'MCP message refused') });
  socket.on('data', lines.push).on('error', () => {});
  socket.on('end', () => {
    lines.flush();
    finish();
    // A half-close and a hang-up read the same. Only a write tells them apart, and an empty one will do.
    const probe = (): void => void (socket.writable && socket.writableLength === 0 && socket.write(''));
    probe();
    hangUpPoll = setInterval(probe, HANG_UP_POLL_MS);
  });
  socket.on('close', () => {
    clearInterval(hangUpPoll);
    transport.onclose?.();
  });
  return { notify: (line) => write(line, 'broadcast'), finish };
}
