// The bounds of the OpenAPI document, and the limits of steering, the proxy and snapshots: met exactly, then passed by one.
import { expect, test } from 'vitest';
import { bridgeWithTask } from '../support/bridge.ts';
import { running, startInRepo } from '../support/folder.ts';
import { OPERATIONS } from '../support/openapi.ts';
import { answering, CHAT, proxiedBridge } from '../support/proxied.ts';

/** The least that the schema takes. */
function leastOf(schema) {
  if (schema.anyOf) return leastOf(schema.anyOf[0]);
  if (schema.enum) return schema.enum[0];
  if (schema.type === 'object')
    return Object.fromEntries((schema.required ?? []).map((name) => [name, leastOf(schema.properties[name])]));
  return { string: '1', array: schema.minItems ? [leastOf(schema.items)] : [] }[schema.type] ?? 1;
}

/** For each bound in the schema: its field, and the way to make a value that is `over` it. */
function boundsOf(schema, path = []) {
  const inside = (inner, step, wrap) =>
    boundsOf(inner, [...path, step]).map(([field, make]) => [field, (over) => wrap(make(over))]);
  const own = [
    schema.maxLength && !schema.pattern && ((over) => '1'.repeat(schema.maxLength + over)),
    schema.maxItems && ((over) => Array(schema.maxItems + over).fill(leastOf(schema.items))),
    schema.maximum < 1e9 && ((over) => schema.maximum + over),
  ];
  return [
    ...own.filter(Boolean).map((make) => [path.join('.'), make]),
    ...(schema.items ? inside(schema.items, 0, (item) => [item]) : []),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, inner]) =>
      inside(inner, name, (value) => ({ ...leastOf(schema), [name]: value })),
    ),
  ];
}

test('every bound in the OpenAPI document is exact', async () => {
  const { bridge, worker } = await bridgeWithTask();
  let tried = 0;
  for (const { method, path, description, parameters = [], requestBody, operationId } of OPERATIONS) {
    if (['events', 'inbox'].includes(operationId)) continue;
    const inQuery = parameters.filter((one) => one.in === 'query').map(({ name, schema }) => [name, schema]);
    const schema = requestBody?.content['application/json'].schema ?? {
      type: 'object',
      properties: Object.fromEntries(inQuery),
    };
    const api = description?.includes('owner') === false ? worker : bridge;
    const target = path.replace(/\{\w+\}/, 'none');
    for (const [field, make] of boundsOf(schema)) {
      const isRefused = async (input) => {
        const { body } = await (method === 'GET'
          ? api.get(`${target}?${new URLSearchParams(input)}`)
          : api.post(target, input));
        return body?.error?.code === 'invalid_request' && body.error.message.startsWith(`\`${field}\`:`);
      };
      expect([operationId, field, await isRefused(make(0)), await isRefused(make(1))]).toEqual([
        operationId,
        field,
        false,
        true,
      ]);
      tried++;
    }
  }
  expect(tried).toBeGreaterThan(30);
});

test('a task takes 100 messages, and a citation 200 lines', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const statuses = [];
  for (let count = 1; count <= 101; count++)
    statuses.push((await bridge.post(`/tasks/${id}/messages`, { message: 'm', wait_s: 0 })).status);
  expect(statuses).toEqual([...Array(100).fill(202), 429]);
  await worker.task(id);
  const citing = async (lines) => (await worker.reply(id, 'r', { citations: [{ path: 'a', lines }] })).status;
  expect([await citing('1-201'), await citing('1-200')]).toEqual([400, 200]);
});

test('the proxy takes a request of 32 MiB', async () => {
  const { ask } = await proxiedBridge(answering);
  const body = '{"stream": true, "messages": [{"role": "user", "content": "Hi"}]}';
  const statusAt = async (bytes) => (await ask(CHAT, body.padEnd(bytes))).status;
  expect([await statusAt(32 * 2 ** 20), await statusAt(32 * 2 ** 20 + 1)]).toEqual([200, 413]);
});

test('a snapshot takes an untracked file of 10 MB, and a diff may have 32 MiB', async () => {
  const { bridge, write, delegate, diff } = await startInRepo({ tier: { apply: false } });
  write({ fits: 'a'.repeat(10_000_000), over: 'a'.repeat(10_000_001) });
  const line = (bytes) => delegate(running(`test -e fits && head -c ${bytes} /dev/zero | tr '\\0' a >line`));
  const small = await line(1);
  expect(small.warning).toMatch(/does not have them: over\./);
  const most = 32 * 2 ** 20 - (await diff(small)).length + 1;
  const statusAt = async (bytes) => (await bridge.get(`/tasks/${(await line(bytes)).task_id}/diff`)).status;
  expect([await statusAt(most), await statusAt(most + 1)]).toEqual([200, 413]);
});
