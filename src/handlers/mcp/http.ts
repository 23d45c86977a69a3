import {
  createMcpHandler,
  isLegacyRequest,
  type McpServer,
  PROTOCOL_VERSION_META_KEY,
  WebStandardStreamableHTTPServerTransport,
} from '@modelcontextprotocol/server';
import type { Handler } from 'hono';
import { LONG_WAIT_S } from '../../core/operations/fields.ts';
import { noteToolsListed } from '../../core/operations/hooks.ts';
import type { Core } from '../../core/ports/core.ts';
import { messageOf } from '../../core/util/errors.ts';
import { checkDepth, ENVELOPE_DEPTH } from '../../core/util/json.ts';
import { readJson } from '../body.ts';
import { type AppEnv, callOf } from '../context.ts';
import { streamListChanges } from './list-changed.ts';
import { WAIT_HEADER, WAITED_HEADER } from './resend.ts';
import { mcpServers } from './server.ts';

/** These tools answer at once unless they are given a `wait_s`. */
const IMMEDIATE_TOOLS = ['bridge_status', 'bridge_reply', 'bridge_cancel'];

interface Message {
  method?: unknown;
  params?: { name?: string; arguments?: { wait_s?: unknown }; _meta?: Record<string, unknown> };
}

const isImmediate = ({ method, params }: Message): boolean =>
  method === 'tools/call' && (params?.arguments?.wait_s ?? (IMMEDIATE_TOOLS.includes(params?.name ?? '') && 0)) === 0;

function secondsIn({ headers }: Request, name: string): number | undefined {
  const seconds = Number.parseFloat(headers.get(name) ?? '');
  return seconds >= 0 ? Math.min(seconds, LONG_WAIT_S) : undefined;
}

/** The SDK's own handler always streams to a client of the handshake era. */
async function answerLegacyAsJson(server: McpServer, request: Request, parsedBody: unknown): Promise<Response> {
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  return transport.handleRequest(request, { parsedBody });
}

export function mcpOverHttp(core: Core): Handler<AppEnv> {
  const serverFor = mcpServers(core, 'http');
  const servers = new WeakMap<Request, () => McpServer>();
  const handlerOf = (responseMode: 'sse' | 'auto'): ReturnType<typeof createMcpHandler> =>
    createMcpHandler(({ requestInfo }) => (servers.get(requestInfo as Request) as () => McpServer)(), {
      responseMode,
      onerror: (error) => core.log.debug({ err: error }, 'MCP request refused'),
    });
  // A stream sends its headers at once, so that no client gives up on a long wait. Plain JSON costs less.
  const [streaming, plain] = [handlerOf('sse'), handlerOf('auto')];
  // Subscriptions have a handler of their own, since closing it also drops the calls that it has yet to answer.
  const listening = handlerOf('sse');
  core.configFile?.onReload(() => listening.notify.toolsChanged());
  core.waits.onClose(() => void listening.close());

  return async (c) => {
    const wantsStream = c.req.method === 'GET' && c.req.header('accept')?.includes('text/event-stream');
    if (wantsStream && core.configFile && c.var.caller.role === 'owner')
      return streamListChanges(c, core, core.configFile);
    let body: unknown;
    try {
      body = c.req.method === 'POST' ? await readJson(c.req) : undefined;
      checkDepth(body, ENVELOPE_DEPTH);
    } catch (error) {
      return c.json({ jsonrpc: '2.0', id: null, error: { code: -32700, message: messageOf(error) } }, 400);
    }
    const request = c.req.raw;
    const message: Message = body ?? {};
    const newServer = (): McpServer =>
      serverFor(c.var.caller, {
        called: message.method === 'tools/call' ? message.params?.name : undefined,
        wait: secondsIn(request, WAIT_HEADER),
        waited: secondsIn(request, WAITED_HEADER),
      });
    const saysModern = message.params?._meta?.[PROTOCOL_VERSION_META_KEY] !== undefined;
    if (isImmediate(message) && !saysModern && (await isLegacyRequest(request, body)))
      return answerLegacyAsJson(newServer(), request, body);
    servers.set(request, newServer);
    const handler = message.method === 'subscriptions/listen' ? listening : isImmediate(message) ? plain : streaming;
    const response = await handler.fetch(request, { parsedBody: body ?? null });
    if (message.method === 'tools/list' && response.ok) await noteToolsListed(callOf(c));
    return response;
  };
}
