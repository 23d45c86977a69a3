import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import manifest from '../../../../package.json' with { type: 'json' };
import { isJsonObject } from '../../../core/util/json.ts';
import type { Fetch } from './direct-fetch.ts';
import type { AgentTool } from './tool.ts';

/** These are about the worker's own task, whose id a weak model would get wrong. */
const OWN_TASK_TOOLS = ['bridge_reply', 'bridge_ask'];
const NEWS_TOOLS = ['bridge_reply', 'bridge_status'];
/** The model has no use for these inputs. */
const HIDDEN_FIELDS = ['wait_s', 'request_id', 'data'];
const CALL_TIMEOUT_MS = 300_000;

/** Whether the worker now has nothing to do until its next prompt. */
function endsTurn(name: string, { answer, status, outcome }: Record<string, unknown>): boolean {
  if (name === 'bridge_reply') return true;
  if (name === 'bridge_ask') return answer === undefined;
  return ['bridge_delegate', 'bridge_send'].includes(name) && (status === 'queued' || outcome === 'working');
}

/** Returns nothing if the daemon cannot be reached, which then still has the news. */
export async function fetchNews(
  url: string,
  token: string,
  fetch: Fetch,
  signal: AbortSignal,
): Promise<string | undefined> {
  const headers = { authorization: `Bearer ${token}` };
  return fetch(`${url}/hooks/builtin`, {
    method: 'POST',
    headers,
    body: JSON.stringify({ kind: 'tool_ended' }),
    signal,
  })
    .then(async (response) => ((await response.json()) as { text?: string }).text)
    .catch(() => undefined);
}

/** The tools that the daemon offers this worker. */
export async function bridgeTools(url: string, token: string, fetch: Fetch): Promise<Record<string, AgentTool>> {
  const client = new Client(
    { name: 'bridged-builtin', version: manifest.version },
    { versionNegotiation: { mode: 'auto' } },
  );
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit, fetch }));
  const tools = (await client.listTools()).tools.map(({ name, description = '', inputSchema }): [string, AgentTool] => {
    const isOwn = OWN_TASK_TOOLS.includes(name);
    const isShown = (field: string): boolean => !HIDDEN_FIELDS.includes(field) && !(isOwn && field === 'task_id');
    const properties = Object.fromEntries(
      Object.entries(inputSchema.properties ?? {}).filter(([field]) => isShown(field)),
    );
    return [
      name,
      {
        description,
        schema: { ...inputSchema, properties, required: inputSchema.required?.filter(isShown) },
        isShownWhole: NEWS_TOOLS.includes(name),
        async run(input, turn) {
          const given = { ...(isJsonObject(input) && input), ...(isOwn && { task_id: turn.taskId }) };
          const result = await client.callTool(
            { name, arguments: given },
            { signal: turn.signal, timeout: CALL_TIMEOUT_MS },
          );
          const output = result.structuredContent as Record<string, unknown>;
          if (!result.isError && endsTurn(name, output)) turn.isOver = true;
          return JSON.stringify(output);
        },
      },
    ];
  });
  return Object.fromEntries(tools);
}
