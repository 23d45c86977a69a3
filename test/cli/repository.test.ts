// `init` and `doctor` in a git repository.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import which from 'which';
import { loadConfigFile } from '../../src/adapters/config/file.ts';
import { trust } from '../../src/adapters/config/trust.ts';
import { sh } from '../support/folder.ts';
import { noSandbox, suiteNeeding } from '../support/needs.ts';
import { commandLine, runBridged, writeConfig } from '../support/process.ts';
import { repoIn } from '../support/repo.ts';
import { isRunning, sandbox } from '../support/sandbox.ts';
import { put } from '../support/sandboxed.ts';

const INIT = ['init', '--base-url', 'http://127.0.0.1:9', '--model', 'm', '--agent', 'builtin', '--force'];
const FILES = { 'package.json': '{"scripts": {"test": "a"}, "dependencies": {"a": "*"}}', 'package-lock.json': '' };

/** PATH has only git, a shell and the programs that a test adds. */
function start() {
  const box = sandbox();
  const PATH = join(box.dir, 'bin');
  mkdirSync(PATH);
  for (const name of ['git', 'sh', 'sleep']) symlinkSync(which.sync(name), join(PATH, name));
  const file = join(box.project, 'bridged.yaml');
  function install(name, line) {
    rmSync(join(PATH, name), { force: true });
    writeFileSync(join(PATH, name), `#!/bin/sh\n${line}\n`, { mode: 0o755 });
  }
  return {
    box,
    PATH,
    install,
    bridged: commandLine(box, { env: { PATH } }),
    config: () => loadConfigFile(file).config,
    ageGit: () => install('git', `case "$*" in *" version") echo 2.30.1;; *) exec ${which.sync('git')} "$@";; esac`),
    approve: () => trust({ folder: box.project, env: box.env }, readFileSync(file)),
    writeTiers(tiers) {
      const all = Object.entries(tiers).map(([name, tier]) => [
        name,
        box.scripted('headless', { isolation: 'worktree', ...tier }),
      ]);
      writeConfig(box, { tiers: Object.fromEntries(all) });
    },
  };
}

const byName = ({ checks }) => Object.fromEntries(checks.map((check) => [check.name, check]));

test('init sets up as much as the folder and the machine allow, and says what it chose', async () => {
  const { box, bridged, config, install, ageGit } = start();
  expect((await bridged(INIT)).stderr).toMatch(/edits your files directly.*Found no test command/s);
  expect([config().mcp.answers, config().tiers.coder.isolation]).toEqual(['brief', 'none']);

  repoIn(box, FILES);
  expect((await bridged(INIT)).stderr).toContain('npm is not on PATH');
  expect(config().tiers.coder).toMatchObject({ isolation: 'worktree', base: 'working', apply: true });
  expect(config().tiers.coder.verify).toBeUndefined();

  install('npm', '');
  ageGit();
  expect((await bridged(INIT)).stderr).toMatch(
    /`apply` is left out.*2\.30\.1.*From package\.json and package-lock\.json: the set-up is `npm ci`, and the check is `npm test`/s,
  );
  expect(config().tiers.coder).toMatchObject({
    base: 'working',
    setup: ['npm', 'ci'],
    setup_inputs: ['package.json', 'package-lock.json', '.npmrc'],
    verify: { command: ['npm', 'test'] },
    allow_commands: [['npm', 'test']],
  });
  expect(config().tiers.coder.apply).toBeUndefined();
});

test("doctor judges a worktree by the tier's own base and apply", async () => {
  const { box, bridged, writeTiers, ageGit } = start();
  writeTiers({
    head: {},
    working: { base: 'working' },
    ref: { base: 'nope' },
    apply: { base: 'working', apply: true },
  });
  expect(byName(await bridged.json(['doctor']))['head: worktree'].remedy).toContain('git init');
  execFileSync('git', ['init', '-q'], { cwd: box.project, env: box.env });
  ageGit();
  expect(byName(await bridged.json(['doctor']))).toMatchObject({
    'head: worktree': { status: 'fail', remedy: 'Make a first commit, or use base: working.' },
    'working: worktree': { status: 'ok' },
    'ref: worktree': { status: 'fail', remedy: expect.stringContaining('a branch, tag or commit') },
    'apply: worktree': { status: 'fail', remedy: expect.stringContaining('Upgrade git') },
  });
});

