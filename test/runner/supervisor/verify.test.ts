import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bridgeWithTask, startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { noTmux, suiteNeeding } from '../../support/needs.ts';
import { isRunning } from '../../support/sandbox.ts';
import { script } from '../../support/texts.ts';

const sh = (text) => ['sh', '-c', text];
const NEEDS_FILE = sh('test -e fixed || { echo not fixed; exit 3; }');
const WAITS = sh('echo $$ >>pids; until test -e go; do sleep 0.02; done');

const verifying = (verify, host = 'headless', env = {}) =>
  startBridge((box) => ({ tiers: { t: box.scripted(host, { verify, pass_env: Object.keys(env) }) } }), { env });

function pidsOf({ box }) {
  const file = join(box.project, 'pids');
  return () => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1).map(Number) : []);
}

async function revises(host) {
  const bridge = await verifying({ command: NEEDS_FILE }, host);
  const stream = await bridge.events();
  const task = await bridge.delegate('t', script(['reply', 'too soon'], ['write', { fixed: '' }], ['reply']));
  expect(task.result).toMatch(/exited with 3.*\n--- begin output ---\nnot fixed\n/);
  expect(task.verification).toEqual({
    passed: true,
    command: NEEDS_FILE,
    ended: 'exited with 0',
    exit_code: 0,
    revisions: 1,
    output: '',
  });
  const phases = () =>
    stream
      .seen()
      .flatMap(({ phase }) => phase ?? [])
      .slice(-5);
  await expect.poll(phases).toEqual(['running', 'validating', 'revising', 'validating', 'done']);
}

test('a worker whose check fails gets the output, and another go', () => revises('headless'));
suiteNeeding(noTmux, 'in tmux', () => test('so does one in a terminal', () => revises('tmux')));

test('after max_revisions the task fails, and keeps the reply and the output', async () => {
  const bridge = await verifying({ command: NEEDS_FILE, max_revisions: 1 });
  expect(await bridge.send('default', 'the same again')).toMatchObject({
    result: 'the same again',
    error: { code: 'verification_failed', message: expect.stringContaining('exited with 3, after 1 revision.') },
    verification: { passed: false, revisions: 1, output: 'not fixed\n' },
  });
  const gaveUp = await bridge.send('default', 'fail cannot');
  expect([gaveUp.error.code, gaveUp.verification]).toEqual(['worker_failed', undefined]);
});

test('promise 6: the command has no token, and its output is bounded and holds no secret', async () => {
  const bridge = await verifying({ command: sh('env; seq 1000000; echo $API_KEY') }, 'headless', {
    API_KEY: 'a-passed-secret',
  });
  const { output } = (await bridge.send('default', 'x')).verification;
  expect(output).toMatch(/BRIDGE_PROJECT=.*\[… cut …\].*1000000\n\[secret\]\n$/s);
  expect(output).not.toMatch(/TOKEN|a-passed-secret/);
  expect(output.length).toBeLessThan(5100);
});

test.each([
  [['no-such-program'], /could not be run/],
  [sh('sleep 600 & echo $! >>pids; wait'), /timed out after 0.5 s/],
])('promise 7: %j fails the check, and leaves no process', async (command, ended) => {
  const bridge = await verifying({ command, timeout: '500ms', max_revisions: 0 });
  expect((await bridge.send('default', 'x')).verification).toMatchObject({
    passed: false,
    ended: expect.stringMatching(ended),
  });
  expect(pidsOf(bridge)().filter(isRunning)).toEqual([]);
});

test('promise 4: a cancel during the check ends it, and keeps the reply', async () => {
  const bridge = await verifying({ command: WAITS });
  const id = await bridge.queue('default', 'the reply');
  await expect.poll(pidsOf(bridge)).toHaveLength(1);
  expect((await bridge.task(id)).result).toBeUndefined();
  expect(await bridge.cancel(id)).toMatchObject({ status: 'cancelled', result: 'the reply' });
  await expect.poll(() => pidsOf(bridge)().filter(isRunning)).toEqual([]);
});

test('promise 2: a reply that is being checked outlives its worker and a restart', async () => {
  const bridge = await verifying({ command: WAITS });
  const { task_id } = await bridge.delegate('t', 'the reply', { wait_s: 0 });
  await expect.poll(pidsOf(bridge)).toHaveLength(1);
  await bridge.restart();
  await expect.poll(() => pidsOf(bridge)().map(isRunning)).toEqual([false, true]);
  writeFileSync(join(bridge.box.project, 'go'), '');
  expect(await bridge.end(task_id)).toMatchObject({ result: 'the reply', verification: { passed: true } });
});

test('an attached worker hears of the task again only to revise it', async () => {
  const verify = { command: sh(`${WAITS[2]}; ${NEEDS_FILE[2]}`) };
  const { bridge, worker, id } = await bridgeWithTask({ tiers: { remote: { host: 'attached', verify } } });
  for (const _ of [1, 2]) expect((await worker.reply(id, 'first')).body).toMatchObject({ phase: 'validating' });
  expect(await worker.reply(id, 'other')).toEqual(refusal(409, 'conflict', /being checked/));
  expect((await worker.get('/inbox?wait_s=0')).status).toBe(204);
  writeFileSync(join(bridge.box.project, 'go'), '');
  expect(await worker.inbox()).toEqual({
    task_id: id,
    message: 'the task',
    news: expect.stringContaining('not fixed'),
  });
  writeFileSync(join(bridge.box.project, 'fixed'), '');
  await worker.reply(id, 'first');
  expect(await bridge.end(id)).toMatchObject({ status: 'done', verification: { revisions: 1 } });
});

test('a reply that came in time is not failed by the deadline while it is checked', async () => {
  const bridge = await startBridge((box) => ({
    tiers: {
      t: box.scripted('headless', { verify: { command: ['sh', '-c', 'until [ -e go ]; do sleep 0.02; done'] } }),
    },
  }));
  const id = await bridge.queue('default', 'x', { timeout_s: 60 });
  await bridge.reachesPhase(id, 'validating');
  bridge.clock.jump(61_000);
  writeFileSync(join(bridge.box.project, 'go'), '');
  expect((await bridge.end(id)).outcome).toBe('replied');
});
