import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { repoIn } from '../support/repo.ts';
import { isRunning, sandbox } from '../support/sandbox.ts';
import { rawClient } from '../support/socket.ts';
import { hostileText, longText } from '../support/texts.ts';
import { followUpSuite } from './follow-up-suite.ts';
import { expectCountedAs, gatewaySuite } from './gateway-suite.ts';
import { agentBridge, GATEWAY_TOKEN, modelIn, plant } from './real-agent.ts';
import { sandboxSuite } from './sandbox-suite.ts';
import { steeringSuite } from './steering-suite.ts';

const MAY_LOOK = { allow_commands: [['ls'], ['uname']] };

/** What herdr looks for in a pane's title, to show its agent as working. */
const SPINNER = /^[\u2800-\u28ff◐-◓] /;

const never = () => new Promise(() => {});

function* echo({ text, reply }) {
  if (text === 'hang') yield never();
  yield reply(`got ${text.slice(0, 20)}`);
}

/** That file of every process. */
const ofEveryProcess = (file) =>
  readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => {
      try {
        return readFileSync(`/proc/${pid}/${file}`, 'utf8');
      } catch {
        return '';
      }
    });

export function inTmux(box, planted) {
  box.tmuxIn(planted, 'new-session', '-d', 'sleep', '600');
  return {
    type: (pane, text) => box.tmux('send-keys', '-t', pane, '-l', text),
    screen: (pane) => box.tmux('capture-pane', '-p', '-t', pane),
    title: (pane) => box.tmux('display-message', '-p', '-t', pane, '#{pane_title}'),
    resize: (pane, columns) => box.tmux('resize-window', '-t', pane, '-x', String(columns)),
  };
}

const proxyOf = (box) => JSON.parse(readFileSync(join(box.state, 'proxy-local.json'), 'utf8'));

/** Serves the proxy's port while the daemon is down, until `until` has resolved. */
async function standInForProxy(box, onConnection, until) {
  const sockets = [];
  const server = createServer((socket) => sockets.push(socket.on('error', () => {})) && onConnection(socket));
  await once(server.listen(proxyOf(box).port, '127.0.0.1'), 'listening');
  await until(server);
  for (const socket of sockets) socket.destroy();
  await once(server.close(), 'close');
}

const stateFiles = (box, name) =>
  execFileSync('find', [box.state, '-name', name, '-exec', 'cat', '{}', '+'], { encoding: 'utf8' });

/**
 * What every real agent must do as a worker on every host. `agent` holds what differs: its tools, its files, and its way
 * to lead. An agent with a sandbox has `runBeyond`, to leave that, and no `read`. `prepare(box, env)` starts the host's
 * server with that in its environment, and gives `{settings, type(pane, text), screen(pane)}`.
 */
