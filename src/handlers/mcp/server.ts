import {
  type CallToolResult,
  McpServer,
  type ServerContext,
  type StandardSchemaWithJSON,
} from '@modelcontextprotocol/server';
import { declaresTasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { toJsonSchema } from '@valibot/to-json-schema';
import manifest from '../../../package.json' with { type: 'json' };
import type { Caller } from '../../core/auth.ts';
import { checkDepth } from '../../core/json.ts';
import { jsonObject } from '../../core/operations/fields.ts';
import type { Call } from '../../core/operations/operation.ts';
import { PAGE_BYTES } from '../../core/paging.ts';
import type { Core } from '../../core/ports.ts';
import type { TaskView } from '../../core/views.ts';
import { reportable } from '../context.ts';
import { ENTROPIC_TOOLS } from './entropic.ts';
import { reportProgress } from './progress.ts';
import { handOff, tasksExtension } from './tasks.ts';
import { type Input, type Tool, toolResult } from './tool.ts';
import { INSTRUCTIONS, toolsFor } from './tools.ts';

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

async function callTool(call: Call, tool: Tool, input: Input, context: ServerContext): Promise<CallToolResult> {
  const { core } = call;
  const { onOutput, stop } = reportProgress(core, context, tool, call.patient === true);
  const handsOff = tool.handsOff && call.caller.role === 'owner' && declaresTasksExtension(context);
  try {
    checkDepth(input, core.config.limits.json_depth);
    const output = await tool.operation.call(
      { ...call, onOutput, signal: context.mcpReq.signal, pageBytes: tool.unpaged ? undefined : call.pageBytes },
      handsOff ? { wait_s: 0, ...input } : input,
    );
    if (handsOff && !(output as TaskView).finished_at) return handOff(output as TaskView);
    return tool.answer?.(output, input) ?? toolResult(output);
  } catch (thrown) {
    const error = reportable(core, thrown);
    return toolResult({ error }, tool.refusalText?.(error), true);
  } finally {
    stop();
  }
}

/** The SDK wants a new server for each request. Given the name of the tool that is `called`, it gets only that one. */
export function mcpServers(core: Core, door: 'http' | 'socket'): (caller: Caller, called?: string) => McpServer {
  const tools = [...toolsFor(core.config), ...ENTROPIC_TOOLS].map((tool) => {
    const { description, annotations } = tool;
    return { tool, definition: { description, annotations, inputSchema: advertised(tool), _meta: TOOL_META } };
  });
  const listed = tools.filter(({ tool }) => door === 'socket' || !tool.unlistedOverHttp);
  return (caller, called) => {
    const call: Call = { core, caller, pageBytes: PAGE_BYTES, patient: door === 'socket' };
    const server = new McpServer(
      { name: 'bridged', version: manifest.version },
      {
        capabilities: { tools: { listChanged: false } },
        ...(caller.role === 'owner' && { instructions: INSTRUCTIONS, extensions: [tasksExtension(call)] }),
      },
    );
    const wanted = tools.filter(({ tool }) => tool.name === called);
    const offered = wanted.length ? wanted : listed.filter(({ tool }) => tool.operation.roles.includes(caller.role));
    for (const { tool, definition } of offered) {
      server.registerTool(tool.name, definition, (input, context) =>
        callTool(call, tool, (input ?? {}) as Input, context),
      );
    }
    return server;
  };
}
