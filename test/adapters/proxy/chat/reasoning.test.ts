import { appendFileSync, existsSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reasoningLog } from '../../../../src/adapters/proxy/chat/reasoning.ts';
import { sandbox } from '../../../support/sandbox.ts';
import { all, call, chunksOf, delta, finish, sse } from '../wire.ts';

const streamOf = (deltas) => chunksOf(sse(...deltas.map((fields) => delta(fields)), finish()));
const record = (log, ...deltas) => all(log.record(streamOf(deltas), 'main'));
const calling = (id) => ({ tool_calls: [call(id)] });
const said = (fields) => ({ role: 'assistant', ...fields });
const restored = (log, fields, gateway = 'main') => log.restore([said(fields)], gateway)[0];
const details = (...blocks) => ({ reasoning_details: blocks });
const detail = (text, more = {}) => ({ type: 'reasoning.text', index: 0, text, ...more });
const thinking = (text, signature) => ({ thinking_blocks: [{ type: 'thinking', thinking: text, signature }] });
const ENCRYPTED = { type: 'reasoning.encrypted', index: 0, data: 'x' };
const newFile = () => join(sandbox().dir, 'reasoning.jsonl');

test.each([
  ['reasoning_content', [{ reasoning_content: 'a' }, { reasoning_content: 'b' }], { reasoning_content: 'ab' }],
  ['an empty reasoning_content', [{ reasoning_content: '' }], { reasoning_content: '' }],
  ['reasoning', [{ reasoning: 'a', reasoning_content: null }, { reasoning: 'b' }], { reasoning: 'ab' }],
  ['nothing for a think block', [{ content: '<think>a</think>' }], {}],
  [
    'reasoning_details',
    [
      details(detail('a', { format: 'f' })),
      details(detail('b', { format: null })),
      details(detail(undefined, { signature: 's' })),
      details(detail('c')),
      details(detail('d', { index: 1 })),
      details(ENCRYPTED),
      details(ENCRYPTED),
    ],
    details(
      detail('ab', { format: 'f', signature: 's' }),
      detail('c'),
      detail('d', { index: 1 }),
      ENCRYPTED,
      ENCRYPTED,
    ),
  ],
  ['details that came together', [details(detail('a'), detail('b'))], details(detail('a'), detail('b'))],
  ['thinking_blocks', [thinking('a', ''), thinking('b', ''), thinking('', 's')], thinking('ab', 's')],
  ['a block that its signature repeats', [thinking('a'), thinking('b'), thinking('ab', 's')], thinking('ab', 's')],
])("sends back %s in place of the agent's copy, and none to a fallback", async (_, deltas, fields) => {
  const log = reasoningLog();
  await record(log, ...deltas, calling('a'));
  const copy = { ...calling('a'), reasoning_content: "the agent's" };
  expect(restored(log, copy)).toEqual(said({ ...calling('a'), ...fields }));
  expect(restored(log, copy, 'fallback')).toEqual(said(calling('a')));
});

test('a signature goes back on its own call', async () => {
  const log = reasoningLog();
  const signed = { tool_calls: [call('a'), { ...call('b'), extra_content: { google: { thought_signature: 's' } } }] };
  await record(log, signed);
  expect(restored(log, { tool_calls: [call('a'), call('b')] })).toEqual(said(signed));
  expect(restored(log, signed, 'fallback')).toEqual(said({ tool_calls: [call('a'), call('b')] }));
  expect(['a', 'b', 'c'].map(log.has)).toEqual([true, true, false]);
});

test('an answer with no calls is known by its text, and a user who says the same is left alone', async () => {
  const log = reasoningLog();
  await record(log, { reasoning: 'Hm', content: '\nDone.\n' });
  const content = [{ type: 'text', text: 'Done.' }];
  expect(log.restore([said({ content }), { role: 'user', content }], 'main')).toEqual([
    said({ content, reasoning: 'Hm' }),
    { role: 'user', content },
  ]);
});

test('an unknown message keeps only fields that the gateway has sent', async () => {
  const log = reasoningLog();
  await record(log, { reasoning: 'Hm', content: 'Done.' });
  expect(restored(log, { content: 'Old', reasoning: 'a', reasoning_content: 'a' })).toEqual(
    said({ content: 'Old', reasoning: 'a' }),
  );
});

test('passes chunks on unchanged, and is on disk, privately, before the last', async () => {
  const file = newFile();
  const deltas = [{ reasoning: 'Hm' }, calling('a')];
  const passed = [];
  for await (const chunk of reasoningLog(file).record(streamOf(deltas), 'https://host/?key=secret')) {
    passed.push(chunk);
    if (chunk.choices[0].finish_reason) break;
  }
  expect(passed).toEqual(await all(streamOf(deltas)));
  expect(restored(reasoningLog(file), calling('a'), 'https://host/?key=secret').reasoning).toBe('Hm');
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readFileSync(file, 'utf8')).not.toContain('secret');
});

test('a torn line loses no other answer', async () => {
  const file = newFile();
  await record(reasoningLog(file), calling('a'));
  appendFileSync(file, '\nnull\n{"keys":["b');
  await record(reasoningLog(file), calling('c'));
  expect(['a', 'b', 'c'].map(reasoningLog(file).has)).toEqual([true, false, true]);
});

test('works from memory when its folder is gone, and does not make it again', async () => {
  const folder = newFile();
  const log = reasoningLog(join(folder, 'file'));
  await record(log, calling('a'));
  expect([log.has('a'), existsSync(folder)]).toEqual([true, false]);
});

test('does not write through a link', async () => {
  const file = newFile();
  writeFileSync(`${file}.other`, 'mine');
  symlinkSync(`${file}.other`, file);
  await record(reasoningLog(file), calling('a'));
  expect(readFileSync(`${file}.other`, 'utf8')).toBe('mine');
});

test('forgets the oldest answers, in memory and on disk', async () => {
  const file = newFile();
  const log = reasoningLog(file);
  for (let n = 0; n < 20; n++) await record(log, { reasoning: 'x'.repeat(2 ** 20) }, calling(`c${n}`));
  for (const { has } of [log, reasoningLog(file)]) expect(['c0', 'c14', 'c19'].map(has)).toEqual([false, true, true]);
  expect(statSync(file).size).toBeLessThanOrEqual(16 * 2 ** 20);
});
