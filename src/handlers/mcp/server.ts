import {
  type CallToolResult,
  McpServer,
  type ServerContext,
  type StandardSchemaWithJSON,
} from '@modelcontextprotocol/server';
import { declaresTasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import manifest from '../../../package.json' with { type: 'json' };
import type { Tier } from '../../core/config/schema.ts';
import type { Call } from '../../core/operations/operation.ts';
import type { Caller } from '../../core/policy/access.ts';
import { targetsFor } from '../../core/policy/delegation.ts';
import type { Core } from '../../core/ports/core.ts';
import { checkDepth } from '../../core/util/json.ts';
import { PAGE_BYTES } from '../../core/views/paging.ts';
import type { TaskView } from '../../core/views/schemas.ts';
import { reportable } from '../context.ts';
import { jsonSchemaOf } from '../json-schema.ts';
import { ENTROPIC_TOOLS } from './entropic.ts';
import { reportProgress } from './progress.ts';
import { handOff, tasksExtension } from './tasks.ts';
import { type Input, type Tool, toolResult } from './tool.ts';
import { INSTRUCTIONS, toolsFor } from './tools.ts';

/** Claude Code moves a longer answer into a file, unless the tool says how much it may return. */
const TOOL_META = { 'anthropic/maxResultSizeChars': 500_000 };

const ONLY_TOOLS = { tools: { listChanged: false } };
/** bridged has no resources, but the conformance suite lists them. A client may give its model tools for them. */
const WITH_RESOURCES = { ...ONLY_TOOLS, resources: { listChanged: false } };

/** Bounds are still enforced. They would cost the lead's context, and llama.cpp cannot make a grammar of a long one. */
const UNSHOWN = ['minLength', 'maxLength', 'minItems', 'maxItems', 'not'];

const schemaOf = ({ operation }: Tool): Record<string, unknown> =>
  JSON.parse(
    JSON.stringify(jsonSchemaOf(operation.input), (key, value) => (UNSHOWN.includes(key) ? undefined : value)),
  );

function withTargets(schema: Record<string, unknown>, tiers: Tier[]): Record<string, unknown> {
  const lines = tiers.map(({ name, description, requires_context }) =>
    [`${name}:`, description, requires_context && 'Needs `context`.'].filter(Boolean).join(' '),
  );
  const target = { type: 'string', enum: tiers.map(({ name }) => name), description: lines.join('\n') };
  return { ...schema, properties: { ...(schema.properties as object), target } };
}

/** Shows a schema, and lets every input through, so that MCP and REST refuse in the same words. */
function advertised(schema: Record<string, unknown>): StandardSchemaWithJSON {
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

/** For a call, in which no schema is shown, though the SDK would walk it. */
const ANY_INPUT = advertised({ type: 'object' });

async function callTool(call: Call, tool: Tool, input: Input, context: ServerContext): Promise<CallToolResult> {
  const { core } = call;
  const { onOutput, stop } = reportProgress(core, context, tool, call.noClientTimeout === true);
  const handsOff = tool.handsOff && call.caller.role === 'owner' && declaresTasksExtension(context);
  try {
    checkDepth(input, core.config.limits.json_depth);
    const output = await tool.operation.call(
      { ...call, onOutput, signal: context.mcpReq.signal, pageBytes: tool.unpaged ? undefined : call.pageBytes },
      handsOff ? { wait_s: 0, ...input } : input,
    );
    if (handsOff && (output as TaskView).outcome !== 'needs_input' && !(output as TaskView).finished_at)
      return handOff(output as TaskView, input.question_id);
    return tool.answer?.(output, input) ?? toolResult(output);
  } catch (thrown) {
    const error = reportable(core, thrown);
    return toolResult({ error }, tool.refusalText?.(error), true);
  } finally {
    stop();
  }
}

/** The SDK wants a new server for each request. Given the name of the tool that is `called`, it gets only that one. */
export function mcpServers(core: Core, transport: 'http' | 'socket'): (caller: Caller, called?: string) => McpServer {
  const tools = [...toolsFor(core.config), ...ENTROPIC_TOOLS].map((tool) => ({ tool, schema: schemaOf(tool) }));
  return (caller, called) => {
    const call: Call = { core, caller, pageBytes: PAGE_BYTES, noClientTimeout: transport === 'socket' };
    const wanted = tools.filter(({ tool }) => tool.name === called);
    const mayNeedTasks = wanted.every(({ tool }) => tool.handsOff);
    const server = new McpServer(
      { name: 'bridged', version: manifest.version },
      {
        capabilities: caller.role === 'owner' && !called ? WITH_RESOURCES : ONLY_TOOLS,
        ...(caller.role === 'owner' && {
          instructions: INSTRUCTIONS,
          extensions: mayNeedTasks ? [tasksExtension(call)] : [],
        }),
      },
    );
    const targets = wanted.length ? [] : targetsFor(core.config, caller);
    const isListed = ({ operation, unlistedOverHttp, listedFor }: Tool): boolean =>
      operation.roles.includes(caller.role) &&
      (transport === 'socket' || !unlistedOverHttp) &&
      (!listedFor || targets.length > 0 || (listedFor === 'creators' && caller.role === 'owner'));
    for (const { tool, schema } of wanted.length ? wanted : tools.filter(({ tool }) => isListed(tool))) {
      const { name, description, annotations, listedFor } = tool;
      const listed = listedFor === 'delegators' ? withTargets(schema, targets) : schema;
      const inputSchema = wanted.length ? ANY_INPUT : advertised(listed);
      server.registerTool(name, { description, annotations, inputSchema, _meta: TOOL_META }, (input, context) =>
        callTool(call, tool, (input ?? {}) as Input, context),
      );
    }
    return server;
  };
}
