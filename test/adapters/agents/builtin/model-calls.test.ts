import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { hurried } from '../../../support/proxied.ts';
import { sandbox } from '../../../support/sandbox.ts';
import { startBuiltin } from './start.ts';

const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
const chunk = (delta, finish_reason) => event({ choices: [{ index: 0, delta, finish_reason }] });
const streaming = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
const sending = (text) => (response) => streaming(response).end(text);
const saying = (content, finish = 'stop') => sending(`${chunk({ content })}${chunk({}, finish)}data: [DONE]\n\n`);

function calling(name, input) {
  const call = {
    index: 0,
    id: crypto.randomUUID(),
    type: 'function',
    function: { name, arguments: JSON.stringify(input) },
  };
  return sending(`${chunk({ tool_calls: [call] })}${chunk({}, 'tool_calls')}data: [DONE]\n\n`);
}

const refusing = (error) => (response) =>
  response.writeHead(400, { 'content-type': 'application/json' }).end(JSON.stringify({ type: 'error', error }));

function overflowing(tokens) {
  const message = tokens ? `This model's maximum context length is ${tokens} tokens.` : 'prompt is too long';
  return refusing({ type: 'invalid_request_error', code: 'context_length_exceeded', message });
}

/** The server gives `steps` in order, to the requests that `refuse` has no answer for. */
async function start(steps, { refuse = () => {}, ...tier } = {}) {
  const box = sandbox();
  const [accepted, refused] = [[], []];
  const server = createServer(async (incoming, response) => {
    if (incoming.url !== '/v1/chat/completions') return response.writeHead(404).end();
    const { messages, tools } = await json(incoming);
    const text = JSON.stringify([messages, tools]);
    const refusal = refuse(text);
    (refusal ? refused : accepted).push({ messages, text });
    (refusal || steps.shift() || saying('No step is left.'))(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  box.onCleanup(() => server.close().closeAllConnections());
  const bridge = await startBuiltin(box, `http://127.0.0.1:${server.address().port}`, {
    reply: 'final_message',
    ...tier,
  });
  writeFileSync(join(box.project, 'big'), 'a line of the big file\n'.repeat(2000));
  return { bridge, accepted, refused, send: (task) => bridge.send('default', task) };
}

const windowOf =
  (tokens, { isNamed, bytesPerToken = 3 } = {}) =>
  (text) =>
    Buffer.byteLength(text) > tokens * bytesPerToken && overflowing((isNamed && tokens) || undefined);
const readingBig = () => calling('read_file', { path: 'big' });

test.each([
  [8192, { isNamed: true }],
  [8192, {}],
  [8192, { isNamed: true, bytesPerToken: 1.5 }],
  [4096, { isNamed: true }],
  [4096, {}],
])('an overflow of %i tokens (%j) shrinks the history, for later tasks too', async (tokens, server) => {
  const steps = [readingBig(), saying('first'), readingBig(), readingBig(), readingBig(), saying('second')];
  const { send, accepted, refused } = await start(steps, { refuse: windowOf(tokens, server) });
  expect(await send('task one')).toMatchObject({ result: 'first' });
  expect(accepted[1].text).toContain('task one');
  expect(accepted[1].messages.at(-1).content).toMatch(/^(a line of the big file\n){40}.*\[Cut: \d+ more/s);
  const overflows = refused.length;
  expect(overflows).toBeGreaterThan(0);

  expect(await send('task two')).toMatchObject({ result: 'second' });
  for (const { text } of accepted.slice(2)) expect(text).toContain('task two');
  expect(accepted.at(-1).messages.at(-1).content).toMatch(/Go on with from_line/);
  expect(refused).toHaveLength(overflows);
});

test("the project's instructions shrink to a window that only the server knows", async () => {
  const { bridge, send, accepted } = await start([readingBig(), saying('read')], { refuse: windowOf(4096) });
  writeFileSync(join(bridge.box.project, 'AGENTS.md'), 'A long rule.\n'.repeat(5000));
  expect(await send('go')).toMatchObject({ result: 'read' });
  expect(accepted[1].messages[0].content).toMatch(/(A long rule.\n){20}.*\[Cut/s);
});

test('more calls than the window can show are cut, with a note', async () => {
  const read = { name: 'read_file', arguments: '{"path":"big"}' };
  const tool_calls = Array.from({ length: 60 }, (_, index) => ({ index, id: `call${index}`, function: read }));
  const steps = [sending(`${chunk({ tool_calls }, 'tool_calls')}data: [DONE]\n\n`), saying('read')];
  const { send, accepted } = await start(steps, { refuse: windowOf(4096) });
  expect(await send('go')).toMatchObject({ result: 'read' });
  expect(accepted[1].messages.at(-1).content).toMatch(/\[Cut: \d+ more calls were made/);
});

test("a call's own long input is cut from the history too", async () => {
  const steps = [calling('write_file', { path: 'a', content: '語'.repeat(20_000) }), saying('written')];
  const { send, accepted } = await start(steps, { refuse: windowOf(8192) });
  expect(await send('go')).toMatchObject({ result: 'written' });
  const [call] = accepted[1].messages.at(-2).tool_calls;
  expect(JSON.parse(call.function.arguments)).toEqual({ path: 'a', content: expect.stringMatching(/^語+…\n\[Cut/) });
});

test.each([
  ['the server names', { refuse: windowOf(4096, { isNamed: true }) }, /does not fit the model's window.* 4096 tokens/],
  ['the server does not name', { refuse: windowOf(4096) }, /does not fit the model's window/],
  ['the tier names', { context_tokens: 4096 }, /no room in .* window of 4096 tokens/],
])('a task too long for a window that %s fails, and spoils nothing', async (_, options, message) => {
  const { send, accepted } = await start([saying('first'), saying('third')], options);
  await send('task one');
  expect((await send('huge '.repeat(8000))).error).toMatchObject({
    code: 'model_error',
    message: expect.stringMatching(message),
  });
  expect(await send('task three')).toMatchObject({ result: 'third' });
  expect(accepted[1].text).toMatch(/task one.*first.*task three/);
  expect(accepted[1].text).not.toContain('huge');
});

test('a task longer than the default window still gets useful tool output', async () => {
  const { send, accepted } = await start([readingBig(), saying('read')]);
  expect(await send('long '.repeat(18_000))).toMatchObject({ result: 'read' });
  expect(accepted[1].messages.at(-1).content.length).toBeGreaterThan(20_000);
});

test('what the server refused, or a cancel left unanswered, is not sent with the next task', async () => {
  const refuse = (text) => text.includes('big file') && refusing({ message: 'That text is not allowed.' });
  const { bridge, send, accepted } = await start([readingBig(), () => {}, saying('third')], { refuse });
  expect((await send('task one')).error.message).toContain('That text is not allowed.');
  const cancelled = await bridge.queue('default', 'task two');
  await expect.poll(() => accepted).toHaveLength(2);
  await bridge.cancel(cancelled);
  expect(await send('task three')).toMatchObject({ result: 'third' });
  expect(accepted[2].text).not.toContain('task two');
});

const HALF = chunk({ content: 'The half' });
const BREAKS = {
  'an error chunk': sending(HALF + event({ error: { message: 'Upstream fell over', code: 502 } })),
  'a dropped connection': (response) => streaming(response).write(HALF, () => response.destroy()),
  'an early end': sending(HALF),
};

test('a broken stream is discarded and asked for again, three times in a row', async () => {
  const breaks = Object.values(BREAKS);
  const { send, accepted } = await start([...breaks, calling('list_files', {}), ...breaks, saying('The whole')]);
  expect(await send('go')).toMatchObject({ result: 'The whole' });
  expect(accepted).toHaveLength(8);
  expect(accepted.at(-1).text).not.toContain('The half');
});

test.each([
  ['an error chunk', /Upstream fell over/],
  ['a dropped connection', /closed/],
])('after %s six times in a row, the task fails with the cause', async (name, cause) => {
  const { bridge, send, accepted } = await start([...Array(6).fill(BREAKS[name]), saying('next')]);
  const sending = send('go');
  await expect.poll(() => accepted.length).toBeGreaterThan(0);
  expect((await hurried(bridge, sending)).error).toMatchObject({
    code: 'model_error',
    message: expect.stringMatching(cause),
  });
  bridge.clock.jump(10_000);
  expect(await send('again')).toMatchObject({ result: 'next' });
});

test('an overflow inside a stream shrinks the history too', async () => {
  const error = { code: 'context_length_exceeded', message: 'prompt is too long' };
  const refuse = (text) => text.length > 20_000 && sending(HALF + event({ error }));
  const { send } = await start([readingBig(), saying('The whole')], { refuse });
  expect(await send('go')).toMatchObject({ result: 'The whole' });
});

const HALF_A_CALL = {
  index: 0,
  id: 'a',
  function: { name: 'write_file', arguments: '{"path":"a","content":"The half' },
};

test.each([
  ['a cut-off text', saying('The half', 'length')],
  ['a cut-off call', sending(`${chunk({ tool_calls: [HALF_A_CALL] })}${chunk({}, 'length')}data: [DONE]\n\n`)],
  ['an empty answer', saying('')],
  ['white space', saying(' \n')],
])('%s is neither a result nor a part of the history', async (_, step) => {
  const { send, accepted } = await start([step, saying('The whole')]);
  expect(await send('go')).toMatchObject({ result: 'The whole' });
  // The proxy puts this between two prompts.
  const answers = accepted[1].messages.filter(({ role }) => role === 'assistant');
  expect(answers).toEqual([{ role: 'assistant', content: 'I stopped there.' }]);
});

test('a dropped call and a 503 are tried again', async () => {
  const unavailable = (response) => response.writeHead(503, { 'retry-after': '0' }).end();
  const { send } = await start([(response) => response.destroy(), unavailable, saying('through')]);
  expect(await send('go')).toMatchObject({ result: 'through' });
});

test("its calls to the model and to the daemon ignore its environment's proxy", async () => {
  let calls = 0;
  const proxy = createServer((_, response) => response.writeHead(502).end(String(++calls)));
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => proxy.close().closeAllConnections());
  const env = { HTTP_PROXY: `http://127.0.0.1:${proxy.address().port}` };
  const { send } = await start([calling('bridge_reply', { result: 'direct' })], { env });
  expect([(await send('go')).result, calls]).toEqual(['direct', 0]);
});
