// Local servers that speak Responses drop, refuse or rename a `namespace` tool, which is how Codex offers MCP tools.
import * as v from 'valibot';
import { isJsonObject } from '../../../core/util/json.ts';
import type { Json } from '../translation.ts';
import { membersOf, nameTools } from './tool-names.ts';

const Named = v.looseObject({ name: v.string(), description: v.optional(v.unknown()) });

const Namespace = v.looseObject({ ...Named.entries, type: v.literal('namespace'), tools: v.array(Named) });

const Call = v.looseObject({
  type: v.picklist(['function_call', 'custom_tool_call', 'response.function_call_arguments.done']),
  name: v.string(),
  namespace: v.nullish(v.string()),
});

const entriesOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

const toolsOf = (owner: unknown): unknown[] => (isJsonObject(owner) ? entriesOf(owner.tools) : []);

const namespacesOf = (owner: unknown) => toolsOf(owner).filter((tool) => v.is(Namespace, tool));

/** Checks nothing: whatever it does not recognise is left for the gateway to judge. */
export function flattenNamespaces(body: Json): { request: Json; restore(event: Json): Json } {
  const namespaces = namespacesOf(body);
  const plain = toolsOf(body).flatMap((tool) => (v.is(Named, tool) && tool.type !== 'namespace' ? [tool.name] : []));
  const members = namespaces.flatMap(membersOf);
  const { flatName } = nameTools([...plain.map((name) => ({ name })), ...members]);
  const byFlatName = new Map(members.map((member) => [flatName(member), member]));

  // Only OpenAI's own models are offered tools inside `input`. Those namespaces stay, and so do their calls.
  const kept = new Set(entriesOf(body.input).flatMap((item) => namespacesOf(item).map(({ name }) => name)));
  for (const { name } of namespaces) kept.delete(name);

  const flatten = ({ namespace, ...rest }: Json & { name: string; namespace?: string | null }): Json => ({
    ...rest,
    name: flatName({ namespace, name: rest.name }),
  });
  const flattenTool = (tool: unknown) => (v.is(Namespace, tool) ? membersOf(tool).map(flatten) : [tool]);
  const flattenItem = (item: unknown) =>
    v.is(Call, item) && item.namespace && !kept.has(item.namespace) ? flatten(item) : item;
  const request = {
    ...body,
    ...(Array.isArray(body.tools) && { tools: body.tools.flatMap(flattenTool) }),
    ...(Array.isArray(body.input) && { input: body.input.map(flattenItem) }),
  };

  function restore(value: Json): Json {
    if (v.is(Call, value)) {
      const tool = value.namespace ? undefined : byFlatName.get(value.name);
      return tool ? { ...value, namespace: tool.namespace, name: tool.name } : value;
    }
    let restored = value;
    for (const key of ['item', 'response', 'output']) {
      const inner = restoreInner(value[key]);
      if (inner !== value[key]) restored = { ...restored, [key]: inner };
    }
    return restored;
  }
  function restoreInner(value: unknown): unknown {
    if (!Array.isArray(value)) return isJsonObject(value) ? restore(value) : value;
    const items = value.map(restoreInner);
    return items.some((item, index) => item !== value[index]) ? items : value;
  }

  return { request, restore };
}
