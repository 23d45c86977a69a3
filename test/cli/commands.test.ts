import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellQuote } from '../../src/adapters/shell.ts';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { BRIDGED, commandLine, runBridged, serve, writeConfig } from '../support/process.ts';
import { isRunning, sandbox } from '../support/sandbox.ts';
import { script } from '../support/texts.ts';

async function start(host = 'headless') {
  const box = sandbox();
  writeConfig(box, { default_tier: 't', tiers: { t: box.scripted(host), remote: { host: 'attached' } } });
  return { box, daemon: await serve(box), bridged: commandLine(box) };
}

const ESCAPES = 'a\x1b]0;title\x07\x9b2J\ttab\n';

test('send and delegate take words or standard input, from any folder of the project, and a pipe gets the result exactly', async () => {
  const { box, bridged } = await start();
  const cwd = join(box.project, 'deep');
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'a.txt'), 'one\ntwo\n');
  expect(await bridged(['send', 'two', 'words'], { cwd })).toMatchObject({ code: 0, stdout: 'two words\n' });
  expect((await bridged(['send'], { input: ESCAPES })).stdout).toBe(ESCAPES);
  const { stdout } = await bridged(['delegate', 't', 'Read', '-', '-c', 'a.txt:1-2', '--json'], {
    input: ESCAPES,
    cwd,
  });
  expect(stdout.trim()).not.toMatch(/\p{Cc}/u);
  expect(JSON.parse(stdout).result).toBe(
    `Context. Read these files first:\n- deep/a.txt (lines 1-2)\n\nRead ${ESCAPES}`,
  );
  expect(await bridged(['send'], { input: Buffer.from([0xff]) })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('UTF-8'),
  });
});

test('each way that a task can stand has its exit code', async () => {
  const { bridged } = await start();
  expect(await bridged(['send', 'fail no luck'])).toMatchObject({
    code: 2,
    stdout: 'no luck\n',
    stderr: expect.stringContaining('worker_failed'),
  });
  const going = await bridged(['send', 'hold', '--wait', '0.1']);
  const id = going.stdout.trim();
  expect([going.code, (await bridged(['status', id.slice(0, 8)])).code]).toEqual([5, 5]);
  const next = await bridged(['send', 'next', '--no-wait']);
  expect((await bridged(['status'])).stdout).toMatch(/t +running +\d+s +hold\n.* queued .* next\n\nTIER.*\nt +1 /);
  expect([next.code, (await bridged(['cancel', id])).code, (await bridged(['wait', id])).code]).toEqual([0, 0, 3]);
  expect(await bridged(['wait'])).toMatchObject({ code: 0, stdout: 'next\n' });
});

test('an answer that comes too late shows the result that it has thereby read', async () => {
  const { bridged } = await start();
  const { task_id } = await bridged.json(['send', 'all done']);
  expect(await bridged(['answer', task_id, 'late'])).toMatchObject({ code: 1, stdout: 'all done\n' });
});

test('a question and a permission end the wait, and are answered', async () => {
  const { bridged, box } = await start();
  const steps = script(
    ['ask', { question: `Which?${ESCAPES}` }],
    ...Array(3).fill(['permission', { kind: 'execute', rawInput: { command: 'make' } }]),
    ['reply', 'made'],
  );
  const asked = await bridged(['delegate', 't', steps]);
  const id = asked.stdout.trim();
  expect([asked.code, asked.stderr]).toEqual([4, expect.stringContaining('Which?a\\u001b]0;title\\u0007\\u009b2J')]);
  expect((await bridged(['answer', id, '--allow'])).stderr).toContain('Answer in words');
  expect(await bridged(['answer', id], { input: 'this one' })).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('Run: make'),
  });
  expect((await bridged(['answer', id, '--allow', '--question', 'other'])).stderr).toContain('not open');
  expect((await bridged(['answer', id, '--deny', '--always'])).stderr).toContain('`always` is only');
  expect(await bridged(['answer', id, '--allow'])).toMatchObject({ code: 4 });
  expect(await bridged(['answer', id, '--allow', '--always'])).toMatchObject({ code: 0, stdout: 'made\n' });
  expect([box.journal('did_ask')[0].answer, box.journal('did_permission')[0].outcome.optionId]).toEqual([
    'this one',
    'allow_once',
  ]);
});

test('logs -f follows a task to its end, and Ctrl+C leaves the task running', async () => {
  const { box, daemon } = await start();
  const sending = runBridged(box, ['send', `narrate working\x1b[2J on it`]);
  await expect.poll(() => daemon.metric('open_waits')).toBe(1);
  expect(await sending.kill('SIGINT')).toMatchObject({ code: 130, stderr: expect.stringContaining('bridged wait') });
  const [{ task_id }] = (await daemon.get('/tasks')).body.tasks;
  const logs = runBridged(box, ['logs', task_id, '-f']);
  await expect.poll(() => logs.output.stdout).toContain('text   working\\u001b[2J on it');
  process.kill(box.journal('started')[0], 'SIGUSR2');
  expect(await logs.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/phase +done\n$/) });
});

