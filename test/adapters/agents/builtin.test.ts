import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { chatModelIn, replying } from '../../support/chat-model.ts';
import { noSandbox, suiteNeeding } from '../../support/needs.ts';
import { isRunning, sandbox } from '../../support/sandbox.ts';
import { rawClient } from '../../support/socket.ts';

async function start(work, tier = {}) {
  const box = sandbox();
  const model = await chatModelIn(box, work);
  const command = [process.execPath, join(inject('dist'), 'builtin.js')];
  const t = { agent: 'builtin', command, base_url: model.url, model: 'small', token_env: 'GATEWAY', ...tier };
  const bridge = await startBridge(
    { default_tier: 't', tiers: { t, echo: box.scripted('headless') } },
    { box, env: { GATEWAY: 'gateway-token' } },
  );
  return { box, bridge, model };
}

/** A model that makes these calls, and notes each result. */
function calling(calls, results) {
  return function* () {
    for (const [tool, input] of calls) results.push(yield { tool, input });
    yield replying('done');
  };
}

test('it reads, lists, searches, edits and runs commands in its folder, and nowhere else', async () => {
  const steps = [
    ['write_file', { path: 'src/new.txt', content: 'one\r\ntwo\r\n' }, /Wrote src\/new.txt/],
    ['edit_file', { path: 'src/new.txt', old: 'two', new: '$&' }, /Wrote/],
    ['edit_file', { path: 'src/new.txt', old: '\r', new: '' }, /2 times/],
    ['read_file', { path: 'src/new.txt', from_line: 2, to_line: 2 }, /^\$&\r$/],
    ['list_files', {}, /^link\nsrc\/$/],
    ['search', { pattern: '^on|private' }, /^src\/new.txt:1: one\r$/],
    ['run_command', { command: ['env'] }, /^(?!.*(gateway-token|BRIDGE_TOKEN))It exited with 0.*PATH=/s],
    ['read_file', { path: '../home/secret' }, /outside your folder/],
    ['read_file', { path: 'link/secret' }, /outside your folder/],
    ['write_file', { path: 'link/planted', content: '' }, /outside your folder/],
    ['write_file', { path: '.git/hooks/x', content: '' }, /Denied by bridged/],
    ['run_command', { command: ['touch', 'x'] }, /Denied by bridged/],
  ];
  const results = [];
  const { box, bridge, model } = await start(calling(steps, results), {
    allow_commands: [['env']],
    prompt: 'Be brief.',
    // This test starts the agent from source. The others use the build, which is quicker.
    command: undefined,
  });
  writeFileSync(join(box.home, 'secret'), 'private');
  symlinkSync(box.home, join(box.project, 'link'));
  expect(await bridge.denyAll(await bridge.delegate('t', 'go'))).toMatchObject({
    result: 'done',
    asked: { length: 2 },
  });
  expect(results).toEqual(steps.map(([, , result]) => expect.stringMatching(result)));
  expect(readFileSync(join(box.project, 'src/new.txt'), 'utf8')).toBe('one\r\n$&\r\n');
  expect(model.requests).toHaveLength(steps.length + 1);
  expect(model.requests[0]).toMatchObject({
    model: 'small',
    stream: true,
    headers: { authorization: 'Bearer gateway-token' },
  });
  expect(model.requests[0].messages[0].content).toContain('Be brief.');
});

test('under auto it runs shell lines and leaves its folder unasked, but not against a denial', async () => {
  const steps = [
    ['run_command', { command: 'echo key > a && cat a | tr k K' }, /exited with 0.\nKey/],
    ['run_command', { command: ['echo', '$HOME;'] }, /\n\$HOME;/],
    ['write_file', { path: '../home/note', content: 'noted' }, /Wrote/],
    ['read_file', { path: '../home/note' }, /^noted$/],
    ['run_command', { command: ['sh', '-c', 'git push'] }, /deny_commands/],
    ['run_command', { command: 'cat link' }, /deny_read/],
    ['read_file', { path: 'link' }, /deny_read/],
    ['edit_file', { path: '.env', old: 'guess', new: '' }, /deny_read/],
    ['search', { pattern: 'key', path: '.env' }, /deny_read/],
    ['search', { pattern: 'key' }, /^a:1: key\n\[Not searched \(deny_read\): .env.]$/],
    ['list_files', {}, /^a\nlink$/],
  ];
  const results = [];
  const tier = { permissions: 'auto', sandbox: false, deny_commands: [['git', 'push']], deny_read: ['.env'] };
  const { box, bridge } = await start(calling(steps, results), tier);
  writeFileSync(join(box.project, '.env'), 'key');
  symlinkSync('.env', join(box.project, 'link'));
  expect(await bridge.delegate('t', 'go')).toMatchObject({ result: 'done' });
  expect(results).toEqual(steps.map(([, , result]) => expect.stringMatching(result)));
});

