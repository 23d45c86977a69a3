import { expect, test } from 'vitest';
import { flattenNamespaces } from '../../../../src/adapters/proxy/translate/namespaces.ts';

const fn = (name) => ({ type: 'function', name, strict: false, parameters: { type: 'object' } });
const namespace = (name, ...tools) => ({ type: 'namespace', name, tools });
const called = (names) => ({ type: 'function_call', call_id: 'a', arguments: '{}', ...names });
const apart = called({ namespace: 'mcp__bridge', name: 'bridge_reply' });
const flat = called({ name: 'mcp__bridge__bridge_reply' });

const body = {
  model: 'coder',
  store: false,
  tools: [fn('run'), namespace('mcp__bridge', fn('bridge_ask'), fn('bridge_reply')), { type: 'web_search' }],
  input: [{ role: 'user', content: 'Hello' }, apart, called({ name: 'run' })],
};

test('a namespace becomes functions, in the tools and in earlier calls, and nothing else changes', () => {
  const before = structuredClone(body);
  expect(flattenNamespaces(body).request).toStrictEqual({
    ...body,
    tools: [fn('run'), fn('mcp__bridge__bridge_ask'), fn('mcp__bridge__bridge_reply'), { type: 'web_search' }],
    input: [body.input[0], flat, body.input[2]],
  });
  expect(body).toEqual(before);
});

test('earlier calls are flattened in a request with no tools too', () => {
  expect(flattenNamespaces({ input: [apart] }).request).toStrictEqual({ input: [flat] });
});

test.each([
  { input: [{ type: 'additional_tools', tools: body.tools }, apart] },
  { input: 'Hello', tools: null },
  { input: [null, 7], tools: [null, { type: 'namespace', name: 'broken' }] },
])('%j is passed on as it is', (given) => {
  expect(flattenNamespaces(given).request).toStrictEqual(given);
});

test.each([
  ['an item event', (item) => ({ type: 'response.output_item.added', output_index: 0, item })],
  [
    'the last event',
    (item) => ({ type: 'response.completed', response: { id: 'r', output: [{ type: 'message' }, item] } }),
  ],
  ['a whole response', (item) => ({ object: 'response', output: [item] })],
  ["the arguments' event", (item) => ({ ...item, type: 'response.function_call_arguments.done' })],
])('a call in %s comes back with its namespace apart, and any other is left alone', (_, around) => {
  const { restore } = flattenNamespaces(body);
  expect(restore(around(flat))).toStrictEqual(around(apart));
  for (const item of [called({ name: 'run' }), called({ name: 'made__up' }), { ...flat, namespace: 'other' }]) {
    const event = around(item);
    expect(restore(event)).toBe(event);
  }
});

test("a namespace's custom tool stays custom", () => {
  const { request, restore } = flattenNamespaces({ tools: [namespace('js', { type: 'custom', name: 'exec' })] });
  expect(request.tools).toStrictEqual([{ type: 'custom', name: 'js__exec' }]);
  const item = { type: 'custom_tool_call', name: 'js__exec', input: '1' };
  expect(restore({ item }).item).toEqual({ ...item, namespace: 'js', name: 'exec' });
});
