import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startBridge } from '../support/bridge.ts';
import { refusal } from '../support/client.ts';
import { jumpingClock } from '../support/clock.ts';
import { applying, writing } from '../support/folder.ts';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { commandLine, writeConfig } from '../support/process.ts';
import { answering, CHAT, gatewayIn, holdingWorker, proxiedTier } from '../support/proxied.ts';
import { repoIn } from '../support/repo.ts';
import { isRunning, sandbox } from '../support/sandbox.ts';
import { noRedis, redisIn } from '../support/servers.ts';
import { bridgedIn } from './deployment.ts';

/** One Redis, and the ways to add processes to it: in this one, on a clock that jumps, or as real ones. */
async function installation(tiers = () => ({})) {
  const box = sandbox();
  const redis = await redisIn(box);
  const clock = jumpingClock();
  const patient = { env: { RETRIES: '1' } };
  const settings = {
    storage: { url: redis.url },
    tiers: {
      remote: { host: 'attached' },
      script: box.scripted('headless', patient),
      pane: box.scripted('tmux', patient),
      ...tiers(box),
    },
  };
  writeConfig(box, settings);
  return {
    box,
    redis,
    clock,
    settings,
    api: (more) => startBridge({ ...settings, ...more }, { box, clock, role: 'api' }),
    runner: (name) => startBridge({ ...settings, runner: { name } }, { box, clock, role: 'runner' }),
    runnerProcess: (name) => bridgedIn(box, process.execPath, `--role runner --name ${name}`),
    taken: (message) => expect.poll(() => box.journal('task')).toContain(message),
    /** Lets the replicas' chores run once for each look. */
    tickUntil: (look) =>
      expect.poll(() => {
        clock.jump(1000);
        return look();
      }),
  };
}

