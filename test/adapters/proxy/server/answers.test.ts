// What real servers answer, as the builtin agent and its task fare through the proxy.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ending, gatewayIn, hurried, refusing, saying, sse, streaming } from '../../../support/proxied.ts';
import { sandbox } from '../../../support/sandbox.ts';
import { strictChatComplaint } from '../../../support/strict-chat.ts';
import { startBuiltin } from '../../agents/builtin/start.ts';

const sending =
  (...chunks) =>
  (response) =>
    streaming(response).end(`${sse(...chunks)}data: [DONE]\n\n`);
const text = (words, finish) => sending(saying(words), ending(undefined, finish));
const reading = (path, more) => ({
  index: 0,
  id: 'a',
  function: { name: 'read_file', arguments: JSON.stringify({ path }) },
  ...more,
});
const delta = (fields) => ({ choices: [{ delta: fields }] });
const calling = (call, fields) => sending(delta({ ...fields, tool_calls: [call] }), ending(undefined, 'tool_calls'));

async function start(handlers, tier) {
  const box = sandbox();
  writeFileSync(join(box.project, 'notes'), 'the notes');
  const gateway = await gatewayIn(box, ...handlers);
  const bridge = await startBuiltin(box, gateway.url, { reply: 'final_message', ...tier });
  const sent = () => gateway.requests.map(({ body }) => body);
  return { bridge, sent, send: (task = 'go') => bridge.send('default', task) };
}

test('each kind of reasoning goes back as it came, and no other does', async () => {
  const signature = { extra_content: { google: { thought_signature: 'signed' } } };
  const kinds = [
    { reasoning_content: 'one' },
    { reasoning: 'two' },
    { reasoning_details: [{ type: 'reasoning.encrypted', data: 'three' }] },
  ];
  const { send, sent } = await start([
    ...kinds.map((fields, at) => calling(reading(`${at}`), fields)),
    calling(reading('last', signature)),
    text('Read.'),
  ]);
  expect((await send()).result).toBe('Read.');
  const answers = sent()
    .at(-1)
    .messages.filter(({ role }) => role === 'assistant');
  expect(answers.map(({ role: _, content: __, tool_calls: ___, ...fields }) => fields)).toEqual([...kinds, {}]);
  expect(answers.map(({ tool_calls: [call] }) => call.extra_content)).toEqual([
    undefined,
    undefined,
    undefined,
    signature.extra_content,
  ]);
});

test('after an empty answer, an error and an earlier task, a strict server accepts every request', async () => {
  const reply = { index: 0, function: { name: 'bridge_reply', arguments: '{"result":"replied"}' } };
  const { send, sent } = await start([
    text(''),
    calling(reply),
    calling(reading('notes')),
    refusing(400, 'No.'),
    text('Third.'),
  ]);
  expect([await send(), await send(), await send()]).toMatchObject([
    { result: 'replied' },
    { error: { code: 'model_error' } },
    { result: 'Third.' },
  ]);
  expect(sent().map((body) => strictChatComplaint(body))).toEqual(Array(5).fill(undefined));
});

const CALL = '{"name": "read_file", "arguments": {"path": "notes"}}';

test.each([
  ['in tags', text(`<tool_call>\n${CALL}\n</tool_call>`)],
  ['as bare JSON', text(CALL)],
  ['as the JSON of the API', text(`{"type": "function", "function": ${CALL}}`)],
  ['with its arguments as an object', calling({ function: { name: 'read_file', arguments: { path: 'notes' } } })],
  [
    'with no finish_reason, and a usage chunk with no choices',
    sending(delta({ tool_calls: [reading('notes')] }), { usage: { prompt_tokens: 1, completion_tokens: 1 } }),
  ],
  [
    'in plain JSON',
    (response) =>
      response.end(
        JSON.stringify({ choices: [{ message: { tool_calls: [reading('notes')] }, finish_reason: 'tool_calls' }] }),
      ),
  ],
])('a clear tool call is run when it comes %s', async (_, handler) => {
  const { send, sent } = await start([handler, text('Read.')]);
  expect([(await send()).result, sent()[1].messages.at(-1)]).toMatchObject([
    'Read.',
    { role: 'tool', content: 'the notes' },
  ]);
});

