// A tool's input schema, as one caller is shown it. Every word of it costs that caller's context.
import type { Tier } from '../../core/config/schema.ts';
import { OWNER_FIELDS } from '../../core/operations/delegate.ts';
import { DEFAULT_WAIT_S, LONG_WAIT_S } from '../../core/operations/fields.ts';
import type { Caller } from '../../core/policy/access.ts';
import { sentences } from '../../core/util/text.ts';
import { CITATIONS_REQUIRED } from '../../core/views/citations.ts';
import { jsonSchemaOf } from '../json-schema.ts';
import type { Tool } from './tool.ts';

/** These are still enforced. llama.cpp cannot make a grammar of a long bound. */
const UNSHOWN = ['minLength', 'maxLength', 'minItems', 'maxItems', 'not', 'minimum', 'maximum', 'pattern'];

const waitFieldOf = ({ operation }: Tool): { default?: unknown } | undefined =>
  jsonSchemaOf(operation.input).properties?.wait_s as { default?: unknown } | undefined;

/** Whether the tool waits for a task when it is given no `wait_s`. */
export const waitsByDefault = (tool: Tool): boolean => waitFieldOf(tool)?.default === DEFAULT_WAIT_S;

function targetOf(tiers: Tier[]): object {
  const lines = tiers.map(({ name, description, requires_context, apply }) =>
    [`${name}:`, description, apply && 'Applies its changes.', requires_context && 'Needs `context`.']
      .filter(Boolean)
      .join(' '),
  );
  return { type: 'string', enum: tiers.map(({ name }) => name), description: lines.join('\n') };
}

/** This is where a worker learns that it must cite. Each field has one type, since some servers take no `anyOf`. */
function showCitations(schema: { properties: Record<string, object>; required: string[] }, caller: Caller): void {
  if (caller.role !== 'worker') return void delete schema.properties.citations;
  const { description, ...field } = schema.properties.citations as { description: string };
  const text = { type: 'string' };
  const properties = { path: text, lines: { ...text, description: 'Such as "12" or "10-40".' }, note: text };
  const { requires_citations } = caller.worker.rules;
  schema.properties.citations = {
    ...field,
    items: { type: 'object', properties, required: ['path', 'lines'] },
    description: sentences(description, requires_citations && CITATIONS_REQUIRED),
  };
  if (requires_citations) schema.required.push('citations');
}

export function inputSchemaFor(
  tool: Tool,
  caller: Caller,
  targets: Tier[],
  wait = DEFAULT_WAIT_S,
): Record<string, unknown> {
  const schema = JSON.parse(
    JSON.stringify(jsonSchemaOf(tool.operation.input), (key, value) =>
      UNSHOWN.includes(key) || (Array.isArray(value) && value.length === 0) ? undefined : value,
    ),
  );
  const { properties } = schema;
  if (properties.wait_s) properties.wait_s.maximum = LONG_WAIT_S;
  if (waitsByDefault(tool)) properties.wait_s.default = wait;
  if (properties.citations) showCitations(schema, caller);
  if (tool.listedFor === 'delegators') {
    properties.target = targetOf(targets);
    if (caller.role !== 'owner') for (const name of Object.keys(OWNER_FIELDS)) delete properties[name];
  }
  return schema;
}
