// Chat has only functions, so each kind of tool that a Responses worker runs itself becomes one.
import * as v from 'valibot';
import { jsonObject } from '../../../core/util/json.ts';
import type { ChatTool } from '../chat/types.ts';
import { chatTool } from './chat-request.ts';
import { listOf } from './schemas.ts';
import { membersOf, type ToolName } from './tool-names.ts';

const description = v.nullish(v.string());
const parameters = v.nullish(jsonObject);

const FunctionTool = v.object({ type: v.literal('function'), name: v.string(), description, parameters });

const CustomTool = v.object({
  type: v.literal('custom'),
  name: v.string(),
  description,
  format: v.nullish(v.object({ syntax: v.nullish(v.string()), definition: v.nullish(v.string()) })),
});

const ToolSearch = v.object({
  type: v.literal('tool_search'),
  execution: v.nullish(v.string()),
  description,
  parameters,
});

const Namespace = v.object({
  type: v.literal('namespace'),
  name: v.string(),
  description,
  tools: listOf([FunctionTool, CustomTool]),
});

export type Tool = v.InferOutput<typeof FunctionTool | typeof CustomTool | typeof ToolSearch> & ToolName;

export const TOOL_SEARCH: ToolName = { name: 'tool_search' };

export const Tools = v.pipe(
  listOf([FunctionTool, CustomTool, ToolSearch, Namespace]),
  v.transform((tools) =>
    tools.flatMap((tool): Tool[] => {
      if (tool.type === 'namespace') return membersOf(tool);
      if (tool.type === 'tool_search') return tool.execution === 'client' ? [{ ...tool, ...TOOL_SEARCH }] : [];
      return [tool];
    }),
  ),
);

export function functionFor(name: string, tool: Tool): ChatTool {
  if (tool.type !== 'custom') return chatTool(name, tool.description, tool.parameters);
  const { syntax, definition } = tool.format ?? {};
  const grammar = definition ? ` It must match this ${syntax ?? 'formal'} grammar:\n${definition}` : '';
  const input = { type: 'string', description: `The tool's whole input, as raw text.${grammar}` };
  return chatTool(name, tool.description, { properties: { input }, required: ['input'] });
}