test('a read-only tier is offered no way to write, and bad tool calls only get errors', async () => {
  const results = [];
  const calls = [
    ['write_file', { path: 'x', content: '' }],
    ['read_file', '{"path": '],
    ['read_file', { path: 7 }],
    ['search', { pattern: '(' }],
    ['bridge_reply', {}],
  ];
  const { box, bridge, model } = await start(calling(calls, results), { permissions: 'read_only' });
  expect(await bridge.send('default', 'go')).toMatchObject({ result: 'done' });
  expect(results).toEqual(calls.map(() => expect.stringMatching(/error/i)));
  expect(model.requests[0].tools.map((tool) => tool.function.name)).toEqual([
    'read_file',
    'list_files',
    'search',
    'bridge_ask',
    'bridge_reply',
    'bridge_status',
  ]);
  const sent = model.requests.at(-1).messages.flatMap(({ tool_calls = [] }) => tool_calls);
  expect(sent.map((call) => typeof JSON.parse(call.function.arguments))).toEqual(calls.map(() => 'object'));
  expect(existsSync(join(box.project, 'x'))).toBe(false);
});

test('it asks and delegates', async () => {
  const { bridge } = await start(
    function* () {
      const { answer } = JSON.parse(yield { tool: 'bridge_ask', input: { question: 'What?' } });
      yield replying(yield { tool: 'bridge_delegate', input: { target: 'echo', task: answer, wait_s: 0 } });
    },
    { delegates_to: ['echo'] },
  );
  const { result } = await bridge.answer(await bridge.delegate('t', 'go'), { answer: 'say this' });
  expect(result).toContain('--- begin result ---\nsay this\n');
});

test('it streams, and counts its turns exactly, over reminders too', async () => {
  const { bridge, model } = await start(
    function* (task) {
      yield { text: 'In prose.' };
      yield { tool: 'list_files', input: {} };
      yield task === 'just in time' ? replying('made it') : { text: 'Still looking.', tool: 'list_files', input: {} };
    },
    { max_turns: 3 },
  );
  const client = await rawClient(await bridge.socketPath());
  const { view } = await client.call('entropic.ask', { prompt: 'too slow' });
  expect([view.error.code, view.error.last_message, model.requests.length]).toEqual([
    'max_turns_exceeded',
    'In prose.\n\nStill looking.',
    3,
  ]);
  expect(client.notes().map(({ message }) => message)).toEqual(['In', ' prose.', 'Still', ' looking.']);
  expect(await bridge.send('default', 'just in time')).toMatchObject({ result: 'made it' });
});

