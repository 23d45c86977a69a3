import { expect, test } from 'vitest';
import { inputBox, isHint } from '../../../../src/adapters/agents/claude/observe.ts';
import { startBridge } from '../../../support/bridge.ts';
import { refusal } from '../../../support/client.ts';
import { noTmux, suiteNeeding } from '../../../support/needs.ts';
import { rawClient } from '../../../support/socket.ts';

/** A stand-in for Claude Code in tmux, whose hooks the test sends in orders that the real one seldom does. */
async function standIn(more = {}) {
  const bridge = await startBridge((box) => ({ tiers: { t: box.standIn('tmux', more) } }));
  await bridge.spawn('t', { name: 'w' });
  const [env] = bridge.box.journal('env');
  const worker = bridge.as(env.BRIDGE_TOKEN);
  const hook = async (hook_event_name, fields) =>
    (await worker.post('/hooks/claude', { hook_event_name, ...fields })).body;
  const typed = () => bridge.box.journal('typed');
  async function line(count) {
    await expect.poll(typed).toHaveLength(count);
    return typed().at(-1);
  }
  async function begin(message, count, prompt_id) {
    const id = await bridge.queue('w', message);
    await hook('UserPromptSubmit', { prompt: await line(count), prompt_id });
    return id;
  }
  return { bridge, worker, hook, typed, line, begin, showStatus: bridge.box.showClaudeStatus };
}

suiteNeeding(noTmux, "Claude Code's hooks", () => {
  test("promise 5: the text travels in the prompt hook's answer, and only a fixed line is typed", async () => {
    const { bridge, hook, line } = await standIn();
    const id = await bridge.queue('w', '!secret\ttext');
    const prompt = await line(1);
    expect(prompt).not.toContain('secret');
    expect(await bridge.task(id)).toMatchObject({ phase: 'delivering' });
    expect((await hook('UserPromptSubmit', { prompt })).hookSpecificOutput.additionalContext).toContain(
      '\n!secret\ttext\n',
    );
    expect(await bridge.task(id)).toMatchObject({ phase: 'running' });
  });

  test.each([
    ['reply', { result: 'r' }, 'done'],
    ['questions', { question: 'q', wait_s: 0 }, 'waiting'],
  ])('a call to %s that outruns the prompt hook still shows the task running first', async (route, body, last) => {
    const { bridge, worker, line } = await standIn();
    const stream = await bridge.events();
    const id = await bridge.queue('w', 'task');
    await line(1);
    await worker.post(`/tasks/${id}/${route}`, body);
    const phases = () => stream.seen().flatMap(({ event, phase }) => (event === 'task' ? phase : []));
    await expect.poll(phases).toContain(last);
    expect(phases()).toEqual(['queued', 'delivering', 'running', last]);
  });

  test("promise 6: a hook's error does not quote the worker's token", async () => {
    const { bridge, hook, begin } = await standIn();
    const id = await begin('task', 1);
    const said = `bad header ${bridge.box.journal('env')[0].BRIDGE_TOKEN}`;
    await hook('StopFailure', { error: 'unknown', last_assistant_message: said });
    expect((await bridge.end(id)).error.message).toMatch(/bad header \[secret\]/);
  });

  test("promise 4: an earlier turn's output is not streamed to the next task's caller", async () => {
    const { bridge, worker, hook, line } = await standIn();
    const client = await rawClient(await bridge.socketPath());
    const asking = client.call('entropic.ask', { prompt: 'task', session: 'w' });
    await hook('UserPromptSubmit', { prompt: await line(1), prompt_id: 'now' });
    for (const prompt_id of ['earlier', 'now']) await hook('MessageDisplay', { prompt_id, delta: `said ${prompt_id}` });
    await worker.reply((await bridge.session('w')).current_task, 'done');
    await asking;
    expect(client.notes().map(({ message }) => message)).toEqual(['said now']);
  });

  test('promise 1: an idle status only brings a nudge', async () => {
    const { bridge, begin, line, showStatus } = await standIn();
    const id = await begin('task', 1, 'turn-1');
    showStatus('idle');
    expect(await line(2)).toContain(`${id} #2: still open`);
    expect(await bridge.task(id)).toMatchObject({ status: 'running' });
  });

  test('promise 3: a delivery in doubt is never typed again, not after a restart either', async () => {
    const { bridge, typed, line, showStatus } = await standIn();
    showStatus('idle');
    const id = await bridge.queue('w', 'task');
    await line(1);
    await bridge.restart();
    bridge.clock.jump(30_000);
    expect(await bridge.end(id)).toMatchObject({ error: { code: 'delivery_unconfirmed' } });
    const next = await bridge.queue('w', 'next');
    await line(2);
    expect(typed()).toEqual([expect.stringContaining(id), expect.stringContaining(next)]);
  });

  test('promise 3: a swallowed Enter is pressed again, and the line is not typed again', async () => {
    const { bridge, typed, line, showStatus } = await standIn({ SWALLOWS_ENTER: '1' });
    showStatus('idle');
    const id = await bridge.queue('w', 'task');
    await line(2);
    bridge.clock.jump(30_000);
    expect(await bridge.end(id)).toMatchObject({ error: { code: 'delivery_unconfirmed' } });
    expect(typed().slice(0, 2)).toEqual([expect.stringContaining(id), '']);
  });

  test('promise 3: a delivery in doubt can still end in a reply', async () => {
    const { bridge, worker, hook, line } = await standIn();
    const id = await bridge.queue('w', 'task');
    await line(1);
    await worker.reply(id, 'got it anyway');
    expect(await bridge.task(id)).toMatchObject({ result: 'got it anyway' });
    await hook('Stop', { prompt_id: 'unannounced' });
    expect(await bridge.session('w')).toMatchObject({ state: 'idle' });
  });

  test('promise 3: a draft that slips in with the task line is blocked', async () => {
    const { bridge, hook, line } = await standIn();
    const id = await bridge.queue('w', 'task');
    expect(await hook('UserPromptSubmit', { prompt: `my draft${await line(1)}` })).toMatchObject({ decision: 'block' });
    expect(await bridge.task(id)).toMatchObject({ error: { code: 'delivery_unconfirmed' } });
  });

  test("promise 3: a person's own turn makes the worker busy", async () => {
    const { bridge, hook, typed, line } = await standIn();
    expect(await hook('UserPromptSubmit', { prompt: 'hello', prompt_id: 'theirs', session_id: 'after-clear' })).toEqual(
      {},
    );
    const task = await bridge.send('after-clear', 'task', { wait_s: 0.2 });
    expect([task.phase, typed()]).toEqual(['queued', []]);
    await hook('Stop', { prompt_id: 'theirs' });
    expect(await line(1)).toContain(task.task_id);
  });

  test('promise 4: signals from an earlier delivery do not touch the next task', async () => {
    const { bridge, worker, hook, typed, begin } = await standIn();
    await worker.reply(await begin('first', 1, 'turn-1'), 'one');
    await hook('Stop', { prompt_id: 'turn-1' });
    const second = await begin('second', 2, 'turn-2');

    expect(await hook('Stop', { prompt_id: 'turn-1' })).toEqual({});
    await hook('StopFailure', { prompt_id: 'turn-1', error: 'server_error' });
    expect(await hook('UserPromptSubmit', { prompt: typed()[0], prompt_id: 'replayed' })).toMatchObject({
      decision: 'block',
    });
    expect(await bridge.task(second)).toMatchObject({ phase: 'running' });
    expect(await hook('Stop', { prompt_id: 'turn-2' })).toMatchObject({
      decision: 'block',
      reason: expect.stringContaining(second),
    });
  });

  test('promise 4: a task cancelled on its way in never reaches the model', async () => {
    const { bridge, hook, line } = await standIn();
    const id = await bridge.queue('w', 'task');
    const prompt = await line(1);
    await bridge.cancel(id);
    expect(await hook('UserPromptSubmit', { prompt })).toMatchObject({ decision: 'block' });
    expect(await bridge.session('w')).toMatchObject({ state: 'idle' });
  });

  test('`always` outlasts a restart, but not its task, and a script that sends no facts is asked for none', async () => {
    const { bridge, worker, hook, begin } = await standIn();
    const run = async (command) =>
      (await hook('PermissionRequest', { tool_name: 'Bash', tool_input: { command }, cwd: bridge.box.project }))
        .hookSpecificOutput.decision.behavior;
    const first = await begin('first', 1, 'turn-1');
    const asking = run('cat a');
    await bridge.answer(await bridge.end(first), { allow: true, always: true, wait_s: 0 });
    expect(await asking).toBe('allow');
    await bridge.restart();
    expect([await run('cat a'), await run('echo a | wc -l')]).toEqual(['allow', 'allow']);
    await worker.reply(first, 'one');
    await hook('Stop', { prompt_id: 'turn-1' });
    const second = await begin('second', 2, 'turn-2');
    const again = run('cat a');
    await bridge.answer(await bridge.end(second), { allow: false, wait_s: 0 });
    expect(await again).toBe('deny');
  });

  test('a bad payload is refused, and an unknown event is ignored', async () => {
    const { worker, hook } = await standIn();
    expect(await worker.post('/hooks/claude', { hook_event_name: 7 })).toEqual(
      refusal(400, 'invalid_request', /hook_event_name/),
    );
    expect(await worker.post('/hooks/constructor', {})).toEqual(refusal(404, 'unknown_route'));
    expect(await hook('SomethingNew', { more: 1 })).toEqual({});
  });
});