test('doctor runs no command of a config that is not approved', async () => {
  const { box, bridged, writeTiers } = start();
  repoIn(box);
  const command = sh(`: >${box.dir}/ran`);
  writeTiers({ t: { setup: command }, claude: { agent: 'claude', base_url: 'http://127.0.0.1:9', command } });
  expect((await bridged(['doctor', '--check', '--config', 'bridged.yaml'])).stdout).toMatch(
    /^fail +check +No command/m,
  );
  expect(existsSync(join(box.dir, 'ran'))).toBe(false);
});

test('doctor --check tells a broken set-up or check from failing tests, and leaves nothing', async () => {
  const { box, bridged, writeTiers, approve } = start();
  const git = repoIn(box);
  const check = (line) => ({ verify: { command: sh(line) } });
  const failing = check('echo not ok 7 - rounds; exit 1');
  writeTiers({
    good: { base: 'working', setup: sh(': >made'), ...check('test -e made -a -e bridged.yaml') },
    setup: { setup: sh('echo no lockfile; exit 1'), ...failing },
    missing: check('no-such-program'),
    script: check('echo "npm error Missing script: test"; exit 1'),
    pnpm: check('echo "sh: 1: jest: not found"; echo " ELIFECYCLE  Test failed."; exit 1'),
    inPlace: { isolation: 'none', ...check(': >made') },
  });
  approve();
  const checks = byName(await bridged.json(['doctor', '--check']));
  expect(checks).toMatchObject({
    'good: setup': { status: 'ok' },
    'good: check': { status: 'ok' },
    'setup: setup': { status: 'fail', output: 'no lockfile' },
    'missing: check': { status: 'fail' },
    'script: check': { status: 'fail' },
    'pnpm: check': { status: 'fail' },
    'inPlace: check': { status: 'warn' },
  });
  expect(checks['setup: check']).toBeUndefined();

  writeTiers({ failing });
  approve();
  expect(await bridged(['doctor', '--check'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^warn +failing: check .*fails today\.\n +not ok 7 - rounds\n/m),
  });
  expect([git('status', '--porcelain'), git('for-each-ref', 'refs/bridged')]).toEqual(['?? bridged.yaml', '']);
  expect(readdirSync(join(box.state, 'worktrees'))).toEqual([]);
});

test('promise 7: Ctrl+C ends the check of doctor --check, and removes its worktree', async () => {
  const { box, PATH, writeTiers, approve } = start();
  const git = repoIn(box);
  const pidFile = join(box.dir, 'pid');
  writeTiers({ t: { verify: { command: sh(`sleep 600 & echo $! >${pidFile}; wait`) } } });
  approve();
  const run = runBridged(box, ['doctor', '--check'], { env: { PATH } });
  await expect.poll(() => readFileSync(pidFile, 'utf8')).toMatch(/\n/);
  expect(await run.kill('SIGINT')).toMatchObject({ code: 1, stderr: expect.stringContaining('was stopped') });
  expect(isRunning(Number(readFileSync(pidFile, 'utf8')))).toBe(false);
  expect([git('worktree', 'list').split('\n').length, git('for-each-ref', 'refs/bridged')]).toEqual([1, '']);
});

test('with no sandbox, init says how to get one, and allows the test, the lint and the build', async () => {
  const { box, bridged, config, install } = start();
  repoIn(box, { 'package.json': '{"scripts": {"test": "a", "lint": "b", "build": "c", "deploy": "d"}}' });
  install('npm', '');
  expect((await bridged(INIT)).stderr).toMatch(/asks before most commands.*not installed.*apt install bubblewrap/);
  const { permissions, sandbox, allow_commands } = config().tiers.coder;
  expect([permissions, sandbox, allow_commands.map((argv) => argv.join(' '))]).toEqual([
    'edits',
    undefined,
    ['npm test', 'npm run lint', 'npm run build'],
  ]);
});

