import { createMcpHandler } from '@modelcontextprotocol/server';
import type { Handler } from 'hono';
import type { Caller } from '../../core/auth.ts';
import { messageOf } from '../../core/errors.ts';
import { checkDepth, ENVELOPE_DEPTH } from '../../core/json.ts';
import { noteToolsListed } from '../../core/operations/hooks.ts';
import type { Core } from '../../core/ports.ts';
import { readJson } from '../body.ts';
import { type AppEnv, callOf } from '../context.ts';
import { mcpServers } from './server.ts';

export function mcpOverHttp(core: Core): Handler<AppEnv> {
  const serverFor = mcpServers(core, 'http');
  const requests = new WeakMap<Request, { caller: Caller; called?: string }>();
  const mcp = createMcpHandler(
    ({ requestInfo }) => {
      const request = requestInfo && requests.get(requestInfo);
      if (!request) throw new Error('The MCP SDK asked for a server for an unknown request.');
      return serverFor(request.caller, request.called);
    },
    // SSE sends the headers at once. Otherwise a client would give up on a long wait.
    { responseMode: 'sse', onerror: (error) => core.log.debug({ err: error }, 'MCP request refused') },
  );

  return async (c) => {
    let body: unknown;
    try {
      body = c.req.method === 'POST' ? await readJson(c.req) : undefined;
      checkDepth(body, ENVELOPE_DEPTH);
    } catch (error) {
      return c.json({ jsonrpc: '2.0', id: null, error: { code: -32700, message: messageOf(error) } }, 400);
    }
    const { method, params } = (body ?? {}) as { method?: unknown; params?: { name?: string } };
    requests.set(c.req.raw, { caller: c.var.caller, called: method === 'tools/call' ? params?.name : undefined });
    const response = await mcp.fetch(c.req.raw, { parsedBody: body ?? null });
    if (method === 'tools/list' && response.ok) await noteToolsListed(callOf(c));
    return response;
  };
}
