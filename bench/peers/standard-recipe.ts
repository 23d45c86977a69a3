// The MCP SDK's usual stateless server, with bridged's tools. It checks no token, keeps nothing, and answers with a constant.
import { serve } from '@hono/node-server';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { type JsonSchema, toStandardJsonSchema } from '@valibot/to-json-schema';
import { type Handler, Hono } from 'hono';
import * as v from 'valibot';
import { parseConfig } from '../../src/adapters/config/parse.ts';
import { jsonSchemaOf } from '../../src/handlers/json-schema.ts';
import { ENTROPIC_TOOLS } from '../../src/handlers/mcp/entropic.ts';
import { type Tool, toolResult } from '../../src/handlers/mcp/tool.ts';
import { toolsFor } from '../../src/handlers/mcp/tools.ts';

const answer = JSON.parse(String(process.argv[2]));
const tools = [...toolsFor(parseConfig({})), ...ENTROPIC_TOOLS];

/** Makes a field's schema anew, as a factory does that has its schemas written inside it. */
function rebuilt({ type, description, enum: options }: JsonSchema): v.GenericSchema {
  const plain = { string: v.string, number: v.number, integer: v.number, boolean: v.boolean }[String(type)];
  const schema = options ? v.picklist(options as string[]) : (plain?.() ?? v.array(v.string()));
  return v.optional(description ? v.pipe(schema as v.GenericSchema, v.description(description)) : schema);
}

function schemaOf({ operation }: Tool): ReturnType<typeof toStandardJsonSchema> {
  const fields = Object.entries(jsonSchemaOf(operation.input).properties ?? {});
  return toStandardJsonSchema(
    v.object(Object.fromEntries(fields.map(([name, field]) => [name, rebuilt(field as JsonSchema)]))),
  );
}

function recipe(schemas: () => ReturnType<typeof schemaOf>[]): Handler {
  const mcp = createMcpHandler(() => {
    const server = new McpServer({ name: 'standard', version: '1' });
    for (const [at, inputSchema] of schemas().entries()) {
      const { name, description, annotations } = tools[at] as Tool;
      server.registerTool(name, { description, annotations, inputSchema }, () => toolResult(answer));
    }
    return server;
  });
  return (c) => mcp.fetch(c.req.raw);
}

const builtOnce = tools.map(schemaOf);
const app = new Hono()
  .all(
    '/standard/mcp',
    recipe(() => tools.map(schemaOf)),
  )
  .all(
    '/hoisted/mcp',
    recipe(() => builtOnce),
  );
serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) => console.log(`http://127.0.0.1:${port}`));
