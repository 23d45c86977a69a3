import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Validator } from '@cfworker/json-schema';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { configJsonSchema } from '../../src/adapters/config/json-schema.ts';
import { PATHS } from '../../src/handlers/rest/paths.ts';
import { createClient } from '../../src/index.ts';
import { startBridge } from '../support/bridge.ts';
import { checkedFetch } from '../support/openapi.ts';
import { repoIn } from '../support/repo.ts';
import { OWNER_TOKEN, ROOT, sandbox } from '../support/sandbox.ts';
import { script } from '../support/texts.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

test('the OpenAPI document and the JSON Schema are current; `npm run schemas` writes them', async () => {
  const bridge = await startBridge();
  expect((await bridge.get('/openapi.json')).body).toEqual({
    ...JSON.parse(read('docs/openapi.json')),
    servers: [{ url: bridge.url() }],
  });
  expect(JSON.parse(read('bridged.schema.json'))).toEqual(JSON.parse(JSON.stringify(configJsonSchema())));
});

test('the JSON Schema takes the example, and not a misspelt key', () => {
  const validator = new Validator(JSON.parse(read('bridged.schema.json')), '7');
  expect(validator.validate(parse(read('bridged.example.yaml'))).errors).toEqual([]);
  expect(validator.validate({ tiers: { t: { modle: 'm' } } }).valid).toBe(false);
});

test('the typed client reaches every route, and each answer is as the document says', async () => {
  const box = sandbox();
  repoIn(box);
  const t = box.scripted('headless', { isolation: 'worktree', verify: { command: ['true'] } });
  const bridge = await startBridge({ tiers: { t, remote: { host: 'attached' } } }, { box });
  const { fetch, reached } = checkedFetch();
  const owner = createClient({ url: bridge.url(), token: OWNER_TOKEN, fetch });
  const events = (await owner.events()).getReader();
  const { session, token } = await owner.spawn({ tier: 'remote' });
  const worker = createClient({ url: bridge.url(), token, fetch });
  expect((await events.read()).value).toMatchObject({ event: 'worker', data: { session } });
  await events.cancel();

  expect(await worker.inbox({ wait_s: 0 })).toBeUndefined();
  const { task_id } = await owner.send({ session, message: 'm', wait_s: 0 });
  await worker.inbox();
  const { question_id } = await worker.ask({ task_id, question: 'q', wait_s: 0 });
  await owner.tasks();
  await owner.answer({ task_id, question_id, answer: 'a', wait_s: 0 });
  await owner.steer({ task_id, message: 'more', wait_s: 0 });
  await worker.report({ task_id, entries: [{ kind: 'tool', text: 't', detail: 'd' }], usage: { turns: 1 } });
  await worker.task({ task_id });
  await Promise.all([
    owner.session({ session }),
    owner.sessions(),
    owner.workers(),
    owner.agents(),
    owner.tiers(),
    owner.link(),
    owner.health(),
  ]);
  await owner.cancel({ task_id });
  await worker.reply({ task_id, result: 'late', data: { n: 1 } });
  await Promise.all([
    owner.wait({ task_ids: [task_id] }),
    owner.activity({ task_id }),
    owner.recent(),
    owner.usage(),
    owner.clear({ session }),
  ]);
  await expect(owner.focus({ session })).rejects.toMatchObject({
    code: 'conflict',
    hint: expect.stringContaining('logs'),
  });
  await owner.stop({ session });
  const delegated = await owner.delegate({ target: 't', task: script(['write', { b: 'x' }], ['reply', 'r']) });
  expect(delegated.changes.files).toHaveLength(1);
  for (const name of ['diff', 'apply', 'undo', 'discard', 'pastTask'])
    await owner[name]({ task_id: delegated.task_id });
  await owner.history();
  await owner.gc();
  await expect(owner.reload()).rejects.toMatchObject({ code: 'conflict' });
  expect(Object.keys(PATHS).filter((name) => !reached.has(name))).toEqual([]);
});

test("the lead's whole tools/list is under 8 kB with three tiers, and every tool is annotated", async () => {
  const tier = {
    description: 'Writes and fixes code in this repository, with tests, on a mid-sized model behind the gateway.',
  };
  const bridge = await startBridge({
    tiers: { coder: tier, reviewer: tier, reader: { ...tier, requires_context: true } },
  });
  const lead = await bridge.mcp();
  const { tools } = await lead.listTools();
  expect(Buffer.byteLength(JSON.stringify({ tools }))).toBeLessThan(8000);
  expect(
    tools.filter(({ annotations }) => (annotations.readOnlyHint ?? annotations.destructiveHint) === undefined),
  ).toEqual([]);
  expect(lead.getInstructions()).toMatch(/Delegate.*bridge_wait once, with mode: all.*bridge_status/);
  // llama.cpp cannot make a grammar of a long bound.
  expect(JSON.stringify(tools)).not.toContain('maxLength');
});
