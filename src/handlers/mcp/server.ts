import { McpServer, type RegisteredTool, type StandardSchemaWithJSON } from '@modelcontextprotocol/server';
import manifest from '../../../package.json' with { type: 'json' };
import type { Call } from '../../core/operations/operation.ts';
import type { Caller } from '../../core/policy/access.ts';
import { targetsFor } from '../../core/policy/delegation.ts';
import type { Core } from '../../core/ports/core.ts';
import { PAGE_BYTES } from '../../core/views/paging.ts';
import { callTool, type Timing } from './call.ts';
import { ENTROPIC_TOOLS } from './entropic.ts';
import { inputSchemaFor } from './input-schema.ts';
import { tasksExtension } from './tasks.ts';
import type { Input, Tool } from './tool.ts';
import { INSTRUCTIONS, toolsFor } from './tools.ts';

/** Claude Code moves a longer answer into a file, unless the tool says how much it may return. */
const TOOL_META = { 'anthropic/maxResultSizeChars': 500_000 };

/** bridged has no resources, but the conformance suite lists them. A client may give its model tools for them. */
const RESOURCES = { resources: { listChanged: false } };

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

/** The SDK wants a new server for each request. Given the name of the tool that is `called`, it gets only that one. */
export function mcpServers(
  core: Core,
  transport: 'http' | 'socket',
): (caller: Caller, request?: Timing & { called?: string }) => McpServer {
  const listTools = (): Tool[] => [...toolsFor(core.config), ...ENTROPIC_TOOLS];
  let tools = listTools();
  core.configFile?.onReload(() => {
    tools = listTools();
  });
  return (caller, { called, ...timing } = {}) => {
    const call: Call = {
      core,
      caller,
      pageBytes: PAGE_BYTES,
      longWaits: true,
      noClientTimeout: transport === 'socket',
    };
    const wanted = tools.filter((tool) => tool.name === called);
    const mayNeedTasks = wanted.every((tool) => tool.handsOff);
    const listChanged = caller.role === 'owner' && core.configFile !== undefined;
    const server = new McpServer(
      { name: 'bridged', version: manifest.version },
      {
        capabilities: { tools: { listChanged }, ...(caller.role === 'owner' && !called && RESOURCES) },
        debouncedNotificationMethods: ['notifications/tools/list_changed'],
        ...(caller.role === 'owner' && {
          instructions: INSTRUCTIONS,
          extensions: mayNeedTasks ? [tasksExtension(call)] : [],
        }),
      },
    );
    function registerTools(): RegisteredTool[] {
      const targets = wanted.length ? [] : targetsFor(core.config, caller);
      const isListed = ({ operation, unlistedOverHttp, listedFor }: Tool): boolean =>
        operation.roles.includes(caller.role) &&
        (transport === 'socket' || !unlistedOverHttp) &&
        (!listedFor || targets.length > 0 || (listedFor === 'creators' && caller.role === 'owner'));
      return (wanted.length ? wanted : tools.filter(isListed)).map((tool) => {
        const shown = caller.role === 'worker' ? { ...tool, ...tool.forWorkers } : tool;
        const { name, description, annotations } = shown;
        const inputSchema = wanted.length ? ANY_INPUT : advertised(inputSchemaFor(shown, caller, targets, timing.wait));
        return server.registerTool(
          name,
          { description, annotations, inputSchema, _meta: TOOL_META },
          (input, context) => callTool(call, tool, (input ?? {}) as Input, context, timing),
        );
      });
    }
    let registered = registerTools();
    // A socket's server lasts as long as its connection, and tells its client when its tools are replaced.
    if (transport === 'socket') {
      server.server.onclose = core.configFile?.onReload(() => {
        for (const tool of registered) tool.remove();
        registered = registerTools();
      });
    }
    return server;
  };
}
