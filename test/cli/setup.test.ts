import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { loadConfigFile } from '../../src/adapters/config/file.ts';
import { wasEverTrusted } from '../../src/adapters/config/trust.ts';
import { shellQuote } from '../../src/adapters/shell.ts';
import { withScheme } from '../../src/cli/first-config.ts';
import { MODERN } from '../support/client.ts';
import { endpointIn } from '../support/endpoint.ts';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { BRIDGED, commandLine, writeConfig } from '../support/process.ts';
import { projectWith } from '../support/provider.ts';
import { repoIn } from '../support/repo.ts';
import { sandbox } from '../support/sandbox.ts';
import { stdioLead } from '../support/stdio-lead.ts';

const lead = (box, env, options) => stdioLead(box, { env, options });

test('init writes a config from what the server has, and never replaces one unasked', async () => {
  const { box, bridged, file } = projectWith('codex');
  const odd = 'a: "b" #c\nd';
  const { url } = await endpointIn(box, { models: ['nomic-embed', odd, '3.10'] });
  expect((await bridged(['init'])).stderr).toContain('--base-url');
  expect((await bridged(['init', '--base-url', 'http://127.0.0.1:9'])).stderr).toMatch(
    /could not be reached.*is running/,
  );
  expect(existsSync(file)).toBe(false);

  const made = await bridged.json(['init', '--base-url', url]);
  expect(made).toMatchObject({
    agents: ['codex'],
    hosts: [],
    written: true,
    leads: { codex: expect.stringContaining('[mcp_servers.bridged]') },
  });
  expect(loadConfigFile(file).config.tiers.coder).toMatchObject({ agent: 'builtin', base_url: url, model: odd });
  const again = ['init', '--base-url', url, '--model', '3.10'];
  expect(await bridged(again)).toMatchObject({ code: 1, stderr: expect.stringContaining('--force') });
  expect(loadConfigFile(file).config.tiers.coder.model).toBe(odd);
  await bridged([...again, '--force']);
  expect(loadConfigFile(file).config.tiers.coder.model).toBe('3.10');
});

test.each([
  ['localhost:11434', 'http://localhost:11434'],
  ['127.0.0.1/v1', 'http://127.0.0.1/v1'],
  ['gpu.example:8080', 'http://gpu.example:8080'],
  ['gateway.example/api', 'https://gateway.example/api'],
  ['gateway.example:443', 'https://gateway.example:443'],
  ['http://gateway.example', 'http://gateway.example'],
])('init takes the address %s as %s', (given, url) => expect(withScheme(given)).toBe(url));

test('a config that was copied from a web page is read, and a sound one keeps its no-break spaces', () => {
  const { file } = projectWith();
  const [pasted, sound] = ['tiers:\n~~t:\n~~~~model:~small~#~mine\n', 'tiers: {t: {model: a~b}}'].map((text) => {
    writeFileSync(file, text.replaceAll('~', '\u00a0'));
    return loadConfigFile(file).config.tiers.t.model;
  });
  expect([pasted, sound]).toEqual(['small', 'a\u00a0b']);
});

