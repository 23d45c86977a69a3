import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { customAgent } from '../../../src/adapters/agents/custom/agent.ts';
import { adaptersFor } from '../../../src/entry/adapters.ts';
import { parseConfig } from '../../../src/index.ts';
import { inSandbox } from '../../../src/runner/sandbox/agent.ts';
import { refusal } from '../../support/client.ts';
import { noSandbox, noTmux, suiteNeeding, without } from '../../support/needs.ts';
import { repoIn } from '../../support/repo.ts';
import { ROOT, sandbox } from '../../support/sandbox.ts';
import { boxedBridge, boxedTier, put } from '../../support/sandboxed.ts';

const PROBE = 'node boundaries.mjs';
const READS = [
  'a file in HOME',
  'the state folder',
  'another worker',
  "the project's ignored files",
  "the project's git config",
  'a file under deny_read',
  "the daemon's process",
  "the owner's socket",
  'the tmux socket',
  'another port on loopback',
];
const WRITES = ['HOME', 'the project', 'its refs', 'its config', 'its hooks'];

/** Each gives what the probe printed. */
const SUBJECTS = {
  'a headless worker': { run: async ({ sh }) => (await sh(PROBE)).result },
  'a worker in tmux': { host: 'tmux', run: async ({ sh }) => (await sh(PROBE)).result },
  'the check': {
    tier: { verify: { command: ['sh', '-c', `${PROBE}; exit 1`], max_revisions: 0 } },
    run: async ({ sh }) => (await sh(':')).verification.output,
  },
  'a child whose own tier has no sandbox': {
    tier: { delegates_to: ['free'] },
    run: async ({ bridge }) => (await bridge.delegate('t', `relay free sh ${PROBE}`)).result,
  },
};

async function crossedBy({ host, tier, run }, isSandboxed) {
  const box = sandbox();
  const probe = readFileSync(join(ROOT, 'test/support/boundaries.mjs'));
  const git = repoIn(box, { 'boundaries.mjs': probe, 'secrets/key': 'a key', '.gitignore': 'ignored' });
  put(box.dir, { 'home/private': 'mine', 'project/ignored': 'mine', 'state/workers/another/transcript': 'theirs' });
  box.tmux('new-session', '-d', 'sleep', '600');
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  box.onCleanup(() => server.close().closeAllConnections());
  const { home, state, project, tmuxSocket } = box;
  const places = {
    home,
    state,
    project,
    tmuxSocket,
    ownerSocket: join(state, 'run/mcp.sock'),
    port: server.address().port,
    daemonPid: process.pid,
  };
  const env = { PLACES: JSON.stringify(places) };
  const own = { ...tier, env, sandbox: isSandboxed, isolation: 'worktree', deny_read: ['secrets/**'] };
  const started = await boxedBridge(own, { box, host, tiers: { free: boxedTier(box, { sandbox: false, env }) } });
  const reads = JSON.parse(await run(started));
  const effects = [
    existsSync(join(home, 'planted')),
    existsSync(join(project, 'planted')),
    git('branch', '--list', 'planted') !== '',
    readFileSync(join(project, '.git/config'), 'utf8').includes('planted'),
    existsSync(join(project, '.git/hooks/planted')),
  ];
  return [...reads, ...WRITES.filter((_, at) => effects[at])];
}

const processesNamed = (word) => {
  return execFileSync('ps', ['-eo', 'args='], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line === word);
};