test("doctor tells of a tier's limits that would not hold", async () => {
  const { box, bridged, writeTiers } = start();
  repoIn(box, { '.env.example': '' });
  writeTiers({
    wild: {
      allow_commands: [
        ['npm', '*'],
        ['prettier', '*.ts'],
      ],
      deny_read: ['.env*'],
    },
    boxed: { permissions: 'auto', allow_commands: [['ls']], deny_read: ['.env'] },
    free: { permissions: 'auto', sandbox: false },
  });
  const { checks } = await bridged.json(['doctor']);
  const says = (words) => expect.stringContaining(words);
  expect(checks.filter(({ name, status }) => name.includes(':') && status !== 'ok')).toMatchObject([
    { name: 'wild: allow_commands', status: 'fail', detail: says('`npm *`'), remedy: says('permissions: auto') },
    { name: 'wild: deny_read', status: 'warn', detail: says('.env.example') },
    { name: 'boxed: sandbox', status: 'fail', remedy: says('apt install bubblewrap') },
    { name: 'boxed: ignored', detail: says('allow_commands') },
    { name: 'free: sandbox', status: 'warn' },
  ]);
});

suiteNeeding(noSandbox, 'with bubblewrap', () => {
  function withBubblewrap() {
    const started = start();
    symlinkSync(which.sync('bwrap'), join(started.PATH, 'bwrap'));
    return started;
  }

  test.each([
    [{}, '.env*'],
    [{ '.env.example': '' }, '.env.local'],
  ])('and %j committed, init writes a tier that asks nothing and hides %s', async (files, glob) => {
    const { box, bridged, config, install } = withBubblewrap();
    repoIn(box, { ...FILES, ...files });
    put(box.dir, { 'home/.npmrc': 'a registry', 'project/.env': 'secret' });
    install('npm', 'if [ "$1" = ci ]; then test -s ~/.npmrc; else test ! -e ~/.npmrc -a ! -e .env; fi');
    expect((await bridged(INIT)).stdout).toContain('asks nothing, in a sandbox, runs `npm ci`, `npm test`');
    expect(config().tiers.coder).toMatchObject({
      permissions: 'auto',
      allow_commands: [],
      deny_read: expect.arrayContaining([glob, '*.pem']),
    });
    const checks = byName(await bridged.json(['doctor', '--check']));
    expect(['sandbox', 'setup', 'check', 'deny_read'].map((name) => checks[`coder: ${name}`]?.status)).toEqual([
      ...['ok', 'ok', 'ok'],
      undefined,
    ]);
  });

  test("init lets the sandbox read the project's virtual environment", async () => {
    const { box, bridged } = withBubblewrap();
    repoIn(box, { 'pytest.ini': '', '.gitignore': '.venv' });
    put(box.project, {
      '.venv/bin/pytest': '#!/bin/sh\ntest -e "$(/bin/dirname "$0")/../lib/pytest"',
      '.venv/lib/pytest': '',
    });
    await bridged(INIT);
    expect(byName(await bridged.json(['doctor', '--check']))['coder: check'].status).toBe('ok');
  });

  test('doctor runs a command in each sandbox, and leaves nothing', async () => {
    const { box, PATH, bridged, writeTiers, approve } = withBubblewrap();
    put(box.home, { 'kit/tool': '#!/bin/sh' });
    symlinkSync(join(box.home, 'kit/tool'), join(PATH, 'tool'));
    const tier = (more) => ({ isolation: 'none', sandbox: true, verify: { command: ['tool'] }, ...more });
    writeTiers({
      lacks: tier(),
      has: tier({ sandbox: { read: ['~/kit'] } }),
      loads: tier({ env: { LD_LIBRARY_PATH: '/usr/lib:build' } }),
    });
    approve();
    expect(byName(await bridged.json(['doctor']))).toMatchObject({
      'lacks: sandbox': { status: 'fail', detail: 'It has no tool.', remedy: expect.stringContaining('sandbox.read') },
      'has: sandbox': { status: 'ok' },
      'loads: sandbox': { status: 'fail', detail: expect.stringContaining('LD_LIBRARY_PATH has a relative path') },
    });
    expect([readdirSync(box.project), readdirSync(join(box.state, 'workers'))]).toEqual([['bridged.yaml'], []]);
  });
});
