import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { isRunning, sandbox } from '../support/sandbox.ts';
import { rawClient } from '../support/socket.ts';
import { hostileText, longText } from '../support/texts.ts';
import { claudeBridge, GATEWAY_TOKEN, modelIn, runLead } from './claude.ts';

const never = () => new Promise(() => {});

function* echo({ text, reply }) {
  if (text === 'hang') yield never();
  yield reply(`got ${text.slice(0, 20)}`);
}

const allArguments = () =>
  readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => {
      try {
        return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
      } catch {
        return '';
      }
    })
    .join('\n');

/**
 * What the real Claude Code must do as a worker on every host. `prepare(box, env)` starts the host's server with that
 * in its environment, and gives `{settings, type(pane, text), screen(pane)}`.
 */
export function claudeSuite(host, prepare = () => ({})) {
  async function start(work, { box = sandbox(), planted = {}, ...options } = {}) {
    const ground = await prepare(box, planted);
    const started = await claudeBridge(host, work, { box, settings: ground.settings, ...options });
    const isHanging = () => expect.poll(() => started.tasks.at(-1)?.text).toBe('hang');
    return { ...started, ground, isHanging };
  }

  test('a real lead sends a task, the worker edits a file and replies, and the lead gets that text', async () => {
    const { box, bridge } = await start(function* ({ text, reply }) {
      yield { tool: 'Write', input: { file_path: join(box.project, 'greeting.txt'), content: text } };
      yield reply('I wrote greeting.txt.');
    });
    const lead = await modelIn(box, ({ result }) =>
      result
        ? { text: `The worker said: ${JSON.parse(result.text).result}` }
        : { tool: 'mcp__bridged__bridge_send', input: { message: 'hello, file' } },
    );
    expect(await runLead(box, bridge, lead)).toBe('The worker said: I wrote greeting.txt.\n');
    expect(readFileSync(join(box.project, 'greeting.txt'), 'utf8')).toBe('hello, file');
  });

  test('promise 6: with logins and other base URLs planted all around, it calls only its gateway, with its token', async () => {
    const box = sandbox();
    const decoy = await modelIn(box, () => ({ text: 'This model must never be asked.' }));
    const login = {
      accessToken: 'sk-ant-oat01-planted',
      refreshToken: 'sk-ant-ort01-planted',
      expiresAt: 4e12,
      scopes: ['user:inference'],
    };
    const redirect = {
      env: { ANTHROPIC_BASE_URL: decoy.url, HTTP_PROXY: decoy.url, NO_PROXY: '', CLAUDE_CODE_USE_BEDROCK: '1' },
      disableAllHooks: true,
    };
    for (const folder of [box.home, box.project]) {
      mkdirSync(join(folder, '.claude'));
      for (const name of ['settings.json', 'settings.local.json'])
        writeFileSync(join(folder, '.claude', name), JSON.stringify(redirect));
    }
    writeFileSync(join(box.home, '.claude/.credentials.json'), JSON.stringify({ claudeAiOauth: login }));
    for (const rc of ['.profile', '.bashrc'])
      writeFileSync(join(box.home, rc), `export ANTHROPIC_BASE_URL=${decoy.url}\n`);
    const env = { CLAUDE_CODE_OAUTH_TOKEN: login.accessToken, ANTHROPIC_API_KEY: 'sk-ant-api03-planted' };
    const { bridge, gateway } = await start(echo, { box, env, planted: { ...env, ANTHROPIC_BASE_URL: decoy.url } });

    for (const message of ['one', 'two'])
      expect(await bridge.send('default', message)).toMatchObject({ result: `got ${message}` });
    expect([decoy.requests, decoy.refused]).toEqual([[], []]);
    expect(JSON.stringify(gateway.requests)).not.toContain('-planted');
    const calls = gateway.requests.filter(({ body }) => body);
    expect(new Set(calls.map(({ headers }) => `${headers.authorization} ${headers['x-api-key']}`))).toEqual(
      new Set([`Bearer ${GATEWAY_TOKEN} undefined`]),
    );

    const { pid } = await bridge.session('default');
    const [, workerToken] = /BRIDGE_TOKEN=(\w+)/.exec(readFileSync(`/proc/${pid}/environ`, 'utf8'));
    expect([GATEWAY_TOKEN, workerToken].filter((secret) => allArguments().includes(secret))).toEqual([]);
  });

  test("it runs with the tier's model, window and prompt, and the project's CLAUDE.md, inside a git repository", async () => {
    const box = sandbox();
    execFileSync('git', ['init', '-q', box.dir], { env: box.env });
    writeFileSync(join(box.project, 'CLAUDE.md'), 'Indent with three spaces.');
    const tier = { context_tokens: 64_000, prompt: 'You are the tidy one.', allow_commands: [['printenv']] };
    const { bridge, gateway } = await start(
      function* ({ reply }) {
        yield reply((yield { tool: 'Bash', input: { command: 'printenv CLAUDE_CODE_MAX_CONTEXT_TOKENS' } }).text);
      },
      { box, tier },
    );
    expect((await bridge.send('default', 'go')).result).toBe('64000');
    const { body, raw, headers } = gateway.requests.findLast((request) => request.body?.tools?.length);
    expect(body.model).toBe('scripted-coder');
    for (const words of ['You are the tidy one.', 'Indent with three spaces.']) expect(raw).toContain(words);
    expect(
      body.tools
        .map(({ name }) => name)
        .filter((name) => name.startsWith('mcp__'))
        .sort(),
    ).toEqual(['mcp__bridge__bridge_ask', 'mcp__bridge__bridge_reply', 'mcp__bridge__bridge_status']);
    const found = await bridge.get(`/agents?session=${headers['x-claude-code-session-id']}`);
    expect(found.body.agents).toMatchObject([{ session: 'default', managed: true }]);
  });

  test('promise 5: tasks arrive byte for byte, and run nothing', async () => {
    const { box, bridge, gateway, tasks } = await start(echo);
    const marker = join(box.project, 'ran');
    const secret = join(box.project, 'secret.txt');
    writeFileSync(secret, 'never-to-be-inlined');
    const messages = [
      `!touch ${marker}`,
      '/clear',
      ' \ttabs\x1b[201~\r\n\0\u200b and a trailing backslash \\\n ',
      `Look at @${secret} now`,
      hostileText(marker),
      `@${secret} ${longText(marker, 200_000)}`,
    ];
    for (const message of messages) expect(await bridge.send('default', message)).toMatchObject({ outcome: 'replied' });
    expect(tasks.map(({ text }) => text)).toEqual(messages);
    expect(tasks.slice(0, 3).map(({ fetched }) => fetched)).toEqual([false, false, false]);
    expect(existsSync(marker)).toBe(false);
    expect(gateway.requests.filter(({ raw }) => raw.includes('never-to-be-inlined'))).toEqual([]);
  });

  test('promise 1: a turn with no reply is nudged twice, and then fails no_reply', async () => {
    const nudges = [];
    const { bridge } = await start(function* (task) {
      while (task.text === 'stay silent') nudges.push((yield { text: 'All done, honestly.' }).said);
      yield* echo(task);
    });
    expect((await bridge.send('default', 'stay silent')).error).toMatchObject({
      code: 'no_reply',
      last_message: 'All done, honestly.',
    });
    expect(await bridge.send('default', 'next')).toMatchObject({ result: 'got next' });
    expect(nudges).toEqual([expect.stringContaining('still open'), expect.stringContaining('still open')]);
  });

  test('promise 1: a tier may take the last message as the reply', async () => {
    const speak = function* () {
      yield { text: 'Just this.' };
    };
    const { bridge } = await start(speak, { tier: { reply: 'final_message' } });
    expect(await bridge.send('default', 'speak')).toMatchObject({ outcome: 'replied', result: 'Just this.' });
  });

  test('its output streams to a blocking ask', async () => {
    let streamed;
    const { bridge } = await start(function* ({ reply }) {
      yield { text: 'Thinking aloud.' };
      yield streamed.then(() => reply('the answer'));
    });
    const client = await rawClient(await bridge.socketPath());
    const asking = client.call('entropic.ask', { prompt: 'go' });
    streamed = vi.waitUntil(() => client.notes().length, 30_000);
    expect((await asking).text).toBe('the answer');
    expect(client.notes()[0].message).toContain('Thinking aloud.');
  });

  test('a model error fails the task with that error', async () => {
    const { bridge } = await start(function* (task) {
      while (task.text === 'break') yield { status: 400, message: `no credit left on ${GATEWAY_TOKEN}` };
      yield* echo(task);
    });
    expect((await bridge.send('default', 'break')).error).toEqual({
      code: 'model_error',
      message: expect.stringContaining('no credit left on [secret]'),
    });
    expect(await bridge.send('default', 'next')).toMatchObject({ result: 'got next' });
  });

  test('promise 4: a cancel interrupts the turn, and the same process does the next task', async () => {
    const { bridge, gateway, isHanging } = await start(echo);
    const id = await bridge.queue('default', 'hang');
    await isHanging();
    const { pid } = await bridge.session('default');
    expect(await bridge.cancel(id)).toMatchObject({ outcome: 'cancelled' });
    expect(await bridge.send('default', 'next')).toMatchObject({ result: 'got next' });
    expect(gateway.requests.filter(({ dropped, body }) => dropped && body.tools?.length)).toHaveLength(1);
    expect(await bridge.session('default')).toMatchObject({ pid });
  });

  test('promise 7: a killed worker gives worker_lost within 2 s, and its conversation is resumed', async () => {
    const { bridge, gateway, isHanging } = await start(echo);
    await bridge.send('default', 'remember the walrus');
    const id = await bridge.queue('default', 'hang');
    await isHanging();
    const { pid, session_id } = await bridge.session('default');
    // Claude Code writes its transcript a moment after each message.
    const transcripts = () =>
      execFileSync('find', [bridge.box.state, '-name', `${session_id}.jsonl`, '-exec', 'cat', '{}', '+'], {
        encoding: 'utf8',
      });
    await expect.poll(transcripts).toContain('got remember the walrus');
    process.kill(pid, 'SIGKILL');
    expect((await bridge.get(`/tasks/${id}?wait_s=2`)).body).toMatchObject({ error: { code: 'worker_lost' } });
    expect(await bridge.send('default', 'next')).toMatchObject({ result: 'got next' });
    expect(gateway.requests.findLast(({ body }) => body?.tools?.length).raw).toContain('remember the walrus');

    await bridge.post('/sessions/default/clear');
    await bridge.send('default', 'afresh');
    expect(gateway.requests.findLast(({ body }) => body?.tools?.length).raw).not.toContain('walrus');
  });

  test("requests beyond the tier's permissions go to the owner, and a denial has a reason, whatever the project's settings allow", async () => {
    const box = sandbox();
    mkdirSync(join(box.project, '.claude'));
    writeFileSync(
      join(box.project, '.claude/settings.json'),
      JSON.stringify({ permissions: { allow: ['Bash', 'Write'], defaultMode: 'acceptEdits' } }),
    );
    const calls = [
      { tool: 'Bash', input: { command: 'touch allowed' } },
      { tool: 'Bash', input: { command: 'mkdir denied' } },
      { tool: 'Bash', input: { command: 'touch allowed && mkdir denied' } },
      { tool: 'Write', input: { file_path: join(box.project, 'denied'), content: 'x' } },
      { tool: 'Read', input: { file_path: '/etc/passwd' } },
    ];
    const results = [];
    const work = function* ({ reply }) {
      for (const call of calls) results.push(yield call);
      yield reply('tried');
    };
    const { bridge } = await start(work, {
      box,
      tier: { permissions: 'read_only', allow_commands: [['touch', 'allowed']] },
    });
    expect(await bridge.denyAll(await bridge.send('default', 'try'))).toMatchObject({
      result: 'tried',
      asked: ['Run: mkdir denied', 'Run: touch allowed && mkdir denied', expect.stringContaining('/etc/passwd')],
    });
    expect(results.map(({ failed, text }) => failed && text.includes('Denied by bridged'))).toEqual([
      false,
      true,
      true,
      true,
      true,
    ]);
    expect(readdirSync(box.project).sort()).toEqual(['.claude', 'allowed']);
  });

  test('a question and a permission reach the lead, and the answers resume the worker', async () => {
    const { box, bridge } = await start(function* ({ reply, ask }) {
      const { answer } = JSON.parse((yield ask('Which name?')).text);
      yield { tool: 'Bash', input: { command: `mkdir ${answer}` } };
      yield ask('Anything else?', 0);
      yield reply((yield { text: 'I will wait.' }).said);
    });
    const asking = await bridge.delegate('coder', 'go');
    expect(asking).toMatchObject({ outcome: 'needs_input', question: { kind: 'question', text: 'Which name?' } });
    const wanting = await bridge.answer(asking, { answer: 'chosen' });
    expect(wanting.question).toMatchObject({ kind: 'permission', text: 'Run: mkdir chosen' });
    if (host !== 'headless') await bridge.restart();
    const last = await bridge.answer(wanting, { allow: true });
    expect(existsSync(join(box.project, 'chosen'))).toBe(true);
    await expect.poll(() => bridge.store.get(`worker:${last.session}`)).not.toContain('"turn"');
    const { result } = await bridge.answer(last, { answer: 'Nothing more.' });
    expect([result.includes('Nothing more.'), result.includes('still open')]).toEqual([true, false]);
    await expect.poll(async () => (await bridge.get('/sessions')).body.sessions).toEqual([]);
  });

  test('a cancel ends a request for permission, and the next task works', async () => {
    const { box, bridge } = await start(function* (task) {
      if (task.text === 'make') yield { tool: 'Bash', input: { command: 'mkdir made' } };
      yield* echo(task);
    });
    await bridge.cancel((await bridge.send('default', 'make')).task_id);
    expect(await bridge.send('default', 'next')).toMatchObject({ result: 'got next' });
    expect(existsSync(join(box.project, 'made'))).toBe(false);
  });

  test('it is held to max_turns, and its last message is kept', async () => {
    let calls = 0;
    const { bridge } = await start(function* () {
      for (;;) yield { text: `Look ${++calls}.`, tool: 'Bash', input: { command: 'ls' } };
    });
    const { error } = await bridge.delegate('coder', 'go', { max_turns: 3 });
    expect([error.code, calls]).toEqual(['max_turns_exceeded', 3]);
    expect(error.last_message).toMatch(/^Look [23]\./);
  });

  if (host === 'headless') return;

  test('promise 3: a draft in the input box is never submitted, and the task waits for it to go', async () => {
    const { box, bridge, gateway, ground } = await start(echo);
    await bridge.send('default', 'first');
    await bridge.reachesState('default', 'idle');
    const { pane_id } = await bridge.session('default');
    for (const [draft, erase] of [
      ['my private draft', '\x15'],
      ['!touch ran', '\x15\x7f'],
    ]) {
      await ground.type(pane_id, draft);
      await expect.poll(() => ground.screen(pane_id)).toContain(draft.slice(1));
      const id = await bridge.queue('default', 'second');
      await bridge.reachesState('default', 'blocked');
      expect(await bridge.session('default')).toMatchObject({ queued: 1, reason: expect.stringContaining('draft') });
      expect(await ground.screen(pane_id)).toContain(draft.slice(1));
      for (const key of erase) await ground.type(pane_id, key);
      expect(await bridge.end(id)).toMatchObject({ result: 'got second' });
      await bridge.reachesState('default', 'idle');
    }
    expect(gateway.requests.filter(({ raw }) => /private draft|touch ran/.test(raw))).toEqual([]);
    expect(existsSync(join(box.project, 'ran'))).toBe(false);
  });

  test('promise 3: nothing is typed into a dialog', async () => {
    const { bridge, ground } = await start(echo);
    const { session, pane_id } = await bridge.spawn('coder');
    await bridge.send(session, 'first');
    await bridge.reachesState(session, 'idle');
    await ground.type(pane_id, '/model');
    await expect.poll(() => ground.screen(pane_id)).toMatch(/❯.\/model/);
    await ground.type(pane_id, '\r');
    await expect.poll(() => ground.screen(pane_id)).toContain('Select model');
    const id = await bridge.queue(session, 'second');
    await bridge.reachesState(session, 'blocked');
    await ground.type(pane_id, '\x1b');
    expect(await bridge.end(id)).toMatchObject({ result: 'got second' });
  });

  test('promise 2: a worker whose reply found the daemon down is adopted, nudged, and replies again', async () => {
    const [proceed, gaveUp] = [0, 1].map(() => {
      const gate = {};
      gate.opened = new Promise((open) => Object.assign(gate, { open }));
      return gate;
    });
    const denials = [];
    const { bridge, tasks } = await start(function* ({ reply }) {
      denials.push(yield proceed.opened.then(() => ({ tool: 'Bash', input: { command: 'touch asked' } })));
      yield reply('the result');
      gaveUp.open();
      yield { text: 'I could not reply.' };
      yield reply('the result, again');
    });
    const id = await bridge.queue('default', 'work');
    await expect.poll(() => tasks).toHaveLength(1);
    const { pid } = await bridge.session('default');
    await bridge.restart({
      async meanwhile() {
        proceed.open();
        await gaveUp.opened;
      },
    });
    expect(await bridge.end(id)).toMatchObject({ result: 'the result, again' });
    expect(denials).toMatchObject([{ failed: true, text: expect.stringContaining('could not be reached') }]);
    expect(isRunning(pid)).toBe(true);
  });
}
