// The MCP SDK's usual stateless server, with bridged's tools. It checks no token, keeps nothing, and answers with a constant.
import { serve } from '@hono/node-server';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { Hono } from 'hono';
import * as v from 'valibot';
import { parseConfig } from '../../src/core/config.ts';
import { ENTROPIC_TOOLS } from '../../src/handlers/mcp/entropic.ts';
import { toolResult } from '../../src/handlers/mcp/tool.ts';
import { toolsFor } from '../../src/handlers/mcp/tools.ts';

const answer = JSON.parse(String(process.argv[2]));
const tools = [...toolsFor(parseConfig({})), ...ENTROPIC_TOOLS];

const mcp = createMcpHandler(() => {
  const server = new McpServer({ name: 'standard', version: '1' });
  for (const { name, description, annotations, operation } of tools) {
    // `data` has a schema that the converter refuses.
    const { data: _, ...entries } = (operation.input as unknown as { entries: v.ObjectEntries }).entries;
    const inputSchema = toStandardJsonSchema(v.strictObject(entries));
    server.registerTool(name, { description, annotations, inputSchema }, () => toolResult(answer));
  }
  return server;
});

const app = new Hono().all('/mcp', (c) => mcp.fetch(c.req.raw));
serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) => console.log(`http://127.0.0.1:${port}`));
