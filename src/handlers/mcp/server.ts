import {
  type CallToolResult,
  McpServer,
  type ServerContext,
  type StandardSchemaWithJSON,
} from '@modelcontextprotocol/server';
import { toJsonSchema } from '@valibot/to-json-schema';
import manifest from '../../../package.json' with { type: 'json' };
import type { Caller } from '../../core/auth.ts';
import { jsonObject } from '../../core/operations/fields.ts';
import { PAGE_BYTES } from '../../core/paging.ts';
import type { Core, Unsubscribe } from '../../core/ports.ts';
import { checkDepth } from '../body.ts';
import { reportable } from '../context.ts';
import { INSTRUCTIONS, type Tool, toolsFor } from './tools.ts';

const FIRST_PROGRESS_MS = 1000;
const PROGRESS_MS = 10_000;
/** Claude Code moves a longer answer into a file, unless the tool says how much it may return. */
const TOOL_META = { 'anthropic/maxResultSizeChars': 500_000 };

/** Shows the operation's schema, and lets every input through, so that both doors refuse in the same words. */
function advertised({ operation }: Tool): StandardSchemaWithJSON {
  const { $schema: _, ...schema } = toJsonSchema(operation.input, {
    overrideSchema: ({ valibotSchema }) => (valibotSchema === jsonObject ? { type: 'object' } : undefined),
  });
  const json = (): Record<string, unknown> => schema;
  return {
    '~standard': {
      version: 1,
      vendor: 'bridged',
      validate: (value) => ({ value }),
      jsonSchema: { input: json, output: json },
    },
  };
}

/** Some clients give up on a call that has been silent for a minute. */
function keepSendingProgress(core: Core, { mcpReq }: ServerContext): Unsubscribe {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return () => {};
  let progress = 0;
  const send = (): void => {
    const params = { progressToken, progress: ++progress, message: 'still waiting' };
    mcpReq.notify({ method: 'notifications/progress', params }).catch(() => {});
    cancel = core.clock.after(PROGRESS_MS, send);
  };
  let cancel = core.clock.after(FIRST_PROGRESS_MS, send);
  return () => cancel();
}

const resultOf = (output: object): CallToolResult => ({
  content: [{ type: 'text', text: JSON.stringify(output) }],
  structuredContent: output as Record<string, unknown>,
});

async function callTool(
  core: Core,
  caller: Caller,
  tool: Tool,
  input: unknown,
  context: ServerContext,
): Promise<CallToolResult> {
  const stopProgress = keepSendingProgress(core, context);
  try {
    checkDepth(input, core.config.limits.json_depth);
    return resultOf(
      await tool.operation.call({ core, caller, signal: context.mcpReq.signal, pageBytes: PAGE_BYTES }, input ?? {}),
    );
  } catch (error) {
    return { ...resultOf({ error: reportable(core, error) }), isError: true };
  } finally {
    stopProgress();
  }
}

/** The SDK wants a new server for each request. Given the name of the tool that is `called`, it gets only that one. */
export function mcpServers(core: Core): (caller: Caller, called?: string) => McpServer {
  const tools = toolsFor(core.config).map((tool) => {
    const { description, annotations } = tool;
    return { tool, definition: { description, annotations, inputSchema: advertised(tool), _meta: TOOL_META } };
  });
  return (caller, called) => {
    const instructions = caller.role === 'owner' ? INSTRUCTIONS : undefined;
    const server = new McpServer(
      { name: 'bridged', version: manifest.version },
      { capabilities: { tools: { listChanged: false } }, instructions },
    );
    const wanted = tools.filter(({ tool }) => tool.name === called);
    const offered = wanted.length ? wanted : tools.filter(({ tool }) => tool.operation.roles.includes(caller.role));
    for (const { tool, definition } of offered) {
      server.registerTool(tool.name, definition, (input, context) => callTool(core, caller, tool, input, context));
    }
    return server;
  };
}
