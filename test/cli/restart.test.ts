import { appendFileSync, cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { usualStateDir } from '../../src/adapters/config/directories.ts';
import { noteRestarting, runningIn } from '../../src/adapters/config/running.ts';
import { trust } from '../../src/adapters/config/trust.ts';
import { chatModelIn, replying } from '../support/chat-model.ts';
import { restClient } from '../support/client.ts';
import { noSandbox, noTmux, suiteNeeding } from '../support/needs.ts';
import { commandLine, runBridged, serve, writeConfig } from '../support/process.ts';
import { isRunning, OWNER_TOKEN, ROOT, sandbox } from '../support/sandbox.ts';
import { freePort } from '../support/servers.ts';

/** Installs another build of this version, and returns its command. */
function install(box) {
  const folder = join(box.dir, 'package');
  cpSync(inject('dist'), join(folder, 'dist'), { recursive: true });
  appendFileSync(join(folder, 'dist/bridged.js'), '// another build\n');
  writeFileSync(join(folder, 'package.json'), '{"type":"module"}');
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  return { folder, command: [process.execPath, join(folder, 'dist/bridged.js')] };
}

const noteOf = (box) => runningIn({ folder: box.project, env: box.env });

suiteNeeding(noSandbox, 'a daemon whose package has gone', () => {
  test('still runs the builtin agent, in a sandbox too, and prices its calls', async () => {
    const box = sandbox();
    const model = await chatModelIn(box, function* () {
      yield replying('ok');
    });
    const tier = { agent: 'builtin', base_url: model.url, model: 'gpt-4o' };
    writeConfig(box, { tiers: { plain: tier, boxed: { ...tier, permissions: 'auto' } } });
    const { folder, command } = install(box);
    const daemon = await serve(box, { command });
    rmSync(folder, { recursive: true });
    const done = { result: 'ok', usage: { cost_usd: expect.any(Number) } };
    expect(await Promise.all(['plain', 'boxed'].map((name) => daemon.delegate(name, 'm')))).toMatchObject([done, done]);
  });
});

suiteNeeding(noTmux, 'restart', () => {
  test('waits for headless workers, keeps terminal workers and queued tasks, and keeps the flags', async () => {
    const box = sandbox();
    const env = { RETRIES: '1' };
    writeConfig(box, { tiers: { pane: box.scripted('tmux', { env }), child: box.scripted('headless') } });
    const quick = ['--base-url', 'http://127.0.0.1:9', '--model', 'm'];
    const old = await serve(box, {
      command: install(box).command,
      args: [...quick, '--port', String(await freePort())],
    });
    const bridged = commandLine(box);
    expect((await bridged(['ps'])).stderr).toBe(
      'The daemon is another build than this command. `bridged restart` replaces it, and keeps its tasks.\n',
    );
    const [pane, child] = [await old.spawn('pane'), await old.spawn('child')];
    const ids = [
      await old.queue(pane.session, 'hold'),
      await old.queue(pane.session, 'queued'),
      await old.queue(child.session, 'hold'),
    ];
    await expect.poll(() => box.journal('task')).toHaveLength(2);
    const [inPane, headless] = box.journal('started');

    const restart = runBridged(box, ['restart']);
    await expect
      .poll(() => restart.output.stderr)
      .toContain(`Waiting for 1 headless worker to finish: ${child.session}.`);
    process.kill(headless, 'SIGUSR2');
    expect(await restart.ended).toMatchObject({ code: 0, stdout: `Restarted the daemon at ${old.url}.\n` });
    expect([(await old.ended).code, isRunning(inPane)]).toEqual([0, true]);

    process.kill(inPane, 'SIGUSR2');
    const api = restClient(() => noteOf(box).url, OWNER_TOKEN);
    expect((await Promise.all(ids.map(api.end))).map(({ result }) => result)).toEqual(['held', 'queued', 'held']);
    expect((await api.get('/tiers')).body.default_tier).toBe('default');
    expect((await bridged(['ps'])).stderr).toBe('');
  });
});

test('restart leaves the daemon running if the next one could not take its place', async () => {
  const box = sandbox();
  const settings = { tiers: { t: { base_url: 'http://127.0.0.1:9', token_env: 'GATEWAY_KEY' } } };
  writeConfig(box, settings);
  const env = { GATEWAY_KEY: 'a-key-for-tests' };
  const { child } = await serve(box, { env, args: ['--base-url', 'http://127.0.0.1:9', '--model', 'm'] });
  const bridged = commandLine(box);
  const refusal = async (options) => (await bridged(['restart'], options)).stderr;
  expect(await refusal()).toContain("this shell's environment, which lacks GATEWAY_KEY. It was left running.");

  // The note of the last release names no flags.
  const file = join(usualStateDir({ folder: box.project, env: box.env }), 'running', `${child.pid}.json`);
  const { release, args, variables, ...older } = JSON.parse(readFileSync(file, 'utf8'));
  writeFileSync(file, JSON.stringify(older));
  expect((await bridged(['ps'])).stderr).toContain('The daemon is older than this command.');
  expect(await refusal({ env })).toContain('The daemon has the tier default, which the config lacks.');

  writeConfig(box, { ...settings, worker: { max: 2 } });
  expect(await refusal({ env })).toContain('is new or has changed');
  expect(isRunning(child.pid)).toBe(true);

  writeConfig(box, settings);
  expect(await bridged.json(['restart', '--force'])).toMatchObject({ was_running: true, pid: noteOf(box).process.pid });
  expect(isRunning(child.pid)).toBe(false);
});

test('restart keeps flags however they were spelt, and its hosts, and refuses to change the store unasked', async () => {
  const box = sandbox();
  const file = join(box.project, 'bridged.yaml');
  const port = await freePort();
  writeConfig(box, {});
  const bridged = commandLine(box);
  const first = await bridged(['--port', String(port), 'serve', '-detach', '--config', file], {
    env: { HERDR_SESSION: 'work' },
  });
  expect(first.stdout).toContain(`:${port}`);
  const { pid } = await bridged.json(['restart']);
  expect(noteOf(box)).toMatchObject({ url: expect.stringContaining(`:${port}`), hostEnv: { HERDR_SESSION: 'work' } });

  writeConfig(box, { state_dir: join(box.dir, 'elsewhere') });
  trust({ folder: box.project, env: box.env }, readFileSync(file));
  expect((await bridged(['restart'])).stderr).toContain('would not have this store');
  expect(isRunning(pid)).toBe(true);
});

test('a command that comes during a restart waits for the new daemon, and starts no rival', async () => {
  const box = sandbox();
  const project = { folder: box.project, env: box.env };
  writeConfig(box, {});
  noteRestarting(project);
  // Its config is not approved, so a start of its own would fail.
  const waiting = commandLine(box)(['history']);
  await serve(box);
  expect(await waiting).toMatchObject({ code: 0, stdout: 'No tasks were found.\n' });
});