test("it bounds a tool's output, and trims its history to the window but keeps the task", async () => {
  const results = [];
  const { box, bridge, model } = await start(calling(Array(12).fill(['read_file', { path: 'big' }]), results), {
    context_tokens: 8000,
  });
  writeFileSync(join(box.project, 'big'), 'line\n'.repeat(100_000));
  expect(await bridge.send('default', 'the task itself')).toMatchObject({ result: 'done' });
  expect(results[0]).toMatch(/\[Cut: \d+ more/);
  for (const { messages, tools } of model.requests) {
    expect(JSON.stringify([messages, tools]).length).toBeLessThan(8000 * 3);
    expect(messages[1].content).toContain('the task itself');
  }
});

test('429 and 5xx are retried, and an error that stays is reported', async () => {
  const { bridge, model } = await start(
    function* (task) {
      if (task === 'flaky') yield* [{ status: 429 }, { status: 503 }, replying('through')];
      for (;;) yield { status: Number(task) };
    },
    { retry_for: '2s' },
  );
  expect(await bridge.delegate('t', 'flaky', { max_turns: 1 })).toMatchObject({ result: 'through' });
  for (const [status, isRetried] of [
    [400, false],
    [500, true],
  ]) {
    model.requests.length = 0;
    const { error } = await bridge.send('default', String(status));
    expect([error, model.requests.length > 1]).toEqual([
      { code: 'model_error', message: expect.stringContaining(`scripted ${status}`) },
      isRetried,
    ]);
  }
});

test('promise 4: a cancel drops the request or ends the command, and the same process goes on', async () => {
  const { box, bridge, model } = await start(
    function* (task) {
      if (task === 'think') yield new Promise(() => {});
      if (task === 'run')
        yield { tool: 'run_command', input: { command: ['sh', '-c', 'echo $$ >pid; exec sleep 600'] } };
      yield replying(task);
    },
    { allow_commands: [['sh']] },
  );
  const thinking = await bridge.queue('default', 'think');
  await expect.poll(() => model.requests).toHaveLength(1);
  const { pid } = await bridge.session('default');
  await bridge.cancel(thinking);
  const running = await bridge.queue('default', 'run');
  await expect.poll(() => readFileSync(join(box.project, 'pid'), 'utf8')).toMatch(/\n/);
  await bridge.cancel(running);
  expect(await bridge.send('default', 'next')).toMatchObject({ result: 'next' });
  expect([
    model.requests[0].dropped,
    isRunning(Number(readFileSync(join(box.project, 'pid'), 'utf8'))),
    isRunning(pid),
  ]).toEqual([true, false, true]);
});

test('an edit that waited for permission keeps what the user wrote meanwhile', async () => {
  const edit = ['edit_file', { path: 'a', old: 'one', new: 'ONE' }];
  const { box, bridge } = await start(calling([edit], []), { permissions: 'ask' });
  writeFileSync(join(box.project, 'a'), 'one\n');
  const asking = await bridge.send('default', 'go');
  writeFileSync(join(box.project, 'a'), 'one\nmine\n');
  await bridge.answer(asking, { allow: true });
  expect(readFileSync(join(box.project, 'a'), 'utf8')).toBe('ONE\nmine\n');
});

test.each([
  [{ calls: [{ input: {} }] }, /could not be read/],
  [{ text: 'The answer is', finish: 'length' }, /cut off/],
])('the answer %j gets another go', async (step, complaint) => {
  const { bridge, model } = await start(
    function* (task) {
      if (task) yield step;
    },
    { reply: 'final_message' },
  );
  expect((await bridge.send('default', 'go')).result).toBe('Finished.');
  expect(model.requests.at(-1).messages.at(-1).content).toMatch(complaint);
});

test('its activity and its usage are kept', async () => {
  const { bridge, model } = await start(function* () {
    yield { text: 'I will write it.', tool: 'write_file', input: { path: 'a', content: 'x' } };
    yield replying('done');
  });
  const { task_id } = await bridge.delegate('t', 'go');
  await expect.poll(async () => (await bridge.get('/workers')).body.sessions).toEqual([]);
  const { usage } = await bridge.task(task_id);
  const gateway = new URL(model.url).host;
  expect(usage).toEqual({
    gateway,
    model: 'small',
    turns: 2,
    input_tokens: 20,
    output_tokens: 4,
    seconds: expect.any(Number),
  });
  expect(
    (await bridge.get(`/tasks/${task_id}/activity`)).body.entries.filter(({ kind }) => kind !== 'phase'),
  ).toMatchObject([
    { kind: 'text', text: 'I will write it.' },
    { kind: 'edit', text: 'write_file', detail: 'a' },
    { kind: 'tool', text: 'bridge_reply' },
  ]);
});

suiteNeeding(noSandbox, 'promise 12: in a sandbox', () => {
  test('it asks nothing but what the model asks, and finds nothing in HOME', async () => {
    const steps = [
      ['run_command', { command: 'echo made > /tmp/a && cat /tmp/a > b; ls ~/secret; cat b' }],
      ['bridge_ask', { question: 'Is that all?' }],
    ];
    const results = [];
    const { box, bridge } = await start(calling(steps, results), { permissions: 'auto' });
    writeFileSync(join(box.home, 'secret'), 'private');
    const task = await bridge.delegate('t', 'go');
    expect(task.question.text).toBe('Is that all?');
    expect((await bridge.answer(task, { answer: 'Yes.' })).result).toBe('done');
    expect(results).toEqual([
      expect.stringMatching(/No such file.*made|made.*No such file/s),
      expect.stringContaining('Yes.'),
    ]);
  });
});