test('spawn, ps, stop and down manage the workers and the daemon', async () => {
  const { box, daemon, bridged } = await start();
  expect((await bridged(['spawn', 't', '--name', 'one'])).stdout).toBe('one\n');
  const { session, token } = await bridged.json(['spawn', 'remote']);
  expect((await bridged(['ps'])).stdout).toMatch(/^SESSION.*\none +t +headless .* idle\n.*unguarded/);
  const asWorker = { env: { BRIDGE_URL: daemon.url, BRIDGE_TOKEN: token } };
  expect((await bridged.json(['ps'], asWorker)).error.code).toBe('forbidden');
  expect((await bridged(['attach', 'one'])).stderr).toContain('no terminal: its host is headless');
  expect(await bridged.json(['stop', session])).toEqual({ stopped: [session] });
  expect(await bridged.json(['down'])).toEqual({ was_running: true, stopped: ['one'] });
  expect([(await daemon.ended).code, box.journal('started').filter(isRunning)]).toEqual([0, []]);
  expect(await bridged(['ps'])).toMatchObject({ code: 6, stderr: expect.stringContaining('bridged serve --detach') });
});

test('a misspelt flag or command is refused, and a daemon that needs BRIDGED_TOKEN says so', async () => {
  const { bridged } = await start();
  for (const [args, options, message] of [
    [['send', 'x', '--sesion', 'a'], {}, 'Did you mean --session?'],
    [['delegate', 'Fix the test.'], {}, 'Name the tier before the task'],
    [['stats'], {}, 'Did you mean status?'],
    [['send', 'x', '--timeout', 'soon'], {}, 'Give a number'],
    [['send', 'add', '--version'], {}, "unknown option '--version'"],
    [['ps'], { env: { BRIDGED_TOKEN: '' } }, 'takes its token from BRIDGED_TOKEN'],
  ])
    expect(await bridged(args, options)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
});

test('flags and places are read as people spell them', async () => {
  const { box, bridged } = await start();
  writeFileSync(join(box.project, 'a.txt'), 'one\ntwo\n');
  writeFileSync(join(box.project, 'a.txt:1'), '');
  const places = ['-c', '@a.txt#L1-L2', '-c', 'a.txt:1'];
  const { stdout } = await bridged(['--json', 'delegate', '--tier', 't', 'Read', 'it.', ...places, '--max_turns=3']);
  expect(JSON.parse(stdout)).toMatchObject({
    result: 'Context. Read these files first:\n- a.txt (lines 1-2)\n- a.txt:1\n\nRead it.',
  });
  expect((await bridged(['delegate', 't', 'Read it.', '--max_turns=0'])).stderr).toContain('at least 1');
  expect((await bridged(['send', 'hold', '--timeout', '50ms', '--wait', '1m'])).stderr).toContain('deadline_exceeded');
});

suiteNeeding(noTmux, 'in a terminal', () => {
  function inTerminal(box, name, line) {
    const bridged = BRIDGED.map(shellQuote).join(' ');
    box.tmux(
      'new-session',
      '-d',
      '-s',
      name,
      '-x',
      '150',
      '-c',
      box.project,
      `${line.replace('bridged', bridged)}; exec cat`,
    );
    return () => box.tmux('capture-pane', '-p', '-e', '-t', name);
  }

  test('a wait shows live progress, in colour unless NO_COLOR is set, and a result cannot drive the terminal', async () => {
    const { box } = await start();
    const screen = inTerminal(box, 'a', 'bridged send narrate busy now');
    await expect.poll(screen).toMatch(/\p{Cc}\[2m\w{8} running \d+s.*now/u);
    process.kill(box.journal('started')[0], 'SIGUSR2');
    await expect.poll(screen).toMatch(/^narrated\n.*done/);
    const plain = inTerminal(box, 'b', `printf 'x\\033[31my' | NO_COLOR=1 bridged send`);
    await expect.poll(plain).toMatch(/^x\\u001b\[31my\n\w{8} {2}done/);
  });

  test("attach jumps to the worker's window", async () => {
    const { box, daemon } = await start('tmux');
    const [, { session, pane_id }] = [await daemon.spawn('t'), await daemon.spawn('t')];
    inTerminal(box, 'user', `env -u TMUX BRIDGED_TOKEN=${box.env.BRIDGED_TOKEN} bridged attach ${session}`);
    await expect.poll(() => box.tmux('list-clients', '-F', '#{pane_id}')).toBe(pane_id);
  });
});