test('a command that begins work starts the daemon, only on a config that was approved', async () => {
  const { box, bridged } = projectWith();
  const refusal = (words) => ({ code: 6, stderr: expect.stringContaining(words) });
  expect(await bridged(['send', 'x'])).toMatchObject(refusal('has no config. Run `bridged init`'));
  writeConfig(box, { tiers: { t: box.scripted('headless') } });
  expect(await bridged(['delegate', 't', 'x'])).toMatchObject(refusal('is new or has changed'));
  await bridged(['init']);
  for (const [args, stdout] of [
    [['delegate', 't', 'hello'], /^hello\n$/],
    [['spawn', 't', '--name', 'one'], /^one\n$/],
    [['ui'], /\/ui#\w+\n$/],
  ]) {
    expect(await bridged(args)).toEqual({
      code: 0,
      stdout: expect.stringMatching(stdout),
      stderr: expect.stringMatching(/^Started the daemon/),
    });
    expect((await bridged.json(['down'])).was_running).toBe(true);
  }
});

test.each(['untracked', 'committed'])(
  "init --install in a linked worktree uses the main checkout's %s config, and approves nothing",
  async (state) => {
    const box = sandbox();
    const other = join(box.dir, 'other');
    const t = {
      base_url: 'http://127.0.0.1:9',
      verify: { command: ['npm', 'test'] },
      allow_commands: [['npm', 'test']],
    };
    if (state === 'committed') writeConfig(box, { tiers: { t } });
    repoIn(box)('worktree', 'add', '-q', other);
    writeConfig(box, { tiers: { t } });
    const { stdout, stderr } = await commandLine(box)(['init', '--install', 'opencode'], { cwd: other });
    expect(stderr).toContain(`run \`bridged init\` in ${box.project}.`);
    expect(stdout).toContain(`Using ${box.project}/bridged.yaml\n`);
    expect(stdout).toContain('runs `npm test`\n');
    const folders = [other, box.project];
    expect(folders.map((folder) => existsSync(join(folder, 'opencode.json')))).toEqual([true, false]);
    expect(folders.map((folder) => wasEverTrusted({ folder, env: box.env }))).toEqual([false, false]);
  },
);

test("init --install adds to a lead's config, and keeps what is there", async () => {
  const { box, bridged } = projectWith();
  writeConfig(box, {
    storage: { password_env: 'STORE' },
    tiers: { t: { base_url: 'http://127.0.0.1:9', token_env: 'GATEWAY' } },
  });
  const [codex, opencode] = [join(box.home, '.codex/config.toml'), join(box.project, 'opencode.jsonc')];
  mkdirSync(join(box.home, '.codex'));
  writeFileSync(codex, '# mine\nmodel = "m"');
  writeFileSync(opencode, '{\n  // mine\n  "mcp": {"other": {}}\n}\n');
  for (const [name, path] of Object.entries({ codex, opencode })) {
    await bridged(['init', '--install', name]);
    const text = readFileSync(path, 'utf8');
    expect(text).toMatch(/ mine\n.*bridged/s);
    expect([(await bridged(['init', '--install', name])).stdout, readFileSync(path, 'utf8')]).toEqual([
      expect.stringContaining('left as it is'),
      text,
    ]);
  }
  expect(parse(readFileSync(codex, 'utf8'))).toMatchObject({
    model: 'm',
    mcp_optional_startup_grace_ms: 0,
    mcp_servers: { bridged: { env_vars: ['GATEWAY', 'STORE', 'TMUX_TMPDIR'] } },
  });
  writeFileSync(codex, 'mcp_optional_startup_grace_ms = 5');
  await bridged(['init', '--install', 'codex']);
  expect(parse(readFileSync(codex, 'utf8'))).toMatchObject({
    mcp_optional_startup_grace_ms: 5,
    mcp_servers: { bridged: {} },
  });
});

test('doctor proves each tier with one model call, and every failure names its remedy', async () => {
  const { box, bridged, file } = projectWith('claude-agent-acp');
  expect(await bridged(['doctor'])).toMatchObject({ code: 1, stdout: expect.stringContaining('Run `bridged init`') });
  writeFileSync(file, 'teirs: {}');
  expect((await bridged(['doctor'])).stdout).toContain('Did you mean tiers?');

  const { url, posts } = await endpointIn(box, { token: 'the-right-token' });
  const env = { RIGHT: 'the-right-token', WRONG: 'the-wrong-token' };
  const good = { agent: 'builtin', base_url: url, token_env: 'RIGHT', model: 'small' };
  writeConfig(box, { tiers: { good } });
  expect([(await bridged(['doctor'], { env })).code, posts]).toEqual([0, ['/v1/chat/completions']]);

  const broken = {
    token: [{ token_env: 'WRONG' }, 'model', /valid token in WRONG/],
    model: [{ model: 'large' }, 'model', /one that it has: small/],
    url: [{ base_url: 'http://127.0.0.1:9' }, 'model', /Start the server/],
    dialect: [{ agent: 'claude', host: 'headless' }, 'model', /set `api: chat`/],
    guard: [{ base_url: 'https://gateway.example' }, 'guard', /guard.allowlist/],
    host: [{ agent: 'claude', host: 'tmux', base_url: 'http://127.0.0.1:9' }, 'host', /host: headless/],
    repo: [{ isolation: 'worktree' }, 'worktree', /Install git/],
  };
  writeConfig(box, {
    tiers: Object.fromEntries(Object.entries(broken).map(([name, [tier]]) => [name, { ...good, ...tier }])),
  });
  const { ok, checks } = await bridged.json(['doctor'], { env });
  for (const [name, [, part, remedy]] of Object.entries(broken))
    expect(checks).toContainEqual(
      expect.objectContaining({ name: `${name}: ${part}`, status: 'fail', remedy: expect.stringMatching(remedy) }),
    );
  expect(checks).toContainEqual({ name: 'dialect: agent', status: 'ok', detail: expect.stringMatching(/ 1\.2\.3$/) });
  expect([ok, JSON.stringify(checks).includes('the-wrong-token')]).toEqual([false, false]);
});

test('mcp starts one daemon for two leads, only on a config that was approved, and another after it has gone', async () => {
  const { box, env, bridged, file } = projectWith();
  writeConfig(box, { tiers: { t: box.scripted('headless') } });
  await expect(lead(box, env)).rejects.toThrow(/run `bridged init`/);
  expect((await bridged(['ps'])).code).toBe(6);
  await bridged(['init']);
  const leads = await Promise.all([lead(box, env), lead(box, env, MODERN)]);
  const send = async (client, message) =>
    (await client.callTool({ name: 'bridge_send', arguments: { message } })).structuredContent.result;
  expect(await Promise.all(leads.map((client, at) => send(client, `from ${at}`)))).toEqual(['from 0', 'from 1']);
  expect((await leads[0].listTools()).tools.filter(({ name }) => !name.startsWith('bridge_'))).toEqual([]);

  await bridged(['down']);
  expect(await send(leads[0], 'again')).toBe('again');
  await bridged(['down']);
  writeFileSync(file, '# changed\n', { flag: 'a' });
  await expect(send(leads[1], 'x')).rejects.toThrow(/has changed/);
});

test("mcp answers a script that closes its input, and a cancel ends the daemon's wait", async () => {
  const { box, env, bridged } = projectWith();
  writeConfig(box, { tiers: { t: box.scripted('headless') } });
  await bridged(['serve', '--detach']);
  const listed = await bridged(['mcp'], { input: '{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n' });
  expect(JSON.parse(listed.stdout).result.tools[0].name).toBe('bridge_send');

  const cancel = new AbortController();
  const calling = (await lead(box, env)).callTool({ name: 'bridge_send', arguments: { message: 'hold' } }, cancel);
  await expect.poll(() => box.journal('task')).toEqual(['hold']);
  cancel.abort();
  await expect(calling).rejects.toThrow();
  await expect.poll(async () => (await bridged.json(['status'])).tasks[0].phase).toBe('running');
  process.kill(box.journal('started')[0], 'SIGUSR2');
  await expect.poll(async () => (await bridged.json(['status'])).tasks).toMatchObject([{ phase: 'done' }]);
});

suiteNeeding(noTmux, 'in a terminal', () => {
  test.each([
    ['by its number', ['one', 'two'], [['Which one?', '2']]],
    [
      'by a part of its name',
      [...Array.from({ length: 40 }, (_, at) => `other-${at}`), 'twelve', 'two'],
      [
        ['and 22 more', 'TW'],
        ['2. two', '2'],
      ],
    ],
  ])('init asks for the server, and for the model %s', async (_, models, answers) => {
    const { box, env, file } = projectWith();
    const { url } = await endpointIn(box, { models });
    box.tmux(
      'new-session',
      '-d',
      '-c',
      box.project,
      `PATH=${env.PATH} ${BRIDGED.map(shellQuote).join(' ')} init; exec cat`,
    );
    for (const [question, answer] of [['gateway?', url.slice('http://'.length)], ...answers]) {
      await expect.poll(() => box.tmux('capture-pane', '-p')).toContain(question);
      box.tmux('send-keys', answer, 'Enter');
    }
    await expect.poll(() => loadConfigFile(file).config.tiers.coder).toMatchObject({ base_url: url, model: 'two' });
  });
});
