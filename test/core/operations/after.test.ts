import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { running, startInRepo, writing } from '../../support/folder.ts';
import { commandLine } from '../../support/process.ts';
import { OWNER_TOKEN, sandbox } from '../../support/sandbox.ts';
import { script } from '../../support/texts.ts';

async function start(settings) {
  const box = sandbox();
  const tiers = { t: box.scripted('headless', { delegates_to: ['u'] }), u: box.scripted('headless') };
  const bridge = await startBridge({ tiers, ...settings }, { box });
  const queue = async (task, ...after) => (await bridge.delegate('t', task, { wait_s: 0, after })).task_id;
  return { box, bridge, queue };
}

test('a plan runs in order, and each task sees what the earlier ones applied', async () => {
  const { delegate, bridge, read, holding, release } = await startInRepo();
  const first = await delegate(writing({ one: '1' }, ['hold']), { wait_s: 0 });
  const second = await delegate(running('cat one one >two'), { wait_s: 0, after: [first.task_id] });
  const after = [first.task_id, second.task_id];
  const third = await delegate('Read it.', { wait_s: 0, after, context: [{ path: 'two' }] });
  await holding();
  expect(await bridge.task(third.task_id)).toMatchObject({ phase: 'queued', after });
  release();
  expect([(await bridge.end(third.task_id)).result, read('two')]).toEqual([expect.stringContaining('- two'), '11']);
});

test('a task that waits holds no slot, keeps nobody else waiting, and outlasts a restart', async () => {
  const box = sandbox();
  const tiers = { t: box.scripted('headless'), remote: { host: 'attached' } };
  const bridge = await startBridge({ tiers, worker: { max: 1 } }, { box });
  const remote = await bridge.attach();
  const first = await bridge.queue(remote.name, 'first');
  const { task_id, session } = await bridge.delegate('t', 'second', { wait_s: 0, after: [first] });
  expect((await bridge.session(session)).reason).toBe('It is waiting for the tasks before it.');
  const others = await Promise.all(['a', 'b'].map((text) => bridge.delegate('t', text)));
  expect(others.map(({ result }) => result)).toEqual(['a', 'b']);
  await bridge.restart();
  await remote.inbox();
  await remote.reply(first, 'Done.');
  expect((await bridge.end(task_id)).result).toBe('second');
});

test.each([
  ['fails', (bridge, id) => bridge.reply(id, 'No.', { status: 'failed' }), 'failed with worker_failed'],
  ['is cancelled', (bridge, id) => bridge.cancel(id), 'was cancelled'],
])('when a task %s, all that waits for it fails, and no worker starts', async (_, end, words) => {
  const { box, bridge, queue } = await start();
  const first = await queue('hold');
  const second = await queue('second', first);
  const third = await queue('third', second);
  await bridge.reachesPhase(first, 'running');
  await end(bridge, first);
  const errors = [second, third, await queue('late', first)].map(async (id) => (await bridge.end(id)).error);
  expect(await Promise.all(errors)).toEqual(
    [`${first}, which ${words}`, `${second}, which failed with dependency_failed`, `${first}, which ${words}`].map(
      (end) => ({
        code: 'dependency_failed',
        message: `It was to run after task ${end}.`,
      }),
    ),
  );
  await expect.poll(async () => (await bridge.get('/workers')).body.sessions).toEqual([]);
  expect(box.journal('task')).toEqual(['hold']);
});

test('a task that is done already holds nothing up, even once it has expired, and one that waits can be cancelled', async () => {
  const { bridge, queue } = await start();
  const { task_id } = await bridge.delegate('t', 'first');
  bridge.clock.jump(3_600_000);
  await expect.poll(async () => (await bridge.get(`/tasks/${task_id}`)).status).toBe(404);
  expect((await bridge.end(await queue('second', task_id, task_id))).result).toBe('second');

  const held = await queue('hold');
  const waiting = await queue('never', held);
  await bridge.cancel(waiting);
  await bridge.reachesPhase(held, 'running');
  await bridge.reply(held, 'Done.');
  expect((await bridge.task(waiting)).outcome).toBe('cancelled');
});

test('a task is warned if what it waited for was held back', async () => {
  const { delegate } = await startInRepo({ files: { 'a.test.js': 'old' }, tier: { verify: { command: ['true'] } } });
  const { task_id } = await delegate(writing({ 'a.test.js': 'changed' }));
  expect((await delegate('next', { after: [task_id] })).warning).toContain(`task ${task_id} had not been applied`);
});

test("an unknown task, one of another checkout, and another's task are refused", async () => {
  const box = sandbox();
  const { git, bridge, delegate, holding } = await startInRepo({
    box,
    settings: { tiers: { u: box.scripted('headless') } },
    tier: { delegates_to: ['u'] },
  });
  const other = join(box.dir, 'other');
  git('worktree', 'add', '-q', other);
  const { task_id } = await delegate('there', { cwd: other });
  await delegate(script(['hold']), { wait_s: 0 });
  await holding();
  const worker = bridge.as(box.journal('token').at(-1));
  for (const link of [(id) => ({ after: [id] }), (id) => ({ continue: id })]) {
    const post = (caller, target, id) => caller.post('/delegations', { target, task: 'go', ...link(id) });
    expect(await post(bridge, 't', 'nope')).toEqual(refusal(404, 'unknown_task', /nope/));
    expect(await post(bridge, 't', task_id)).toEqual(refusal(400, 'invalid_request', /another project folder/));
    expect(await post(worker, 'u', task_id)).toEqual(refusal(403, 'forbidden', /that it delegated/));
    expect((await delegate('there too', { cwd: other, ...link(task_id) })).outcome).toBe('replied');
  }
});

test('a worker orders and follows up its own children', async () => {
  const { box, bridge, queue } = await start();
  await bridge.reachesPhase(await queue('hold'), 'running');
  const worker = bridge.as(box.journal('token')[0]);
  const first = await worker.delegate('u', 'sh touch first', { wait_s: 0 });
  const second = await worker.delegate('u', 'sh ls', { after: [first.task_id] });
  expect(second.result).toBe('first\n');
  expect(await worker.delegate('u', 'More.', { continue: second.task_id })).toMatchObject({
    result: 'More.',
    continues: second.task_id,
    resumed: true,
  });
  expect(box.journal('resumed')).toHaveLength(1);
});

test('the command line takes the start of an id for --after and --continue', async () => {
  const { box, bridge } = await start();
  const bridged = commandLine(box, { env: { BRIDGED_URL: bridge.url(), BRIDGED_TOKEN: OWNER_TOKEN } });
  const ids = [(await bridge.delegate('t', 'one')).task_id, (await bridge.delegate('t', 'two')).task_id];
  const [one, two] = ids.map((id) => id.slice(0, 8));
  const task = await bridged.json([
    'delegate',
    't',
    'sh touch made; exit',
    '--after',
    one,
    '--after',
    two,
    '--continue',
    two,
  ]);
  expect([task.after, task.continues, existsSync(join(box.project, 'made'))]).toEqual([ids, ids[1], true]);
});