const RULE = '─'.repeat(30);
test.each([
  ['an empty box', ['❯ earlier prompt', RULE, '❯\u00a0', RULE, 'status'], { kind: 'text', text: '' }],
  ['a placeholder', [RULE, '❯ Try "fix lint errors"', RULE], { kind: 'text', text: '' }],
  ['a named session', [`${RULE} name ─`, '❯ ', RULE], { kind: 'text', text: '' }],
  ['a draft on a later row', [RULE, '❯ ', '  more', RULE], { kind: 'text', text: 'more' }],
  ['shell mode', [RULE, '! ', RULE], { kind: 'text', text: '!' }],
  ['a dialog', [RULE, ' Do you want to proceed?', ' ❯ 1. Yes'], { kind: 'hidden' }],
  ['a shell', ['$ '], { kind: 'hidden' }],
])('the input box is read from a screen with %s', (_, rows, expected) => {
  expect(inputBox(rows.join('\n'))).toEqual(expected);
});

test.each([
  ['\x1b[39m❯ \x1b[7mO\x1b[0;2m\x1b[39mnce fixed, send a message\x1b[0m', true],
  ['❯ \x1b[2mSend a message to try again\x1b[22m', true],
  ['❯ Send a message to try again\x1b[7m \x1b[0m', false],
  ['❯ \x1b[38;2;2;2;2mmy draft\x1b[38;5;2m in colour', false],
  ['❯ /mo\x1b[2mdel', false],
  ['❯ \x1b[2m[Pasted text #1]\x1b[0m', false],
  ['❯ y', false],
])('whether the row %j is a hint, and no draft, is %s', (row, expected) => {
  expect(isHint(['❯ an earlier prompt', RULE, row, RULE].join('\n'))).toBe(expected);
});
