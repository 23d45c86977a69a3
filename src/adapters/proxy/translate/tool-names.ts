import { sha256 } from '../../../core/util/hashing.ts';

/** A tool as the worker names it. */
export interface ToolName {
  name: string;
  namespace?: string | null | undefined;
}

export interface ToolNames<Tool> {
  /** The offered tools, each once, by the name that the server knows. */
  offered: Map<string, Tool>;
  /** Also names a tool that is in the history, and is no longer offered. */
  flatName(tool: ToolName): string;
}

const VALID_NAME = /^[\w-]{1,64}$/;

const keyOf = ({ namespace, name }: ToolName): string => JSON.stringify([namespace || '', name]);

/** Gives each tool a name of its own that every server accepts. */
export function nameTools<Tool extends ToolName>(tools: Tool[]): ToolNames<Tool> {
  const names = new Map<string, string>();
  const taken = new Set<string>();
  // Tools with no namespace choose first, so that they keep their names.
  for (const tool of tools.toSorted((a, b) => Number(Boolean(a.namespace)) - Number(Boolean(b.namespace)))) {
    if (names.has(keyOf(tool))) continue;
    const name = freeName(tool, taken);
    names.set(keyOf(tool), name);
    taken.add(name);
  }
  const flatName = (tool: ToolName) => names.get(keyOf(tool)) ?? freeName(tool, new Set());
  return { offered: new Map(tools.map((tool) => [flatName(tool), tool])), flatName };
}

function freeName(tool: ToolName, taken: Set<string>): string {
  const joined = tool.namespace ? `${tool.namespace}__${tool.name}` : tool.name;
  let name = joined;
  for (let attempt = 0; !VALID_NAME.test(name) || taken.has(name); attempt++) {
    // A long name's end says the most about the tool.
    name = `${joined.replace(/[^\w-]/g, '_').slice(-55)}_${sha256(keyOf(tool) + attempt).slice(0, 8)}`;
  }
  return name;
}

/** A namespace's description can be long, such as an MCP server's instructions, so only its first tool carries it. */
export function membersOf<Tool extends { description?: unknown }>(namespace: {
  name: string;
  description?: unknown;
  tools: Tool[];
}): (Tool & { namespace: string })[] {
  return namespace.tools.map((tool, index) => ({
    ...tool,
    namespace: namespace.name,
    ...(index === 0 && namespace.description
      ? { description: [tool.description, namespace.description].filter(Boolean).join('\n\n') }
      : {}),
  }));
}