suiteNeeding(noRedis ?? noTmux, 'replicas', () => {
  test("promise 11: runners share a tier's day", async () => {
    const gateway = await gatewayIn(sandbox(), answering);
    const metered = (box) => ({
      metered: proxiedTier(box, gateway, { token_env: undefined, budget: { day_tokens: 30 } }),
    });
    const { box, api, runner } = await installation(metered);
    await Promise.all(['one', 'two'].map(runner));
    const replica = await api();
    const [first, second] = [
      await holdingWorker(replica, box, 'metered'),
      await holdingWorker(replica, box, 'metered'),
    ];
    expect(first.env.OPENAI_BASE_URL).not.toBe(second.env.OPENAI_BASE_URL);
    expect((await first.ask(CHAT, {}, { headers: { authorization: `Bearer ${second.token}` } })).status).toBe(401);
    await Promise.all([first.ask(), second.ask()]);
    expect([(await first.ask()).status, (await second.ask()).status]).toEqual([200, 402]);
    expect((await replica.get('/usage')).body.today).toMatchObject([{ tokens: 33 }]);
    expect(await replica.post('/delegations', { target: 'metered', task: 'more' })).toEqual(
      refusal(429, 'budget_exceeded'),
    );
  });

  test('diff, apply and a follow-up reach the runner that has the folder, and say so when it has gone', async () => {
    const { box, api, runner, settings } = await installation((box) => ({ t: applying(box, { apply: false }) }));
    const elsewhere = sandbox();
    const boxes = { one: box, two: elsewhere };
    for (const one of [box, elsewhere]) repoIn(one);
    const runners = {
      one: await runner('one'),
      two: await startBridge({ ...settings, runner: { name: 'two' } }, { box: elsewhere, role: 'runner' }),
    };
    const replica = await api();
    const first = await replica.delegate('t', writing({ first: '' }));
    const [own, other] =
      (await replica.get(`/history/${first.task_id}`)).body.cwd === box.project ? ['one', 'two'] : ['two', 'one'];
    // Its runner is now the busier one, which a fresh task would avoid.
    await replica.delegate('t', 'hold', { after: [first.task_id], wait_s: 0 });
    const { task_id } = await replica.delegate('t', writing({ second: '' }), { continue: first.task_id });
    expect((await replica.get(`/tasks/${task_id}/diff`)).body.diff).toMatch(/first.*second/s);
    expect((await replica.post(`/tasks/${task_id}/apply`)).body.changes.state).toBe('applied');
    expect([own, other].map((name) => existsSync(join(boxes[name].project, 'second')))).toEqual([true, false]);

    await runners[own].shutDown();
    const gone = refusal(
      503,
      'host_unavailable',
      new RegExp(`runner ${own}, which has the task's folder, is not running`),
    );
    expect(await replica.get(`/tasks/${task_id}/diff`)).toEqual(gone);
    expect(await replica.post(`/tasks/${task_id}/undo`)).toEqual(gone);
    expect(await replica.post('/delegations', { target: 't', task: 'more', continue: task_id })).toEqual(gone);
    await runners[own].restart();
    expect((await replica.post(`/tasks/${task_id}/undo`)).body.changes.state).toBe('pending');
  });

  test('a send on one is completed by a reply on another, and streamed by a third', async () => {
    const { api, runner } = await installation();
    await runner('r');
    const [first, second, third] = [await api(), await api(), await api()];
    const { session, token } = await first.spawn('remote');
    const events = await third.events();
    const sending = first.send(session, 'across');
    const { task_id } = await second.as(token).inbox();
    await second.as(token).reply(task_id, 'and back');
    expect(await sending).toMatchObject({ task_id, result: 'and back' });
    const phases = () => events.seen().flatMap((seen) => (seen.task_id === task_id ? seen.phase : []));
    await expect.poll(phases).toEqual(['queued', 'running', 'done']);

    const resumed = await second.events('', { 'last-event-id': events.seen()[0].id });
    await expect.poll(resumed.seen).toEqual(events.seen().slice(1));
  });

  test('a request_id that races on several makes one task', async () => {
    const { api, runner } = await installation();
    await runner('r');
    const replicas = [await api(), await api(), await api()];
    const { session } = await replicas[0].spawn('remote');
    const ids = await Promise.all(replicas.map((replica) => replica.queue(session, 'once', { request_id: 'same' })));
    expect([new Set(ids).size, (await replicas[0].session(session)).queued]).toEqual([1, 1]);
  });

  test('a tier runs only on the runners that it names, and the others go to the least busy', async () => {
    const { api, runner } = await installation((box) => ({ gpu: box.scripted('headless', { runners: ['big'] }) }));
    const bridge = await api();
    expect(await bridge.post('/workers', { tier: 'script' })).toEqual(refusal(503, 'host_unavailable', /No runner/));
    await runner('small');
    expect(await bridge.post('/workers', { tier: 'gpu' })).toEqual(refusal(503, 'host_unavailable', /named big/));
    await runner('big');
    const runners = [];
    for (const tier of ['gpu', 'gpu', 'script', 'script']) runners.push((await bridge.spawn(tier)).runner);
    expect(runners).toEqual(['big', 'big', 'small', 'small']);
    expect(await bridge.delegate('gpu', 'there')).toMatchObject({ result: 'there' });
    await expect(runner('big')).rejects.toThrow(/running on this state already/);
  });

  test('sentinels appear in every folder that is configured, and go with the task', async () => {
    const { box, api, runner, clock } = await installation();
    await runner('r');
    const desk = join(box.dir, 'desk');
    const bridge = await api({ sentinels: { root: desk } });
    const { task_id } = await bridge.send((await bridge.spawn('script')).session, 'signal');
    const sentinels = () => [desk, join(box.state, 'logs')].flatMap((root) => readdirSync(join(root, 'async')));
    await expect.poll(sentinels).toEqual([`${task_id}.done`, `${task_id}.done`]);
    clock.jump(15 * 60_000);
    await expect.poll(sentinels).toEqual([]);
  });

  test('a role is refused with a store of its own, and an api replica with no token', async () => {
    const box = sandbox();
    await expect(startBridge({}, { box, role: 'runner' })).rejects.toThrow(/needs a store that processes can share/);
    const shared = { storage: { url: (await redisIn(box)).url } };
    await expect(startBridge(shared, { box, role: 'api', env: { BRIDGED_TOKEN: '' } })).rejects.toThrow(
      /BRIDGED_TOKEN/,
    );
  });

  test('while the store is down nothing is acknowledged, and afterwards all goes on by itself', async () => {
    const { box, api, runner, redis, taken } = await installation();
    await runner('r');
    const bridge = await api();
    const { session, pid } = await bridge.spawn('script');
    const [held, queued] = [await bridge.queue(session, 'hold'), await bridge.queue(session, 'queued')];
    await taken('hold');
    const waiting = bridge.end(queued);
    await expect.poll(() => bridge.metric('open_waits')).toBe(1);

    await redis.kill();
    process.kill(pid, 'SIGUSR2');
    const down = refusal(503, 'storage_unavailable');
    expect(await bridge.post(`/sessions/${session}/messages`, { message: 'refused' })).toEqual(down);
    expect(await bridge.get(`/tasks/${held}`)).toEqual(down);
    const health = await fetch(`${bridge.url()}/healthz`);
    expect([health.status, health.headers.get('retry-after')]).toEqual([503, '1']);
    const called = await (await bridge.mcp()).callTool({ name: 'bridge_send', arguments: { session, message: 'no' } });
    expect(called.structuredContent.error.code).toBe('storage_unavailable');

    await redis.start();
    expect(await waiting).toMatchObject({ result: 'queued' });
    expect(await bridge.task(held)).toMatchObject({ result: 'held' });
    expect([box.journal('task'), box.journal('started')]).toEqual([['hold', 'queued'], [pid]]);
  });

  test('a store that has stopped answering gives 503, and a retry afterwards makes one task', async () => {
    const { box, api, runner, redis } = await installation();
    await runner('r');
    const bridge = await api();
    const { session } = await bridge.spawn('script');
    const send = () => bridge.post(`/sessions/${session}/messages`, { message: 'once', request_id: 'same' });
    redis.signal('SIGSTOP');
    expect(await send()).toEqual(refusal(503, 'storage_unavailable'));
    redis.signal('SIGCONT');
    await expect.poll(async () => (await send()).body.result).toBe('once');
    expect(box.journal('task')).toEqual(['once']);
  });

  test('first sends that race on several replicas and runners start one worker', async () => {
    const { api, runner } = await installation();
    await Promise.all([runner('a'), runner('b')]);
    const replicas = [await api({ default_tier: 'script' }), await api({ default_tier: 'script' })];
    for (let round = 0; round < 6; round++) {
      const tasks = await Promise.all(replicas.map((replica) => replica.send('default', 'first')));
      expect(tasks.map(({ result }) => result)).toEqual(['first', 'first']);
      await replicas[0].stop('default');
    }
  });

  test('a spawn that an outage cuts across is answered, and its worker is kept', async () => {
    const { box, api, runner, redis, clock } = await installation((box) => ({
      slow: box.scripted('tmux', { env: { NEVER_READY: '1' } }),
    }));
    const running = await runner('r');
    const bridge = await api();
    const events = await bridge.events();
    const spawning = bridge.post('/workers', { tier: 'slow', name: 'w' });
    await expect.poll(async () => (await bridge.get('/sessions/w/status')).body.pid).toBeDefined();
    await redis.kill();
    clock.jump(11_000);
    expect(await spawning).toEqual(refusal(503, 'storage_unavailable'));
    await redis.start();
    const isProvisional = async () => JSON.parse(await bridge.store.get('worker:w')).provisional;
    await expect.poll(isProvisional).toBeUndefined();
    await running.restart();
    expect((await bridge.session('w')).state).toBe('starting');
    await bridge.stop('w');
    await expect.poll(events.seen).toContainEqual(expect.objectContaining({ session: 'w', removed: true }));
    expect(box.panes()).toEqual([]);
  });

  test('a call to a runner that has died ends with its lease', async () => {
    const { api, runnerProcess, clock, tickUntil } = await installation();
    const dead = await runnerProcess('r');
    const bridge = await api();
    await dead.kill();
    const began = clock.now();
    let answer;
    void bridge.post('/workers', { tier: 'script' }).then((given) => {
      answer = given;
    });
    await tickUntil(() => answer).toEqual(refusal(503, 'host_unavailable'));
    expect(clock.now() - began).toBeLessThan(45_000);
  });

  test('a replica whose clock is ahead does not give up on a runner that renews its lease', async () => {
    const { box, redis, runner, clock } = await installation();
    const running = await runner('r');
    const ahead = jumpingClock();
    ahead.jump(600_000);
    const wrong = await startBridge({ storage: { url: redis.url } }, { box, clock: ahead, role: 'api' });
    const expiry = async () => JSON.parse(await wrong.store.get('lease:r')).expiresAt;
    for (let renewals = 0; renewals < 4; renewals++) {
      for (let looks = 0; looks < 4; looks++) await wrong.get('/healthz').then(() => ahead.jump(1000));
      const before = await expiry();
      clock.jump(5000);
      await expect.poll(expiry).toBeGreaterThan(before);
    }
    expect((await running.get('/healthz')).body.runners).toEqual(['r']);
  });

  test('the command line checks the store, starts no runner by itself, and stops every process of its folder', async () => {
    const { box, redis, runnerProcess } = await installation();
    const bridged = commandLine(box);
    const storeCheck = async () => (await bridged.json(['doctor'])).checks.find(({ name }) => name === 'store').status;
    expect(await storeCheck()).toBe('ok');
    expect(await bridged(['init'])).toMatchObject({ code: 0 });
    expect(await bridged(['send', 'x'])).toMatchObject({
      code: 6,
      stderr: expect.stringContaining('never starts by itself'),
    });
    const daemons = [await bridgedIn(box, process.execPath, '--role api'), await runnerProcess('r')];

    writeFileSync(join(box.project, 'a.txt'), '');
    const remote = { cwd: box.home, env: { BRIDGED_URL: /listening on (\S+)/.exec(daemons[0].output)[1] } };
    const delegated = await bridged.json(['delegate', 'script', 'read', '--context', 'a.txt'], remote);
    expect(delegated.result).toContain('a.txt');

    await redis.kill();
    expect(await storeCheck()).toBe('fail');
    expect(await bridged(['down'])).toMatchObject({ code: 0, stderr: expect.stringContaining('store is down') });
    expect(daemons.map(({ pid }) => isRunning(pid()))).toEqual([false, false]);
  });

  test('a namesake in another container is refused, though it cannot see the first one', async () => {
    const { api, runner, redis } = await installation();
    await runner('r');
    const lease = JSON.parse(await (await api()).store.get('lease:r'));
    const unseen = { ...lease, pidSpace: 'another', process: { pid: 1, started: 'elsewhere' } };
    await redis.call('SET', 'bridged:lease:twin', JSON.stringify(unseen));
    await expect(runner('twin')).rejects.toThrow(/running on this state already/);
  });

  test("a dead runner's tasks fail after the grace, and it clears up when it comes back", async () => {
    const { api, runnerProcess, clock, taken, tickUntil } = await installation();
    const runner = await runnerProcess('r');
    const bridge = await api();
    const { session, pid } = await bridge.spawn('pane');
    const ids = [await bridge.queue(session, 'hold'), await bridge.queue(session, 'queued')];
    await taken('hold');
    await runner.kill();
    const diedAt = clock.now();
    await tickUntil(async () => (await bridge.task(ids[0])).outcome).toBe('failed');
    for (const task of await Promise.all(ids.map(bridge.task))) {
      expect(task.error).toEqual({ code: 'worker_lost', message: expect.stringContaining('Its runner, r,') });
      expect(Date.parse(task.finished_at) - diedAt).toBeGreaterThan(45_000);
    }
    expect(isRunning(pid)).toBe(true);
    await runner.start();
    await expect.poll(() => isRunning(pid)).toBe(false);
  });

  test('a runner that comes back within the grace adopts its terminal workers', async () => {
    const { box, api, runnerProcess, clock, taken } = await installation();
    const runner = await runnerProcess('r');
    const bridge = await api();
    const { session, pid } = await bridge.spawn('pane');
    const ids = [await bridge.queue(session, 'hold'), await bridge.queue(session, 'queued')];
    await taken('hold');
    await runner.kill();
    clock.jump(30_000);
    expect((await bridge.get('/healthz')).body).toMatchObject({ status: 'degraded' });
    clock.jump(-30_000);
    await runner.start();
    process.kill(pid, 'SIGUSR2');
    expect((await Promise.all(ids.map(bridge.end))).map((task) => task.result)).toEqual(['held', 'queued']);
    expect(box.journal('started')).toEqual([pid]);
  });

  test('a runner that lost its lease while it was paused delivers nothing, and exits', async () => {
    const { box, api, runner, runnerProcess, clock } = await installation();
    const paused = await runnerProcess('r');
    const bridge = await api();
    const { session, pid } = await bridge.spawn('script');
    paused.signal('SIGSTOP');
    const id = await bridge.queue(session, 'exactly once');
    clock.jump(16_000);
    await runner('r');
    expect(await bridge.end(id)).toMatchObject({ result: 'exactly once' });

    const [code] = await paused.kill('SIGCONT');
    expect([code, paused.output]).toEqual([1, expect.stringContaining('lost its lease')]);
    expect([box.journal('task'), isRunning(pid)]).toEqual([['exactly once'], false]);
    expect(await bridge.send(session, 'still served')).toMatchObject({ result: 'still served' });
  });

  test("a dead runner's attached workers go on under another", async () => {
    const { api, runner, runnerProcess, tickUntil } = await installation();
    const dead = await runnerProcess('dead');
    const bridge = await api();
    const worker = await bridge.attach();
    await dead.kill();
    await runner('heir');
    await tickUntil(async () => (await bridge.session(worker.name)).runner).toBe('heir');
    const id = await bridge.queue(worker.name, 'still here');
    expect(await worker.inbox()).toEqual({ task_id: id, message: 'still here' });
  });
});
