import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { refusal, restClient } from '../support/client.ts';
import { feed, outcomeOf, persist } from '../support/load.ts';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { runBridged, serve, writeConfig } from '../support/process.ts';
import { propertyRuns } from '../support/property.ts';
import { isRunning, OWNER_TOKEN, sandbox } from '../support/sandbox.ts';
import { freePort } from '../support/servers.ts';

const KILLS = propertyRuns(15, 200);
/** All that a crash may do to a task, besides nothing. */
const HARMS = ['worker_lost', 'delivery_unconfirmed'];

const sentinelsIn = (box) => readdirSync(join(box.state, 'logs/async')).sort();
const sentinelsOf = (tasks) => tasks.map(({ task_id, phase }) => `${task_id}.${phase}`).sort();

function deliveredIds(box) {
  const texts = [...box.journal('typed'), ...box.journal('prompt')];
  return texts.flatMap((text) => /task ([\w-]{36}).*(has its text|between the markers)/.exec(text)?.[1] ?? []);
}

suiteNeeding(noTmux, 'kill -9', () => {
  test(
    `promises 2, 3 and 7 hold through ${KILLS.numRuns} of them, at random moments under load`,
    async () => {
      const box = sandbox();
      const port = await freePort();
      const patient = { env: { RETRIES: '1' } };
      const tiers = { headless: box.scripted('headless', patient), tmux: box.scripted('tmux', patient) };
      writeConfig(box, { server: { port }, tasks: { ttl: '2h' }, tiers });
      const api = restClient(() => `http://127.0.0.1:${port}`, OWNER_TOKEN);
      let daemon = await serve(box);
      const workers = await Promise.all(['headless', 'headless', 'tmux', 'tmux'].map((tier) => api.spawn(tier)));

      const ended = [];
      let isOver = false;
      function* messagesFor(name) {
        for (let at = 0; !isOver; at++) yield `${name} ${at}`;
      }
      async function delegateAll(target) {
        for (const message of messagesFor(`job-${target}`)) {
          const job = { target, task: message, request_id: message, wait_s: 0 };
          const { task_id } = await persist(() => api.post('/delegations', job));
          ended.push({ message, task: await outcomeOf(api, task_id) });
        }
      }
      async function crashAll() {
        for (const [ms, whileStarting] of fc.sample(fc.tuple(fc.noBias(fc.nat(1200)), fc.noBias(fc.nat(4))), KILLS)) {
          await sleep(ms);
          await daemon.kill('SIGKILL');
          daemon = whileStarting === 0 ? runBridged(box, ['serve']) : await serve(box);
        }
        await daemon.kill('SIGKILL');
        daemon = await serve(box);
        isOver = true;
      }
      const feeding = workers.map(({ session }) => feed(api, session, messagesFor(session), ended));
      await Promise.all([crashAll(), ...feeding, ...Object.keys(tiers).map(delegateAll)]);

      const tasks = new Map();
      for (const { message, task } of ended) {
        const stored = await api.task(task.task_id);
        tasks.set(task.task_id, stored);
        expect(stored).toMatchObject(task);
        if (task.error) expect(HARMS, task.error.message).toContain(task.error.code);
        else expect(task.result).toBe(message);
      }
      expect((await api.get('/tasks')).body.tasks).toEqual([]);
      for (const id of box.journal('acknowledged'))
        expect(tasks.get(id).result ?? tasks.get(id).late_reply).toBeDefined();

      const delivered = deliveredIds(box);
      expect(delivered.length).toBeGreaterThan(KILLS.numRuns);
      expect(new Set(delivered).size).toBe(delivered.length);
      const numbers = new Map(ended.map(({ message, task }) => [task.task_id, Number(message.split(' ')[1])]));
      for (const { session } of workers) {
        const order = delivered.filter((id) => tasks.get(id).session === session).map((id) => numbers.get(id));
        expect(order).toEqual(order.toSorted((a, b) => a - b));
      }

      await expect.poll(() => sentinelsIn(box)).toEqual(sentinelsOf([...tasks.values()]));
      for (const { session } of workers) await api.stop(session);
      const leftBehind = () => [
        box.journal('started').filter(isRunning),
        box.panes(),
        readdirSync(join(box.state, 'workers')),
      ];
      await expect.poll(leftBehind).toEqual([[], [], []]);
      const codes = [...tasks.values()].map(({ error }) => error?.code ?? 'replied');
      console.info(
        ['replied', ...HARMS].map((code) => `${codes.filter((one) => one === code).length} ${code}`).join(', '),
      );
    },
    120_000 + KILLS.numRuns * 10_000,
  );
});

const canMount = spawnSync('unshare', ['--mount', 'mount', '-t', 'tmpfs', 'tmpfs', '/mnt']).status === 0;

function onAFullDisk() {
  test('it gives 503, acknowledges nothing, and recovers by itself', async () => {
    const box = sandbox();
    mkdirSync(box.state);
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=8m,mode=700', 'tmpfs', box.state]);
    box.onCleanup(() => execFileSync('umount', ['--lazy', box.state]));
    writeConfig(box, { tiers: { remote: { host: 'attached' }, script: box.scripted('headless') } });
    const daemon = await serve(box);
    const [{ session, token }, script] = [await daemon.spawn('remote'), await daemon.spawn('script')];
    const id = await daemon.queue(session, 'before');
    const worker = daemon.as(token);
    await worker.inbox();

    const filler = join(box.state, 'filler');
    expect(() => writeFileSync(filler, Buffer.alloc(9 << 20))).toThrow(/ENOSPC/);
    const long = 'x'.repeat(500_000);
    const full = refusal(503, 'storage_unavailable', /No space left/);
    expect(await daemon.post(`/sessions/${session}/messages`, { message: long, wait_s: 0 })).toEqual(full);
    expect(await worker.reply(id, long)).toEqual(full);
    // Small ones go into the store's free pages, until there are none.
    const accepted = [];
    const sendSmall = () =>
      daemon.post(`/sessions/${script.session}/messages`, { message: 'y'.repeat(3000), wait_s: 0 });
    for (let answer = await sendSmall(); answer.status !== 503; answer = await sendSmall())
      accepted.push(answer.body.task_id);
    expect(await daemon.task(id)).toMatchObject({ outcome: 'working' });

    rmSync(filler);
    expect((await worker.reply(id, long)).status).toBe(200);
    const listed = (await daemon.get('/tasks')).body.tasks;
    expect(listed.map(({ task_id }) => task_id).sort()).toEqual([id, ...accepted].sort());
    const tasks = await Promise.all([id, ...accepted].map(daemon.end));
    tasks.push(await daemon.send(script.session, 'after'));
    expect(tasks.map(({ result }) => result)).toEqual([long, ...accepted.map(() => 'y'.repeat(3000)), 'after']);
    await expect.poll(() => sentinelsIn(box)).toEqual(sentinelsOf(tasks));
  });

  test('a start names the cause', async () => {
    const box = sandbox();
    mkdirSync(box.state);
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=1m,mode=700', 'tmpfs', box.state]);
    box.onCleanup(() => execFileSync('umount', ['--lazy', box.state]));
    writeConfig(box, {});
    expect(() => writeFileSync(join(box.state, 'filler'), Buffer.alloc(2 << 20))).toThrow(/ENOSPC/);
    await expect(serve(box)).rejects.toThrow(/Cannot open the state in .*no space left/);
  });
}

suiteNeeding(canMount ? undefined : 'no file system can be mounted here', 'a full disk', onAFullDisk, {
  optional: true,
});
