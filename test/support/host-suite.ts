import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startBridge } from './bridge.ts';
import { refusal } from './client.ts';
import { isRunning, sandbox } from './sandbox.ts';
import { longText } from './texts.ts';

/**
 * What every host must do. `prepare(box)` may start the host's server, and gives `{settings, panes}`: more config, and a
 * function that lists the panes which bridged has opened.
 */
export function hostSuite(host, prepare = (box) => ({ panes: box.panes })) {
  async function start(tier = {}, settings = {}, env = {}) {
    const box = sandbox();
    const ground = await prepare(box);
    const recipe = host === 'attached' ? { host } : box.scripted(host, typeof tier === 'function' ? tier(box) : tier);
    const bridge = await startBridge({ tiers: { t: recipe }, ...ground.settings, ...settings }, { box, env });
    async function hire(more) {
      const worker = await bridge.spawn('t', more);
      if (host !== 'attached') return worker;
      const [program, script] = box.scripted(host).command;
      const env = { BRIDGE_URL: bridge.url(), BRIDGE_TOKEN: worker.token, JOURNAL: box.journalFile };
      const child = spawn(program, [script, 'attached'], { env, stdio: 'ignore' });
      box.onCleanup(() => child.kill());
      return { ...worker, pid: child.pid };
    }
    const taken = (message) => expect.poll(() => box.journal('task')).toContain(message);
    const leftBehind = async () => ({
      sessions: (await bridge.get('/sessions')).body.sessions,
      panes: await ground.panes(),
      folders: existsSync(join(box.state, 'workers')) ? readdirSync(join(box.state, 'workers')) : [],
      processes: box.journal('started').filter(isRunning),
    });
    return { box, bridge, hire, taken, leftBehind, ground };
  }
  const NOTHING = { sessions: [], panes: [], folders: [], processes: [] };

  test('promise 1: the reply is the result', async () => {
    const { bridge, hire } = await start();
    const { session } = await hire();
    expect(await bridge.send(session, 'two words')).toMatchObject({
      outcome: 'replied',
      result: 'two words',
      session,
      tier: 't',
    });
    expect(await bridge.send(session, 'fail no disk')).toMatchObject({
      status: 'error',
      result: 'no disk',
      error: { code: 'worker_failed' },
    });
    await bridge.reachesState(session, 'idle');
  });

  test('promise 3: tasks go one at a time, in order, once each', async () => {
    const { box, bridge, hire, taken } = await start();
    const { session, pid } = await hire();
    const messages = ['hold', ...Array.from({ length: 12 }, (_, index) => `number ${index}`)];
    const task_ids = [];
    for (const message of messages) task_ids.push(await bridge.queue(session, message));
    await taken('hold');
    expect(await bridge.session(session)).toMatchObject({ state: 'busy', queued: 12, current_task: task_ids[0] });
    expect(box.journal('task')).toEqual(['hold']);

    process.kill(pid, 'SIGUSR2');
    const { body } = await bridge.post('/tasks/wait', { task_ids, mode: 'all' });
    expect(body.tasks.map((task) => task.result)).toEqual(['held', ...messages.slice(1)]);
    expect(box.journal('task')).toEqual(messages);
  });

  test('promise 4: a cancel is final at once, the reply that follows is kept, and the next task works', async () => {
    const { bridge, hire, taken } = await start();
    const { session, pid } = await hire();
    const id = await bridge.queue(session, 'hold');
    await taken('hold');
    expect(await bridge.cancel(id)).toMatchObject({ outcome: 'cancelled' });
    // Nobody can interrupt an attached worker.
    if (host === 'attached') process.kill(pid, 'SIGUSR2');
    expect(await bridge.send(session, 'next')).toMatchObject({ result: 'next' });
    expect(await bridge.task(id)).toMatchObject({ outcome: 'cancelled', late_reply: { result: 'held' } });
    expect(isRunning(pid)).toBe(true);
  });

  test('promise 5: text arrives byte for byte, and runs nothing', async () => {
    const { box, bridge, hire } = await start();
    const { session } = await hire();
    const marker = join(box.dir, 'ran');
    const message = longText(marker, 200_000);
    expect((await bridge.send(session, message)).result).toBe(message);
    expect(existsSync(marker)).toBe(false);
    for (const line of box.journal('typed')) expect(line).toMatch(/^\[bridged\] task [\w-]{36} #1: [\w .]{1,60}$/);
  });

  test('promise 7: stopping a worker cancels its tasks and voids its token', async () => {
    const { bridge, hire, taken } = await start();
    const worker = await hire();
    const token = worker.token ?? (await bridge.send(worker.session, 'env')).data.env.BRIDGE_TOKEN;
    const ids = [await bridge.queue(worker.session, 'hold'), await bridge.queue(worker.session, 'queued')];
    await taken('hold');
    expect((await bridge.stop(worker.session)).status).toBe(204);
    for (const id of ids) expect(await bridge.task(id)).toMatchObject({ outcome: 'cancelled' });
    expect(await bridge.as(token).get(`/tasks/${ids[0]}`)).toEqual(refusal(401, 'unauthorized'));
    expect(await bridge.stop(worker.session)).toEqual(refusal(404, 'unknown_session'));
  });

  test("promise 8: a stuck worker does not hold up another's tasks", async () => {
    const { bridge, hire, taken } = await start();
    const [stuck, free] = await Promise.all([hire(), hire()]);
    await bridge.queue(stuck.session, 'deaf');
    await taken('deaf');
    expect(await bridge.send(free.session, 'through')).toMatchObject({ result: 'through' });
  });

  if (host === 'attached') return;

  test('the default session starts on first use, once, however many sends race', async () => {
    const { box, bridge } = await start();
    const tasks = await Promise.all(['a', 'b', 'c', 'd'].map((message) => bridge.send('default', message)));
    expect(tasks.map((task) => task.result)).toEqual(['a', 'b', 'c', 'd']);
    expect(box.journal('started')).toHaveLength(1);
  });

  test('clear cancels the tasks and starts a new conversation under the same name', async () => {
    const { box, bridge, hire, taken } = await start();
    const { session, pid } = await hire();
    const ids = [await bridge.queue(session, 'hold'), await bridge.queue(session, 'queued')];
    await taken('hold');
    expect((await bridge.post(`/sessions/${session}/clear`)).status).toBe(200);
    for (const id of ids) expect(await bridge.task(id)).toMatchObject({ outcome: 'cancelled' });
    expect(await bridge.send(session, 'fresh')).toMatchObject({ result: 'fresh', session });
    expect([isRunning(pid), box.journal('resumed')]).toEqual([false, []]);
  });

  test('promise 3: nothing is sent to a worker that is not ready', async () => {
    const { box, bridge } = await start({ env: { NEVER_READY: '1' } });
    const id = await bridge.queue('default', 'early');
    await expect.poll(() => box.journal('started')).toHaveLength(1);
    expect(await bridge.task(id)).toMatchObject({ status: 'queued', phase: 'starting' });
    for (const starts of [2, 3]) {
      bridge.clock.jump(60_000);
      await expect.poll(() => box.journal('started')).toHaveLength(starts);
    }
    bridge.clock.jump(60_000);
    expect((await bridge.end(id)).error).toEqual({
      code: 'worker_lost',
      message: expect.stringContaining('not ready within 60 s'),
    });
    expect([...box.journal('typed'), ...box.journal('prompt')]).toEqual([]);
  });

  test("promise 3: the owner's reply ends the task, and the worker is interrupted before it gets another", async () => {
    const { box, bridge, hire, taken } = await start();
    const { session } = await hire();
    const [id, next] = [await bridge.queue(session, 'hold'), await bridge.queue(session, 'next')];
    await taken('hold');
    await bridge.reply(id, 'by the owner');
    expect(await bridge.end(next)).toMatchObject({ result: 'next' });
    expect(await bridge.task(id)).toMatchObject({ result: 'by the owner', late_reply: { result: 'held' } });
    expect(box.journal('interrupted')).toEqual([true]);
  });

  test('promise 7: with a store in memory, no worker outlives the daemon', async () => {
    const { box, bridge, hire, ground } = await start({}, { storage: { url: 'memory' } });
    await hire();
    await bridge.shutDown();
    expect([box.journal('started').filter(isRunning), await ground.panes()]).toEqual([[], []]);
  });

  test('promise 4: a worker that ignores the interrupt stays busy, and is restarted after 10 s', async () => {
    const { box, bridge, hire, taken } = await start();
    const { session, pid } = await hire();
    const id = await bridge.queue(session, 'deaf', { timeout_s: 100 });
    const next = await bridge.queue(session, 'next');
    await taken('deaf');
    bridge.clock.jump(100_000);
    expect(await bridge.end(id)).toMatchObject({ error: { code: 'deadline_exceeded' } });
    await expect.poll(() => box.journal('interrupted')).toHaveLength(1);
    expect(await bridge.session(session)).toMatchObject({ state: 'busy', queued: 1 });

    bridge.clock.jump(10_000);
    expect(await bridge.end(next)).toMatchObject({ result: 'next' });
    expect(isRunning(pid)).toBe(false);
  });

  test('promise 6: the environment is built from an allowlist, in the folder asked for', async () => {
    const tier = {
      base_url: 'http://127.0.0.1:9/',
      token_env: 'GATEWAY',
      pass_env: ['WANTED'],
      env: { ODD: 'a\'b"$(c)\n;' },
    };
    const env = {
      GATEWAY: 'gateway-token',
      WANTED: 'yes',
      CLAUDE_CODE_OAUTH_TOKEN: 'sk-ant-oat01-dummy',
      AWS_SECRET_ACCESS_KEY: 'x',
    };
    const { box, bridge, hire } = await start(tier, {}, env);
    const cwd = join(box.project, "it's a #(folder);");
    mkdirSync(cwd);
    const { session } = await hire({ cwd: "it's a #(folder);" });
    const { data } = await bridge.send(session, 'env');
    const { PWD: _, TERM: __, SHLVL: ___, _: ____, ...given } = data.env;
    const configDir = expect.stringContaining(join(box.state, 'workers'));
    expect(data.cwd).toBe(cwd);
    expect(given).toEqual({
      PATH: box.env.PATH,
      HOME: box.home,
      LANG: 'C.UTF-8',
      JOURNAL: box.journalFile,
      WANTED: 'yes',
      ODD: tier.env.ODD,
      BRIDGE_URL: bridge.url(),
      BRIDGE_TOKEN: expect.stringMatching(/^[\da-f]{64}$/),
      BRIDGE_RUN: expect.any(String),
      ANTHROPIC_BASE_URL: 'http://127.0.0.1:9',
      ANTHROPIC_AUTH_TOKEN: 'gateway-token',
      OPENAI_BASE_URL: 'http://127.0.0.1:9/v1',
      OPENAI_API_KEY: 'gateway-token',
      CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: '1',
      CLAUDE_CONFIG_DIR: configDir,
      CODEX_HOME: configDir,
    });
    expect(readdirSync(join(data.env.CLAUDE_CONFIG_DIR, '..'))).toEqual(['config']);
  });

  test('promise 6: a refusal leaves no process, window, file or task', async () => {
    const { bridge, leftBehind } = await start({ base_url: 'https://elsewhere.example' });
    const refused = refusal(403, 'subscription_boundary', /elsewhere\.example/);
    expect(await bridge.post('/workers', { tier: 't' })).toEqual(refused);
    expect(await bridge.post('/sessions/default/messages', { message: 'x' })).toEqual(refused);
    expect(await leftBehind()).toEqual(NOTHING);
    expect((await bridge.get('/tasks')).body.tasks).toEqual([]);
  });

  test('promise 7: stopping a worker ends its whole process tree, and no other', async () => {
    const { bridge, hire, leftBehind } = await start();
    const [worker, other] = await Promise.all([hire(), hire()]);
    const { pids } = (await bridge.send(worker.session, 'breed')).data;
    expect(pids.map(isRunning)).toEqual([true, true]);
    await bridge.stop(worker.session);
    expect([worker.pid, ...pids].filter(isRunning)).toEqual([]);
    expect(await bridge.send(other.session, 'alive')).toMatchObject({ result: 'alive' });
    await bridge.stop(other.session);
    expect(await leftBehind()).toEqual(NOTHING);
  });

  test('promise 7: a dead worker fails its task, and is restarted for the queued ones', async () => {
    const { box, bridge, hire, taken } = await start();
    const { session, pid } = await hire();
    const [running, queued] = [await bridge.queue(session, 'hold'), await bridge.queue(session, 'queued')];
    await taken('hold');
    process.kill(pid, 'SIGKILL');
    expect((await bridge.get(`/tasks/${running}?wait_s=2`)).body).toMatchObject({ error: { code: 'worker_lost' } });
    expect(await bridge.end(queued)).toMatchObject({ result: 'queued' });
    expect(box.journal('task')).toEqual(['hold', 'queued']);
  });

  test('promise 7: queued tasks fail after three failed starts, and a later send tries again', async () => {
    const { box, bridge, hire } = await start((box) => ({ env: { FAIL_IF_EXISTS: join(box.dir, 'broken') } }));
    const { session, pid } = await hire();
    writeFileSync(join(box.dir, 'broken'), 'no good');
    process.kill(pid, 'SIGKILL');
    await bridge.reachesState(session, 'gone');
    expect((await bridge.send(session, 'x')).error).toEqual({
      code: 'worker_lost',
      message: expect.stringContaining('3 times'),
    });
    expect(box.journal('started')).toHaveLength(4);
    await bridge.send(session, 'y');
    expect(box.journal('started')).toHaveLength(7);
  });

  test('promise 7: a spawn that fails leaves nothing behind, and its error holds no secret', async () => {
    const tier = (box) => ({
      base_url: 'http://localhost:9',
      token_env: 'GATEWAY',
      env: { FAIL_IF_EXISTS: join(box.dir, 'broken') },
    });
    const { box, bridge, leftBehind } = await start(tier, {}, { GATEWAY: 'gateway-token'.repeat(20) });
    writeFileSync(join(box.dir, 'broken'), 'no good');
    const answer = await bridge.post('/workers', { tier: 't' });
    // The token is wider than a terminal.
    expect(answer).toEqual(refusal(502, 'start_failed', /no good \[secret\]/));
    expect(await leftBehind()).toEqual(NOTHING);
  });

  test('promise 8: worker.max holds when spawns race, and a stop frees a place', async () => {
    const { bridge } = await start({}, { worker: { max: 2 } });
    const answers = await Promise.all([1, 2, 3, 4].map(() => bridge.post('/workers', { tier: 't' })));
    expect(answers.map(({ status }) => status).sort()).toEqual([201, 201, 429, 429]);
    await bridge.stop(answers.find(({ status }) => status === 201).body.session);
    expect((await bridge.post('/workers', { tier: 't' })).status).toBe(201);
  });

  if (host === 'headless') return;

  test('promise 3: a terminal worker outlives a restart, and carries on with its task', async () => {
    const { box, bridge, hire, taken } = await start();
    const { session, pid } = await hire();
    const [running, queued] = [await bridge.queue(session, 'hold'), await bridge.queue(session, 'queued')];
    await taken('hold');
    await bridge.restart();
    process.kill(pid, 'SIGUSR2');
    expect(await bridge.end(running)).toMatchObject({ result: 'held' });
    expect(await bridge.end(queued)).toMatchObject({ result: 'queued' });
    expect([box.journal('started'), box.journal('task')]).toEqual([[pid], ['hold', 'queued']]);
  });

  test('a worker that was still starting is started afresh after a restart', async () => {
    const { box, bridge } = await start({ env: { NEVER_READY: '1' } });
    await bridge.cancel(await bridge.queue('default', 'early'));
    await expect.poll(() => box.journal('started')).toHaveLength(1);
    await bridge.restart();
    await expect.poll(() => box.journal('started').map(isRunning)).toEqual([false, true]);
  });

  test('promise 7: a worker that died while the daemon was down is found out', async () => {
    const { bridge, hire, taken } = await start();
    const { session, pid } = await hire();
    const id = await bridge.queue(session, 'hold');
    await taken('hold');
    await bridge.restart({ meanwhile: () => process.kill(pid, 'SIGKILL') });
    expect(await bridge.end(id)).toMatchObject({ error: { code: 'worker_lost' } });
  });

  test('a session also goes by its pane id', async () => {
    const { bridge, hire, leftBehind } = await start();
    const { session, pane_id } = await hire();
    expect(await bridge.send(pane_id, 'by pane')).toMatchObject({ result: 'by pane', session });
    expect((await bridge.get('/agents')).body.agents).toContainEqual(
      expect.objectContaining({ session, pane_id, host, managed: true }),
    );
    expect((await bridge.stop(pane_id)).status).toBe(204);
    expect(await leftBehind()).toEqual(NOTHING);
  });
}