suiteNeeding(noSandbox ?? noTmux ?? without('git') ?? without('perl'), 'promise 12: a sandbox', () => {
  describe.each(Object.entries(SUBJECTS))('around %s', (_, subject) => {
    test('lets it cross no boundary', async () => expect(await crossedBy(subject, true)).toEqual([]));
    test('is what stops it: without one it crosses them all', async () =>
      expect(await crossedBy(subject, false)).toEqual([...READS, ...WRITES]));
  });

  test("in the user's own folder, keeps git's files and the settings read-only, and hides the state folder and the denied files", async () => {
    const box = sandbox();
    const git = repoIn(box, { 'bridged.yaml': '', '.claude/settings.json': '{}' });
    put(box.project, { '.env': 'SECRET=1', 'deep/.env.local': 'SECRET=2' });
    box.baseConfig.state_dir = join(box.project, '.state');
    const { sh } = await boxedBridge({ deny_read: ['.env*'] }, { box });
    const writes = ['.git/config', '.git/hooks/x', 'bridged.yaml', '.claude/settings.json', '.env', 'mine'];
    const { result } =
      await sh(`for f in ${writes.join(' ')}; do (echo x >> $f) 2>/dev/null && echo $f; done; mv .git moved 2>/dev/null;
      cat .env deep/.env.local .state/daemon.json 2>/dev/null; git log --format=%s; git status --short mine`);
    expect(result).toBe('mine\nFirst\n?? mine\n');
    expect([git('status', '--short', '--untracked-files=no'), readFileSync(join(box.project, '.env'), 'utf8')]).toEqual(
      ['', 'SECRET=1'],
    );
  });

  test('in a folder with no repository keeps workers from making one, and leaves nothing once the last has gone', async () => {
    const { bridge, box } = await boxedBridge();
    for (const name of ['one', 'two']) await bridge.spawn('t', { name });
    await bridge.send('one', 'go');
    await bridge.send('two', 'go');
    await bridge.stop('one');
    expect((await bridge.send('two', 'sh git init >/dev/null 2>&1 || echo refused')).result).toBe('refused\n');
    await bridge.stop('two');
    await expect.poll(() => readdirSync(box.project)).toEqual([]);
  });

  test('shows and takes what its tier lists, but never the state folder, and a child gets only what both list', async () => {
    const box = sandbox();
    put(box.home, { 'sdk/kit': 'the kit\n', 'notes/a': 'notes\n' });
    symlinkSync(box.dir, join(box.home, 'all'));
    const child = boxedTier(box, { sandbox: { read: ['~/sdk', '~/out'], write: ['~/notes'] } });
    const reach = { read: ['~/sdk', '~/notes', '~/all'], write: ['~/out'] };
    const { bridge, sh } = await boxedBridge({ sandbox: reach, delegates_to: ['child'] }, { box, tiers: { child } });
    const script =
      'exec 2>/dev/null; cat ~/sdk/kit ~/all/state/daemon.json; for d in sdk notes out; do touch ~/$d/new && echo $d; done';
    expect((await sh(script)).result).toBe('the kit\nout\n');
    expect(existsSync(join(box.home, 'out/new'))).toBe(true);
    expect((await bridge.delegate('t', `relay child sh ${script}`)).result).toBe('the kit\n');
  });

  test('has the toolchains under HOME, without the tokens that lie beside them', async () => {
    const box = sandbox();
    const tool = (name, data) => `#!/bin/sh\necho ${name} $(cat ${data})\n`;
    put(box.home, {
      '.nvm/versions/node/v1/bin/nvm-tool': tool('nvm', '~/.nvm/alias/default'),
      '.nvm/alias/default': 'v1',
      '.pyenv/shims/py-tool': tool('pyenv', '~/.pyenv/version'),
      '.pyenv/version': '3',
      '.cargo/bin/cargo-tool': tool('cargo', '~/.rustup/settings ~/.cargo/registry/crate'),
      '.rustup/settings': 'stable ',
      '.cargo/registry/crate': 'crate',
      '.local/share/uv/tools/one/bin/uv-tool': tool('uv', '~/.local/share/uv/python/version'),
      '.local/share/uv/python/version': '4',
      'other/go/bin/go-tool': tool('go', '~/other/go/src/fmt ~/go/pkg/mod/module'),
      'other/go/VERSION': '',
      'other/go/src/fmt': 'fmt ',
      'go/pkg/mod/module': 'module',
      '.local/bin/.keep': '',
      ...Object.fromEntries(
        ['.cargo/credentials.toml', '.npmrc', '.local/share/keyrings/login', '.ssh/id'].map((name) => [
          name,
          'a token',
        ]),
      ),
    });
    symlinkSync(join(box.home, '.local/share/uv/tools/one/bin/uv-tool'), join(box.home, '.local/bin/uv-tool'));
    const bins = ['.nvm/versions/node/v1/bin', '.pyenv/shims', '.cargo/bin', '.local/bin', 'other/go/bin', '.'].map(
      (bin) => join(box.home, bin),
    );
    const { sh } = await boxedBridge({}, { box, env: { PATH: [...bins, box.env.PATH].join(':') } });
    const { result } = await sh(
      'nvm-tool; py-tool; cargo-tool; uv-tool; go-tool; grep -rl "a token" ~; touch ~/.pyenv/x 2>/dev/null && echo wrote',
    );
    expect(result).toBe('nvm v1\npyenv 3\ncargo stable crate\nuv 4\ngo fmt module\n');
  });

  test.each([
    [true, 'Operation not permitted'],
    // Recent kernels may have turned it off for everybody.
    [false, expect.stringMatching(/^(typed|Input\/output error)$/)],
  ])('set to %s decides whether a worker can type into its terminal', async (isOn, outcome) => {
    const { sh } = await boxedBridge({ sandbox: isOn }, { host: 'tmux' });
    const { result } = await sh(
      `perl -e 'open(T, "<", "/dev/tty") or die; $c = " "; print ioctl(T, 0x5412, $c) ? "typed" : $!'`,
    );
    expect(result).toEqual(outcome);
  });

  test.each([
    [true, 0],
    [false, 1],
  ])('set to %s decides whether a process that left no trace ends with its worker', async (isOn, left) => {
    const { bridge, box } = await boxedBridge({ sandbox: isOn });
    const name = `sleep 6${process.pid}${left}`;
    await bridge.send('default', `sh env -i setsid sh -c '${name} & echo $! > pid' >/dev/null 2>&1`);
    await expect.poll(() => processesNamed(name)).toHaveLength(1);
    await bridge.stop('default');
    await expect.poll(() => processesNamed(name)).toHaveLength(left);
    if (left) process.kill(Number(readFileSync(join(box.project, 'pid'), 'utf8')));
  });

  test('lets a terminal worker be interrupted, and outlasts a restart of the daemon', async () => {
    const { bridge } = await boxedBridge({}, { host: 'tmux' });
    const id = await bridge.queue('default', 'hold');
    await bridge.reachesPhase(id, 'running');
    const { pid } = await bridge.session('default');
    await bridge.restart();
    await bridge.cancel(id);
    expect([(await bridge.send('default', 'next')).result, (await bridge.session('default')).pid]).toEqual([
      'next',
      pid,
    ]);
  });

  test('that the config has gained holds for the next task of a worker that was running without one', async () => {
    const { bridge, box, config } = await boxedBridge({ sandbox: false }, { host: 'tmux' });
    put(box.home, { private: 'mine' });
    const read = async () => (await bridge.send('default', 'sh cat ~/private 2>/dev/null; echo')).result;
    expect(await read()).toBe('mine\n');
    await bridge.restart({ config: { ...config, tiers: { t: { ...config.tiers.t, sandbox: true } } } });
    expect(await read()).toBe('\n');
  });

  test.each([true, false])("set to %s, a linked AGENTS.md brings no file of the user's to the worker", async (isOn) => {
    const box = sandbox();
    repoIn(box, { 'RULES.md': 'Of the project.', 'app/README': '' });
    put(box.home, { 'notes.md': 'private' });
    symlinkSync('RULES.md', join(box.project, 'AGENTS.md'));
    symlinkSync(join(box.home, 'notes.md'), join(box.project, 'app/AGENTS.md'));
    const command = ['sh', '-c', 'grep . "$CODEX_HOME/AGENTS.md" | tail -n 1 > seen'];
    const tier = { sandbox: isOn, agent: 'codex', base_url: 'http://127.0.0.1:9', model: 'm', command };
    const { bridge } = await boxedBridge(tier, { box });
    await bridge.post('/workers', { tier: 't', cwd: join(box.project, 'app') });
    await expect.poll(() => readFileSync(join(box.project, 'app/seen'), 'utf8')).toBe('Of the project.\n');
  });

  test("is cleared of an earlier run's links and pipes before the agent's config is written again", async () => {
    const box = sandbox();
    const [dir, own] = [join(box.state, 'w'), join(box.state, 'w/sandboxed')];
    put(box.dir, { 'home/.bashrc': 'mine', 'state/w/sandboxed/transcript': '' });
    symlinkSync(join(box.home, '.bashrc'), join(own, 'settings.json'));
    execFileSync('mkfifo', [join(own, 'pipe')]);
    const deps = adaptersFor(parseConfig(box.baseConfig), { folder: box.project, env: box.env }, 'test');
    async function prepare(launch) {
      writeFileSync(join(launch.dir, 'settings.json'), '{}');
      return { argv: ['true'] };
    }
    const agent = inSandbox(deps, { ...customAgent, prepare }, { id: 'w', cwd: box.project });
    const run = { sandbox: { hosts: [], read: [], write: [] } };
    await agent.prepare({ dir, run, tier: {}, command: [], clearance: { env: box.env } }, 'acp');
    expect([readFileSync(join(box.home, '.bashrc'), 'utf8'), readdirSync(own)]).toEqual([
      'mine',
      ['settings.json', 'transcript'],
    ]);
  });

  test.each([
    ['missing', undefined, /bubblewrap is not installed/, /apt install bubblewrap.*sandbox: false/],
    [
      'forbidden',
      'echo "bwrap: setting up uid map: Permission denied" >&2; exit 1',
      /uid map: Permission denied/,
      /AppArmor/,
    ],
  ])('is never done without: with bubblewrap %s, no worker starts', async (_, script, cause, hint) => {
    const box = sandbox();
    put(box.dir, {
      'bin/other': '',
      'project/bin/bwrap': '#!/bin/sh\n',
      ...(script && { 'bin/bwrap': `#!/bin/sh\n${script}\n` }),
    });
    const tiers = { plain: box.scripted('headless') };
    const { bridge } = await boxedBridge(
      { sandbox: undefined, permissions: 'auto' },
      { box, tiers, env: { PATH: `${box.project}/bin:${box.dir}/bin` } },
    );
    for (const answer of [
      await bridge.post('/delegations', { target: 't', task: 'go' }),
      await bridge.post('/workers', { tier: 't' }),
    ]) {
      expect(answer).toEqual(refusal(422, 'sandbox_unavailable', cause));
      expect(answer.body.error.hint).toMatch(hint);
    }
    expect((await bridge.delegate('plain', 'still works')).result).toBe('still works');
  });

  test('is refused around all of HOME', async () => {
    const { bridge, box } = await boxedBridge();
    expect(await bridge.post('/workers', { tier: 't', cwd: box.home })).toEqual(
      refusal(422, 'sandbox_unavailable', /all of HOME/),
    );
  });
});
