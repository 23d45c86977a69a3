// Arbitrary MCP messages of both eras, and what every answer to one must hold to.
import fc from 'fast-check';
import { expect } from 'vitest';
import { parseConfig } from '../../../src/adapters/config/parse.ts';
import { isJsonObject } from '../../../src/core/util/json.ts';
import { jsonSchemaOf } from '../../../src/handlers/json-schema.ts';
import { ENTROPIC_TOOLS } from '../../../src/handlers/mcp/entropic.ts';
import { toolsFor } from '../../../src/handlers/mcp/tools.ts';
import { confined, impatient, KNOWN } from './daemon.ts';
import { edit, edited, jsonOf, mostly, orNearly, text, valid } from './values.ts';

export const TOOL_SCHEMAS = new Map(
  [...toolsFor(parseConfig({})), ...ENTROPIC_TOOLS].map(({ name, operation }) => [name, jsonSchemaOf(operation.input)]),
);

export const MODERN_VERSION = '2026-07-28';
const CLIENT = { name: 'fuzz', version: '1' };

const envelope = (capabilities) => ({
  'io.modelcontextprotocol/protocolVersion': MODERN_VERSION,
  'io.modelcontextprotocol/clientInfo': CLIENT,
  'io.modelcontextprotocol/clientCapabilities': capabilities,
});
const META = {
  legacy: fc.constantFrom({}, { progressToken: 1 }),
  modern: fc.constantFrom(envelope({}), envelope({ extensions: { 'io.modelcontextprotocol/tasks': {} } })),
};

const toolCalls = fc.oneof(
  ...[...TOOL_SCHEMAS].map(([name, schema]) =>
    orNearly(valid(schema, KNOWN)).map((input) => ['tools/call', { name, arguments: input }]),
  ),
);
const otherCalls = fc.oneof(
  fc.tuple(fc.constantFrom('ping', 'tools/list', 'resources/list', 'server/discover', 'shutdown'), fc.constant({})),
  fc.constant(['initialize', { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: CLIENT }]),
  fc.tuple(
    fc.constantFrom('tasks/get', 'tasks/cancel', 'tasks/update'),
    fc.record({ taskId: valid({ type: 'string' }, KNOWN, 'taskId'), inputResponses: fc.constant({}) }),
  ),
  fc.tuple(fc.constant('resources/read'), fc.record({ uri: text })),
  fc.tuple(text, fc.constant({})),
);

export function messages(era) {
  const sound = fc
    .tuple(mostly(toolCalls, otherCalls, 3), META[era], fc.oneof(fc.nat(3), text))
    .map(([[method, params], _meta, id]) => ({ jsonrpc: '2.0', id, method, params: { ...params, _meta } }));
  return mostly(
    sound,
    fc.tuple(sound, edit).map(([message, change]) => edited(message, change)),
    3,
  );
}

export function lineOf(message, names, project) {
  const { params } = message ?? {};
  if (!isJsonObject(params)) return jsonOf(message, names);
  const { arguments: input = {} } = params;
  const safe = impatient(confined(input, project), TOOL_SCHEMAS.get(params.name));
  return jsonOf(
    TOOL_SCHEMAS.has(params.name) ? { ...message, params: { ...params, arguments: safe } } : message,
    names,
  );
}

const INTERNAL_ERROR = -32603;
const NOT_THE_CALLERS_FAULT = ['internal', 'start_failed', 'host_unavailable', 'storage_unavailable'];

export function expectSound(answer, about) {
  const said = `${about.slice(0, 1000)} got ${JSON.stringify(answer).slice(0, 500)}`;
  expect(answer.jsonrpc, said).toBe('2.0');
  expect(answer.error?.code, said).not.toBe(INTERNAL_ERROR);
  if (!answer.result?.isError) return;
  // The SDK makes a result with no structured part of whatever a tool throws.
  expect(answer.result.structuredContent, said).toBeDefined();
  expect(NOT_THE_CALLERS_FAULT, said).not.toContain(answer.result.structuredContent.error?.code);
}
