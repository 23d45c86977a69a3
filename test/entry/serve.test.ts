import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { FROM_SOURCE, runBridged, serve, writeConfig } from '../support/process.ts';
import { isRunning, OWNER_TOKEN, sandbox } from '../support/sandbox.ts';

const remote = { host: 'attached' };

test('with no config it serves on loopback, and prints a line that connects Claude Code', async () => {
  const [box, other] = [sandbox(), sandbox()];
  const env = { BRIDGED_TOKEN: '' };
  const daemon = await serve(box, { env, args: ['--port', '0'] });
  expect(daemon.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  const [line, file] = /claude mcp add .*\$\(cat '(.*)'\)"/.exec(daemon.output.stdout);
  const token = readFileSync(file, 'utf8').trim();
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(JSON.stringify(daemon.output)).not.toContain(token);
  const { stdout } = await promisify(execFile)('sh', ['-c', `claude() { printf '%s\\n' "$@"; }; ${line}`]);
  expect(stdout.split('\n').slice(-4, -1)).toEqual([`${daemon.url}/mcp`, '--header', `Authorization: Bearer ${token}`]);

  await daemon.kill('SIGTERM');
  const again = await serve(box, { env });
  expect([again.url, (await again.as(token).get('/tiers')).status]).toEqual([daemon.url, 200]);

  // Another project that last had the same port moves aside.
  writeConfig(other, { state_dir: other.dir, server: {} });
  writeFileSync(join(other.dir, 'daemon.json'), JSON.stringify({ port: Number(new URL(daemon.url).port) }));
  expect((await serve(other)).url).not.toBe(daemon.url);
});

test('it starts from source, as `npm start` does, and completes a task', async () => {
  const box = sandbox();
  writeConfig(box, { tiers: { t: box.scripted('headless') } });
  const daemon = await serve(box, { command: FROM_SOURCE });
  expect(await daemon.send('default', 'hello')).toMatchObject({ result: 'hello' });
});

test('a start that cannot work ends with a clear error', async () => {
  const box = sandbox();
  const squatter = createServer().listen(0, '127.0.0.1');
  await once(squatter, 'listening');
  onTestFinished(() => squatter.close());
  const { port } = squatter.address();
  writeFileSync(join(box.project, 'bad.yaml'), 'server:\n  prot: 1\n');
  writeFileSync(join(box.project, 'file.yaml'), 'state_dir: bad.yaml\n');
  const cases = [
    [['--port', `${port}`], `Port ${port} on 127.0.0.1 is in use`],
    [['--port', 'x'], '0 to 65535'],
    [['--prot', '1'], 'Did you mean --port?'],
    [['--config', 'bad.yaml'], 'bad.yaml:2: server.prot: unknown key. Did you mean port?'],
    [['--config', 'none.yaml'], 'Cannot read the config none.yaml'],
    [['--config', 'file.yaml'], 'Cannot open the state'],
  ];
  for (const [args, message] of cases) {
    const { code, stdout, stderr } = await runBridged(box, ['serve', ...args]).ended;
    expect([code, stdout, stderr]).toEqual([1, '', expect.stringContaining(message)]);
    expect(stderr).not.toContain('    at ');
  }
});

test('a second daemon on the same state is refused, and the first carries on', async () => {
  const box = sandbox();
  writeConfig(box, { tiers: { remote } });
  const first = await serve(box);
  const second = await runBridged(box, ['serve']).ended;
  expect([second.code, second.stderr]).toEqual([1, expect.stringContaining(`process ${first.child.pid}`)]);
  expect(await first.spawn('remote')).toMatchObject({ state: 'idle' });
});

test('SIGTERM releases waiters with their task, and exits cleanly', async () => {
  const box = sandbox();
  writeConfig(box, { tiers: { remote } });
  const daemon = await serve(box);
  const { session } = await daemon.spawn('remote');
  const waiting = daemon.post(`/sessions/${session}/messages`, { message: 'm', wait_s: 280 });
  await expect.poll(async () => (await daemon.session(session)).queued).toBe(1);
  expect((await daemon.kill('SIGTERM')).code).toBe(0);
  expect(await waiting).toMatchObject({ status: 202, body: { outcome: 'queued' } });
});

test('promise 2: after kill -9 under load, every acknowledged task and reply is there', async () => {
  const box = sandbox();
  writeConfig(box, { tiers: { remote } });
  const [sent, replied] = [[], []];
  let daemon = await serve(box);
  const { session, token } = await daemon.spawn('remote');
  for (const goal of [10, 25, 40]) {
    const worker = daemon.as(token);
    const sending = async () => {
      while (sent.length < goal * 10) sent.push(await daemon.queue(session, 'm'));
    };
    const replying = async () => {
      for (;;) {
        const { task_id } = await worker.inbox();
        if ((await worker.reply(task_id, `for ${task_id}`)).status === 200) replied.push(task_id);
        if (replied.length === goal) daemon.child.kill('SIGKILL');
      }
    };
    await Promise.allSettled([sending(), sending(), replying(), daemon.ended]);
    daemon = await serve(box);
  }
  const tasks = new Map(
    (await daemon.post('/tasks/wait', { task_ids: [...sent, ...replied], wait_s: 0 })).body.tasks.map((task) => [
      task.task_id,
      task,
    ]),
  );
  expect(replied.length).toBeGreaterThanOrEqual(40);
  expect(sent.filter((id) => !tasks.has(id))).toEqual([]);
  for (const id of replied) expect(tasks.get(id).result).toBe(`for ${id}`);
});

test('promise 7: a headless worker dies with a daemon that is killed, and its task fails at the next start', async () => {
  const box = sandbox();
  writeConfig(box, { tiers: { t: box.scripted('headless') } });
  const first = await serve(box);
  const [escaped, stubborn] = (await first.send('default', 'breed')).data.pids;
  // With no environment, no group and no living parent, nothing ties this one to the worker any more.
  onTestFinished(() => isRunning(stubborn) && process.kill(stubborn, 'SIGKILL'));
  const [running, queued] = [await first.queue('default', 'deaf'), await first.queue('default', 'queued')];
  await expect.poll(() => box.journal('task')).toContain('deaf');
  const { pid } = await first.session('default');
  await first.kill('SIGKILL');
  await expect.poll(() => isRunning(pid)).toBe(false);

  const second = await serve(box);
  expect(await second.end(running)).toMatchObject({ error: { code: 'worker_lost' } });
  expect(await second.end(queued)).toMatchObject({ result: 'queued' });
  expect(isRunning(escaped)).toBe(false);
});

test('logs are JSON lines, and neither they nor the state hold a secret', async () => {
  const box = sandbox();
  writeConfig(box, {
    tiers: { t: box.scripted('headless', { base_url: 'http://127.0.0.1:9', token_env: 'GATEWAY' }) },
  });
  const daemon = await serve(box, { env: { GATEWAY: 'gateway-secret' } });
  const { task_id } = await daemon.send('default', 'private words');
  await daemon.send('default', 'throw private words and gateway-secret');
  await daemon.post('/sessions/default/messages', '{"message": private words');
  const { stderr } = await daemon.kill('SIGTERM');

  expect(readFileSync(join(box.state, 'logs/bridged.log'), 'utf8')).toBe(stderr);
  expect(
    stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toContainEqual(expect.objectContaining({ level: 'info', task_id, phase: 'done' }));
  for (const hidden of ['private words', 'gateway-secret', OWNER_TOKEN]) expect(stderr).not.toContain(hidden);
  const files = readdirSync(box.state, { recursive: true })
    .map((name) => join(box.state, name))
    .filter((path) => statSync(path).isFile());
  const stored = files
    .map((path) => readFileSync(path, 'latin1'))
    .join()
    .replaceAll('throw private words and gateway-secret', '');
  for (const hidden of ['gateway-secret', OWNER_TOKEN]) expect(stored).not.toContain(hidden);
});

suiteNeeding(noTmux, 'a daemon with a worker in tmux', () => {
  test.for(['SIGTERM', 'SIGKILL'])(
    'promise 3: after %s the worker is adopted, and its task is not typed again',
    async (signal) => {
      const box = sandbox();
      writeConfig(box, { tiers: { t: box.scripted('tmux') } });
      const first = await serve(box);
      const id = await first.queue('default', 'hold');
      await expect.poll(() => box.journal('task')).toEqual(['hold']);
      await first.kill(signal);

      const second = await serve(box);
      process.kill(box.journal('started')[0], 'SIGUSR2');
      expect(await second.end(id)).toMatchObject({ result: 'held' });
      expect([box.journal('started').length, box.journal('typed').length]).toEqual([1, 1]);
    },
  );
});
