import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.ts';
import { startBridge } from '../support/bridge.ts';
import { TOOL_SCHEMAS } from '../support/fuzz/rpc.ts';
import { ROOT } from '../support/sandbox.ts';
import { breaksOf } from './schema-changes.ts';

const read = (path) => JSON.parse(readFileSync(join(ROOT, path), 'utf8'));
const released = (name) => read(`test/fixtures/last-release/${name}.json`);

/** Each route's input and answers, with their references filled in. */
function routesOf({ paths, components }) {
  const resolved = JSON.parse(JSON.stringify(paths), (_, value) =>
    value?.$ref ? components.schemas[value.$ref.split('/').at(-1)] : value,
  );
  const bodyOf = (part) => part?.content?.['application/json']?.schema ?? {};
  const routes = Object.entries(resolved).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { operationId, parameters = [], requestBody, responses }]) => {
      const properties = Object.fromEntries(parameters.map(({ name, schema }) => [name, schema]));
      const required = parameters.filter((one) => one.required).map(({ name }) => name);
      const answers = Object.entries(responses).map(([status, response]) => [status, bodyOf(response)]);
      const input = { properties: { parameters: { properties, required }, body: bodyOf(requestBody) } };
      return [`${operationId}, ${method} ${path}`, { input, output: { properties: Object.fromEntries(answers) } }];
    }),
  );
  return Object.fromEntries(routes);
}

test('every route of the last release takes what it took, and answers what it answered', async () => {
  const now = routesOf((await (await startBridge()).get('/openapi.json')).body);
  const breaks = Object.entries(routesOf(released('openapi'))).flatMap(([name, old]) =>
    ['input', 'output'].flatMap((direction) => breaksOf(direction, old[direction], now[name]?.[direction], name)),
  );
  expect(breaks).toEqual([]);
});

test('every tool of the last release takes what it took', () => {
  const tools = Object.entries(released('tools'));
  expect(tools.flatMap(([name, old]) => breaksOf('input', old, TOOL_SCHEMAS.get(name), name))).toEqual([]);
});

test('every config key of the last release takes what it took, and has the same default', () => {
  expect(breaksOf('input', released('bridged.schema'), read('bridged.schema.json'))).toEqual([]);
});

test('every command of the last release has the flags that it had', () => {
  const { commands } = createProgram({});
  for (const [name, flags] of Object.entries(released('flags'))) {
    const { options } = commands.find((one) => one.name() === name);
    expect(
      options.flatMap(({ short, long }) => [short, long]),
      name,
    ).toEqual(expect.arrayContaining(flags));
  }
});

const text = { type: 'string' };

test.each([
  ['input', { properties: { a: text } }, { properties: { b: text } }, '.a has gone'],
  ['input', { properties: { a: text } }, { properties: { a: text }, required: ['a'] }, ' now requires a'],
  ['input', { items: text }, { items: { ...text, maxLength: 9 } }, '[] has a tighter maxLength'],
  ['input', { enum: ['a', 'b'] }, { enum: ['a'] }, ' no longer takes b'],
  ['input', { pattern: '^[ab]$' }, { pattern: '^a$' }, ' has a narrower pattern'],
  ['input', { default: 1 }, { default: 2 }, ' has another default'],
  ['input', { anyOf: [text, { type: 'number' }] }, text, ' is now string'],
  ['output', { required: ['a'] }, {}, ' may now lack a'],
])('the comparison finds a break of %s from %j to %j', (direction, old, now, problem) => {
  expect(breaksOf(direction, old, now)).toEqual([problem]);
});