export function agentSuite(agent, host, prepare = () => ({})) {
  const { run, runBeyond = run, write, written = (text) => text } = agent;

  async function start(work, { box = sandbox(), planted = {}, ...options } = {}) {
    const ground = await prepare(box, planted);
    const started = await agentBridge(agent, host, work, { box, settings: ground.settings, ...options });
    const isHanging = () => expect.poll(() => started.tasks.at(-1)?.text).toBe('hang');
    return { ...started, ground, isHanging };
  }

  test('a real lead sends a task and delegates another, gets their results, and each keeps its activity and usage', async () => {
    const { box, bridge, gateway } = await start(
      function* ({ text, reply }) {
        yield { text: 'Looking around.', ...run('uname') };
        yield write(join(box.project, `${text.length}.txt`), text);
        yield reply(`I wrote ${text.length}.txt.`);
      },
      { tier: MAY_LOOK },
    );
    const calls = [
      { tool: 'mcp__bridged__bridge_send', input: { message: 'hello, file' } },
      { tool: 'mcp__bridged__bridge_delegate', input: { target: 'coder', task: 'again' } },
    ];
    const tasks = [];
    const lead = await modelIn(box, ({ result }) => {
      if (result) tasks.push(JSON.parse(result.text));
      return calls[tasks.length] ?? { text: `The workers said: ${tasks.map((task) => task.result).join(' ')}` };
    });
    expect(await agent.runLead(box, bridge, lead)).toBe('The workers said: I wrote 11.txt. I wrote 5.txt.\n');
    expect(readFileSync(join(box.project, '11.txt'), 'utf8')).toBe(written('hello, file'));

    await expectCountedAs(async () => (await bridge.get('/usage')).body.tiers[0], gateway);
    for (const { task_id, result } of tasks) {
      // Besides these, an agent may ask for the conversation's title.
      const callsFor = () => gateway.requests.filter(({ raw }) => raw.includes(task_id));
      await expect.poll(() => callsFor().filter(({ isWork }) => isWork)).toHaveLength(4);
      await expect
        .poll(async () => (await bridge.task(task_id)).usage)
        .toEqual({
          gateway: new URL(gateway.url).host,
          model: 'scripted-coder',
          turns: expect.toSatisfy((turns) => turns === callsFor().length),
          input_tokens: expect.any(Number),
          output_tokens: expect.any(Number),
          seconds: expect.any(Number),
        });
      const { entries } = (await bridge.get(`/tasks/${task_id}/activity`)).body;
      const of = (wanted) =>
        entries.filter(({ kind }) => kind === wanted).map(({ text, detail = '' }) => `${text} ${detail}`.trim());
      expect(of('text')[0]).toBe('Looking around.');
      expect(of('tool')).toContainEqual(expect.stringMatching(/\buname$/));
      expect(of('tool')).toContain('bridge_reply');
      expect(of('edit')).toEqual([expect.stringContaining(/\d+\.txt/.exec(result)[0])]);
      expect(of('phase').slice(-3)).toEqual(['delivering', 'running', 'done']);
    }
  });

  test('promises 6 and 11: with logins and other base URLs planted all around, it calls only its gateway, and never holds the key', async () => {
    const box = sandbox();
    const decoy = await modelIn(box, () => ({ text: 'This model must never be asked.' }));
    const marker = join(box.dir, 'ran');
    const { env, redirect } = agent.plantRedirects(box, decoy, marker);
    for (const rc of ['.profile', '.bashrc'])
      writeFileSync(join(box.home, rc), `export ${Object.entries(redirect)[0].join('=')}\n`);
    const { bridge, gateway } = await start(echo, { box, env, planted: { ...env, ...redirect } });

    for (const message of ['one', 'two'])
      expect(await bridge.send('default', message)).toMatchObject({ result: `got ${message}` });
    expect([decoy.requests, decoy.refused]).toEqual([[], []]);
    expect(existsSync(marker)).toBe(false);
    expect(JSON.stringify(gateway.requests)).not.toContain('-planted');
    const calls = gateway.requests.filter(({ body }) => body);
    expect(new Set(calls.map(({ headers }) => `${headers.authorization} ${headers['x-api-key']}`))).toEqual(
      new Set([`Bearer ${GATEWAY_TOKEN} undefined`]),
    );

    const { pid } = await bridge.session('default');
    const [, workerToken] = /BRIDGE_TOKEN=(\w+)/.exec(readFileSync(`/proc/${pid}/environ`, 'utf8'));
    expect([GATEWAY_TOKEN, workerToken].filter((secret) => ofEveryProcess('cmdline').join().includes(secret))).toEqual(
      [],
    );
    const holders = spawnSync('grep', ['-rlF', '-e', GATEWAY_TOKEN, '-e', workerToken, box.state], {
      encoding: 'utf8',
    });
    expect(holders).toMatchObject({ status: 1, stdout: '' });
    const environments = ofEveryProcess('environ').filter((variables) => variables.includes(workerToken));
    expect([environments.length > 0, environments.join().includes(GATEWAY_TOKEN)]).toEqual([true, false]);

    const countTokens = () =>
      fetch(`${proxyOf(box).url}/v1/messages/count_tokens`, {
        method: 'POST',
        headers: { 'x-api-key': workerToken },
        body: '{}',
      });
    expect((await countTokens()).status).toBe(200);
    process.kill(pid, 'SIGKILL');
    await expect.poll(async () => (await countTokens()).status).toBe(401);
  });

  test("in a worktree's subfolder, it runs with the tier's model, window and prompt, and the project's conventions", async () => {
    const box = sandbox();
    const [own, other] = agent.instructions === 'CLAUDE.md' ? ['CLAUDE.md', 'AGENTS.md'] : ['AGENTS.md', 'CLAUDE.md'];
    const outside = join(box.home, 'outside.md');
    const skill = '---\nname: tidy\ndescription: unwanted-skill\n---\nTidy up.';
    plant(box.home, { 'outside.md': 'unwanted-outside' });
    mkdirSync(join(box.project, 'pkg/sub'), { recursive: true });
    symlinkSync(outside, join(box.project, 'pkg/sub', own));
    repoIn(box, {
      [other]: 'rule-of-the-root',
      [`pkg/${own}`]: `rule-of-the-folder\n\n@../style.md\n\n@${outside}\n\n~~~~\n\n@~/outside.md`,
      [`pkg/${other}`]: 'unwanted-kind',
      'style.md': 'rule-of-an-import',
      'pkg/sub/code.txt': 'some code',
      'pkg/key': 'unwanted-key',
      ...Object.fromEntries(
        ['.claude', '.agents', '.codex', '.opencode'].map((at) => [`pkg/${at}/skills/tidy/SKILL.md`, skill]),
      ),
      ...agent.forbidsKey,
    });
    const tier = {
      isolation: 'worktree',
      context_tokens: 64_000,
      prompt: 'You are the tidy one.',
      allow_commands: [['printenv'], ['cat']],
    };
    const { variable, file, request = '', shows } = agent.window;
    const { read = (path) => run(`cat ${path}`) } = agent;
    const { bridge, gateway } = await start(
      function* ({ reply }) {
        for (const path of ['key', 'sub/code.txt']) yield read(path);
        yield reply((yield run(`printenv ${variable ?? 'HOME'}`)).text.trim());
      },
      { box, tier },
    );
    const { session } = (await bridge.post('/workers', { tier: 'coder', cwd: join(box.project, 'pkg') })).body;
    expect((await bridge.send(session, 'go')).result).toBe(variable ? '64000' : box.home);
    if (file) expect(stateFiles(box, file)).toContain(shows);
    const { body, raw, headers } = gateway.requests.findLast(({ isWork }) => isWork);
    expect(body.model).toBe('scripted-coder');
    for (const words of ['You are the tidy one.', 'some code', request]) expect(raw).toContain(words);
    expect(raw.match(/(rule-of|unwanted)-[a-z-]+/g)).toEqual([
      'rule-of-the-root',
      'rule-of-the-folder',
      'rule-of-an-import',
    ]);
    expect(agent.mcpTools(body).sort()).toEqual([
      'mcp__bridge__bridge_ask',
      'mcp__bridge__bridge_reply',
      'mcp__bridge__bridge_status',
    ]);
    const found = await bridge.get(`/agents?session=${headers[agent.sessionHeader]}`);
    expect(found.body.agents).toMatchObject([{ session, managed: true }]);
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
      while (task.text === 'stay silent')
        nudges.push((yield { text: nudges.length ? 'As I said.' : 'All done, honestly.' }).said);
      yield* echo(task);
    });
    expect((await bridge.send('default', 'stay silent')).error).toMatchObject({
      code: 'no_reply',
      last_message: 'All done, honestly.\n\nAs I said.',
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
    const { bridge, gateway, ground, isHanging } = await start(echo);
    const id = await bridge.queue('default', 'hang');
    await isHanging();
    const { pid, pane_id } = await bridge.session('default');
    if (ground.title) await expect.poll(() => ground.title(pane_id)).toMatch(SPINNER);
    if (ground.status) await expect.poll(() => ground.status(pane_id)).toBe('working');
    expect(await bridge.cancel(id)).toMatchObject({ outcome: 'cancelled' });
    expect(await bridge.send('default', 'next')).toMatchObject({ result: 'got next' });
    expect(gateway.requests.filter(({ dropped, isWork }) => dropped && isWork)).toHaveLength(1);
    expect(await bridge.session('default')).toMatchObject({ pid });
  });

  test('promise 7: a killed worker gives worker_lost within 2 s, and its conversation is resumed', async () => {
    const { bridge, gateway, isHanging } = await start(echo);
    await bridge.send('default', 'remember the walrus');
    const id = await bridge.queue('default', 'hang');
    await isHanging();
    const { pid, session_id } = await bridge.session('default');
    // A transcript is written a moment after each message.
    if (agent.transcript)
      await expect
        .poll(() => stateFiles(bridge.box, agent.transcript(session_id)))
        .toContain('got remember the walrus');
    process.kill(pid, 'SIGKILL');
    expect((await bridge.get(`/tasks/${id}?wait_s=2`)).body).toMatchObject({ error: { code: 'worker_lost' } });
    expect(await bridge.send('default', 'next')).toMatchObject({ result: 'got next' });
    expect(gateway.requests.findLast(({ isWork }) => isWork).raw).toContain('remember the walrus');

    await bridge.post('/sessions/default/clear');
    await bridge.send('default', 'afresh');
    expect(gateway.requests.findLast(({ isWork }) => isWork).raw).not.toContain('walrus');
  });

  test("requests beyond the tier's permissions go to the owner, and a denial has a reason, whatever the project's settings allow", async () => {
    const box = sandbox();
    plant(box.project, agent.grants);
    const planted = readdirSync(box.project);
    const reads = agent.read ? ['/etc/passwd'] : [];
    const calls = [
      run('touch allowed'),
      runBeyond('mkdir denied'),
      runBeyond('touch allowed && mkdir denied'),
      runBeyond('> denied'),
      write(join(box.project, 'denied'), 'x'),
      ...reads.map((path) => agent.read(path)),
    ];
    const results = [];
    const work = function* ({ reply }) {
      for (const call of calls) results.push(yield call);
      if (agent.runBeyond) yield run('touch allowed && mkdir denied');
      yield reply('tried');
    };
    const { bridge } = await start(work, {
      box,
      tier: { permissions: 'read_only', allow_commands: [['touch', 'allowed']] },
    });
    expect(await bridge.denyAll(await bridge.send('default', 'try'))).toMatchObject({
      result: 'tried',
      asked: [
        'Run: mkdir denied',
        'Run: touch allowed && mkdir denied',
        'Run: > denied',
        ...reads.map((path) => expect.stringContaining(path)),
      ],
    });
    const isDenial = ({ failed, text }) => (failed || !agent.marksFailures) && text.includes('Denied by bridged');
    expect(results.map(isDenial)).toEqual(calls.map((_, index) => index > 0));
    expect(readdirSync(box.project).sort()).toEqual([...planted, 'allowed']);
  });

  test('pipes, chains and a cd in its folder run unasked, and denials hold for what the agent would not ask about', async () => {
    const box = sandbox();
    plant(box.project, { 'sub/a': 'one\ntwo\n', '.env': 'never-to-be-read' });
    plant(box.home, { b: 'outside' });
    // The hooks that enforce this must also run where the state's path has a link in it.
    mkdirSync(`${box.state}-real`);
    symlinkSync(`${box.state}-real`, box.state);
    symlinkSync('.env', join(box.project, 'alias'));
    symlinkSync(join(box.home, 'b'), join(box.project, 'sub/out'));
    const denied = [
      [run('cat .env'), 'deny_read'],
      [run('head alias'), 'deny_read'],
      [(agent.read ?? agent.viewImage)(join(box.project, 'alias')), 'deny_read'],
      [write('.env.local', 'x', box.project), 'deny_read'],
      [run('uname -a'), 'deny_commands'],
      [run('touch forbidden'), 'deny_commands'],
    ];
    const results = [];
    const work = function* ({ reply }) {
      for (const [call] of denied) results.push((yield call).text);
      yield runBeyond('cd sub && touch made && cat out');
      yield reply((yield runBeyond('cd sub && touch made 2>&1 | tail -n 1; touch again >/dev/null && sort -r a')).text);
    };
    const tier = {
      allow_commands: [['touch']],
      deny_commands: [['uname'], ['touch', 'forbidden']],
      deny_read: ['.env*'],
    };
    const { bridge, gateway } = await start(work, { box, tier });
    expect(await bridge.denyAll(await bridge.send('default', 'go'))).toMatchObject({
      result: expect.stringContaining('two\none'),
      asked: ['Run: cd sub && touch made && cat out'],
    });
    expect(results).toEqual(denied.map(([, key]) => expect.stringContaining(`Denied by bridged: ${key}`)));
    expect(readdirSync(box.project).sort()).toEqual(['.env', 'alias', 'sub']);
    expect(readdirSync(join(box.project, 'sub')).sort()).toEqual(['a', 'again', 'made', 'out']);
    expect(gateway.requests.filter(({ raw }) => raw.includes('never-to-be-read'))).toEqual([]);
  });

  test('under auto it asks nothing, a denial still wins, and nothing runs after its reply', async () => {
    const results = [];
    const { box, bridge } = await start(
      function* ({ reply }) {
        yield run('mkdir gone && echo "$(uname)" > made; rm -rf gone');
        yield write('outside', 'x', box.home);
        yield write('.codex/note', 'x', box.project);
        yield write('bridged.yml', 'x', box.project);
        results.push((yield run('sh -c "git -C . push"')).text);
        yield reply('done');
        results.push((yield run('touch late')).text);
      },
      { tier: { permissions: 'auto', sandbox: false, deny_commands: [['git', 'push']] } },
    );
    expect(await bridge.send('default', 'go')).toMatchObject({ result: 'done' });
    await expect
      .poll(() => results)
      .toEqual([expect.stringContaining('deny_commands'), expect.stringContaining('no open task')]);
    expect(readdirSync(box.project).sort()).toEqual(['.codex', 'bridged.yml', 'made']);
    expect(existsSync(join(box.home, 'outside'))).toBe(true);
  });

  test('an edit that leaves its folder, or would run code later, is not made unasked', async () => {
    const box = sandbox();
    symlinkSync(box.home, join(box.project, 'link'));
    const { bridge } = await start(
      function* ({ reply }) {
        yield write('outside', 'x', box.home);
        for (const path of [
          'link/linked',
          '.git/config',
          'bridged.yaml',
          '.codex/config.toml',
          'opencode.json',
          'fine',
        ])
          yield write(path, 'x', box.project);
        yield reply('tried');
      },
      { box },
    );
    const { result, asked } = await bridge.denyAll(await bridge.send('default', 'try'));
    expect([result, asked[0]]).toEqual(['tried', expect.stringContaining(join(box.home, 'outside'))]);
    expect(readdirSync(box.project).sort()).toEqual(['fine', 'link']);
    expect(readdirSync(box.home).filter((name) => /outside|linked/.test(name))).toEqual([]);
  });

  test('a question and a permission reach the lead, and the answers resume the worker', async () => {
    const { box, bridge } = await start(function* ({ reply, ask }) {
      const { answer } = JSON.parse((yield ask('Which name?')).text);
      yield runBeyond(`mkdir ${answer}`);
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
      if (task.text === 'make') yield runBeyond('mkdir made');
      yield* echo(task);
    });
    await bridge.cancel((await bridge.send('default', 'make')).task_id);
    expect(await bridge.send('default', 'next')).toMatchObject({ result: 'got next' });
    expect(existsSync(join(box.project, 'made'))).toBe(false);
  });

  test('it edits nothing after its reply', async () => {
    let refusal;
    const { box, bridge } = await start(function* ({ reply }) {
      yield reply('done');
      refusal = (yield write(join(box.project, 'late.txt'), 'too late')).text;
    });
    await bridge.send('default', 'go');
    await bridge.reachesState('default', 'idle');
    expect(existsSync(join(box.project, 'late.txt'))).toBe(false);
    expect(refusal).toContain('you have no open task');
  });

  test('it is held to max_turns, and its last message is kept', async () => {
    let calls = 0;
    const look = function* () {
      for (;;) yield { text: `Look ${++calls}.`, ...run('ls') };
    };
    const { bridge } = await start(look, { tier: MAY_LOOK });
    const { error } = await bridge.delegate('coder', 'go', { max_turns: 3 });
    expect([error.code, calls]).toEqual(['max_turns_exceeded', 3]);
    expect(error.last_message).toMatch(/^Look [23]\./);
  });

  gatewaySuite(agent, start);
  sandboxSuite(agent, start);
  steeringSuite(agent, start);
  followUpSuite(agent, start);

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

    for (const columns of ground.resize ? [40, 25] : []) {
      await ground.resize(pane_id, columns);
      expect(await bridge.send('default', `${columns} wide`)).toMatchObject({ result: `got ${columns} wide` });
      await bridge.reachesState('default', 'idle');
    }
  });

  test('promise 3: nothing is typed into a dialog', async () => {
    const { bridge, ground } = await start(echo);
    const { session, pane_id } = await bridge.spawn('coder');
    await bridge.send(session, 'first');
    await bridge.reachesState(session, 'idle');
    await ground.type(pane_id, '/model');
    await expect.poll(() => ground.screen(pane_id)).toMatch(agent.dialog.prompt);
    await ground.type(pane_id, '\r');
    await expect.poll(() => ground.screen(pane_id)).toContain(agent.dialog.title);
    const id = await bridge.queue(session, 'second');
    await bridge.reachesState(session, 'blocked');
    await ground.type(pane_id, '\x1b');
    expect(await bridge.end(id)).toMatchObject({ result: 'got second' });
  });

  test('it pauses while the daemon is down, and goes on by itself when that is back', async () => {
    const { box, bridge, gateway, isHanging } = await start(echo);
    const id = await bridge.queue('default', 'hang');
    await isHanging();
    const { pid } = await bridge.session('default');
    await bridge.restart({
      meanwhile: () =>
        standInForProxy(
          box,
          (socket) => socket.destroy(),
          (server) => once(server, 'connection'),
        ),
    });
    expect(await bridge.end(id)).toMatchObject({ result: 'got hang' });
    expect([isRunning(pid), gateway.requests.some(({ raw }) => raw.includes('still open, and only'))]).toEqual([
      true,
      false,
    ]);
  });

  test('half an answer that a restart cuts off neither fails its task nor ends it', async () => {
    const half = function* () {
      yield { text: 'Half of it.\n\n', stalls: true };
      yield { text: 'The whole of it.' };
    };
    const { bridge, gateway } = await start(half, { tier: { reply: 'final_message' } });
    const id = await bridge.queue('default', 'go');
    await expect.poll(() => gateway.requests.some(({ isWork }) => isWork)).toBe(true);
    await bridge.restart();
    expect(await bridge.end(id)).toMatchObject({ result: 'The whole of it.', usage: { estimated: true } });
  });

  // A worker that the last release started still reaches its model then, and so does one whose answer came just in time.
  test('promise 2: a worker whose reply found the daemon down is adopted, nudged, and replies again', async () => {
    let gaveUp;
    const denials = [];
    const { box, bridge, gateway, tasks } = await start(function* ({ reply }) {
      yield never();
      denials.push(yield runBeyond('touch asked'));
      yield reply('the result');
      gaveUp = true;
      // The first is lost if the daemon comes back just then.
      while (!(yield { text: 'I could not reply.' }).said?.includes('still open'));
      yield reply('the result, again');
    });
    const id = await bridge.queue('default', 'work');
    await expect.poll(() => tasks).toHaveLength(1);
    const { pid } = await bridge.session('default');
    const toModel = (socket) =>
      socket.pipe(connect(new URL(gateway.url).port, '127.0.0.1').on('error', () => {})).pipe(socket);
    await bridge.restart({ meanwhile: () => standInForProxy(box, toModel, () => vi.waitUntil(() => gaveUp, 50_000)) });
    expect(await bridge.end(id)).toMatchObject({ result: 'the result, again' });
    expect(denials.map(({ failed, text }) => [failed, text])).toEqual([
      [agent.marksFailures, expect.stringContaining('could not be reached')],
    ]);
    expect(isRunning(pid)).toBe(true);
  });
}