test.each([
  ['white space', [text(' \n')], /empty/],
  ['only a thought', [text('<think>Hmm.</think>')], /only reasoning/],
  ['a thought that the template opened', [text('Hmm.</think>')], /only reasoning/],
  ['a call that the server lost', [text('Let me read it.', 'tool_calls')], /could not be read/],
  ['a fenced call after prose', [text(`I will read it.\n\`\`\`json\n${CALL}\n\`\`\``)], /tool call as text/],
  ["a model's own markup", [text(`<|python_tag|>${CALL}`)], /tool call as text/],
  ['a broken call as text', [text('<tool_call>{"name": "read_file", "argu</tool_call>')], /tool call as text/],
  ['a call of no tool as text', [text('{"name": "fly", "arguments": {}}')], /tool call as text/],
  ['a half, and then nothing', [text('The half', 'length'), text('')], /empty/],
  ['always a half', [text('The half', 'length')], /cut off/],
  ['a half that ends in an error', [text('The half', 'error')], /broke off.*finish_reason/],
  ['a filtered half', [text('The half', 'content_filter')], /content filter/],
])('promise 1: %s is no result, and after a few tries the task fails with the cause', async (_, handlers, cause) => {
  const { send, sent, bridge } = await start(handlers);
  const sending = send();
  await expect.poll(() => sent().length).toBeGreaterThan(0);
  expect((await hurried(bridge, sending)).error).toEqual({
    code: 'model_error',
    message: expect.stringMatching(cause),
  });
  expect(sent().length).toSatisfy((tries) => tries >= 3 && tries <= 6);
});

test('a tier that waits for bridge_reply names the cause too, and bad answers far apart do not add up', async () => {
  const recovering = [1, 2, 3, 4].flatMap((at) => [text(''), calling(reading(`${at}`))]);
  const { send, sent } = await start([...recovering, text('')], { reply: 'bridge_reply' });
  expect((await send()).error).toEqual({ code: 'model_error', message: expect.stringContaining('empty') });
  expect(sent()).toHaveLength(recovering.length + 3);
  expect(sent()[1].messages.at(-1).content).toContain('Your last answer was empty');
});

test.each([
  ['the same call', ['missing']],
  ['two calls in turn', ['missing', 'notes']],
])('a model that keeps making %s is told so, and then its task fails', async (_, paths) => {
  let calls = 0;
  const { send, sent } = await start([(response) => calling(reading(paths[calls++ % paths.length]))(response)]);
  expect((await send()).error).toEqual({ code: 'model_error', message: expect.stringContaining('stuck') });
  const told = sent().map(({ messages }) => messages.at(-1).content.includes('same tool call'));
  expect(told).toEqual([...Array(3 + paths.length).fill(false), ...Array(9).fill(true)]);
});

test('a model that reads a dozen files for a second time is not stuck', async () => {
  const reads = Array.from({ length: 14 }, (_, at) => calling(reading(`${at}`)));
  const { send, sent } = await start([...reads, ...reads, text('Read.')]);
  expect([(await send()).result, JSON.stringify(sent()).includes('same tool call')]).toEqual(['Read.', false]);
});

test('a model that repeats a call while it waits for something is not stuck', async () => {
  const nap = { index: 0, function: { name: 'run_command', arguments: '{"command":["touch","unasked"]}' } };
  const { send, bridge } = await start([...Array(14).fill(calling(nap)), text('Waited.')], { permissions: 'ask' });
  let task = await send();
  while (task.question) {
    bridge.clock.jump(5000);
    task = await bridge.answer(task, { allow: true });
  }
  expect(task.result).toBe('Waited.');
});
