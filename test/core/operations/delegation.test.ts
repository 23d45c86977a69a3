import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { isRunning } from '../../support/sandbox.ts';
import { script } from '../../support/texts.ts';

async function start(settings = {}) {
  const bridge = await startBridge((box) => ({
    tiers: {
      boss: { host: 'attached', delegates_to: ['coder', 'boss'] },
      coder: box.scripted('headless', { description: 'Codes.', delegates_to: ['reader', 'coder'], max_turns: 40 }),
      reader: box.scripted('headless', { delegates_to: ['coder', 'picky'] }),
      picky: box.scripted('headless', { requires_context: true }),
    },
    ...settings,
  }));
  const { box } = bridge;
  const sessions = async () => (await bridge.get('/sessions')).body.sessions;
  const allGone = () =>
    expect.poll(async () => [await sessions(), box.journal('started').filter(isRunning)]).toEqual([[], []]);
  const release = async ({ session }) => process.kill((await bridge.session(session)).pid, 'SIGUSR2');
  const holding = (count) =>
    expect.poll(() => box.journal('task').filter((task) => task === 'hold')).toHaveLength(count);
  return { bridge, box, sessions, allGone, release, holding };
}

const later = (target, task) => ['delegate', { target, task, wait_s: 0 }];

test('a fresh child does the job and is stopped, and every door echoes the delegation', async () => {
  const { bridge, allGone } = await start();
  const expected = {
    result: 'the job',
    tier: 'coder',
    delegation: { action: 'delegate', target: 'coder', task: 'the job', max_turns: -1, context: [] },
    directives: [{ type: 'delegate' }, { type: 'stop_processing' }],
  };
  const first = await bridge.delegate('coder', 'the job', { request_id: 'once' });
  expect(first).toMatchObject(expected);
  const client = await bridge.mcp();
  const call = (name) => client.callTool({ name, arguments: { target: 'coder', task: 'the job' } });
  expect((await call('bridge_delegate')).structuredContent).toMatchObject(expected);
  expect(JSON.parse((await call('entropic.delegate')).content[0].text)).toMatchObject(expected.delegation);
  await allGone();
  expect(await bridge.delegate('coder', 'the job', { request_id: 'once' })).toEqual(first);
  expect(new Set(bridge.box.journal('started')).size).toBe(3);
});

test('a caller is offered its own targets, and is refused any other', async () => {
  const { bridge, box, holding } = await start({ limits: { delegation_depth: 3 } });
  const targets = async (token) => {
    const { tools } = await (await bridge.mcp(token)).listTools();
    return tools.find(({ name }) => name === 'bridge_delegate')?.inputSchema.properties.target;
  };
  expect(await targets()).toMatchObject({
    enum: ['coder', 'reader', 'picky'],
    description: expect.stringContaining('coder: Codes.'),
  });
  await bridge.delegate('coder', script(later('reader', 'hold'), ['rest']), { wait_s: 0 });
  await holding(1);
  const [coder, reader] = box.journal('token');
  expect([(await targets(coder)).enum, (await targets(reader)).enum]).toEqual([['reader'], ['picky']]);
  for (const [token, target] of [
    [coder, 'coder'],
    [coder, 'picky'],
    [reader, 'coder'],
  ]) {
    expect(await bridge.as(token).post('/delegations', { target, task: 'x' })).toEqual(refusal(403, 'forbidden'));
  }
  expect(await bridge.post('/delegations', { target: 'boss', task: 'x' })).toEqual(
    refusal(400, 'invalid_request', /attached/),
  );
  expect(await bridge.post('/delegations', { target: 'none', task: 'x' })).toEqual(refusal(404, 'unknown_tier'));
});

test('at the depth limit the tool is not listed, and a call is refused', async () => {
  const { bridge, box, holding } = await start();
  await bridge.delegate('coder', script(later('reader', 'hold'), ['rest']), { wait_s: 0 });
  await holding(1);
  const token = box.journal('token')[1];
  const { tools } = await (await bridge.mcp(token)).listTools();
  expect(tools.map(({ name }) => name)).toEqual(['bridge_ask', 'bridge_reply', 'bridge_status']);
  const deeper = { target: 'picky', task: 'x', context: [{ path: 'a' }] };
  expect(await bridge.as(token).post('/delegations', deeper)).toEqual(refusal(422, 'depth_exceeded'));
});

test('context is checked before anything starts, and opens the first prompt', async () => {
  const { bridge, box } = await start();
  writeFileSync(join(box.project, 'a.txt'), 'one\ntwo\nthree');
  writeFileSync(join(box.home, 'secret'), 'x');
  symlinkSync(box.home, join(box.project, 'link'));
  const attempt = (context) => bridge.post('/delegations', { target: 'picky', task: 'the job', context });
  for (const context of [undefined, [], [{ note: 'no path' }]]) {
    expect(await attempt(context)).toEqual(refusal(422, 'requires_context', /Send `context`/));
  }
  for (const [entry, cause] of [
    [{ path: 'missing' }, /does not exist/],
    [{ path: 'a\0' }, /does not exist/],
    [{ path: '.' }, /not a file/],
    [{ path: '../home/secret' }, /out of the project/],
    [{ path: 'link/secret' }, /out of the project/],
    [{ path: 'a.txt', lines: '2-4' }, /has 3 lines/],
    ...['3-2', '0', 'all', '-1'].map((lines) => [{ path: 'a.txt', lines }, /bad range/]),
    [{ path: 'a.txt', lines: '4-' }, /has 3 lines/],
    [{ path: 'a.txt#L3-L2' }, /bad range/],
    [{ path: 'a.txt:1', lines: '2' }, /names other lines/],
    [{ path: '@../home/secret:1' }, /out of the project/],
  ]) {
    expect(await attempt([entry])).toEqual(refusal(400, 'invalid_request', cause));
  }
  expect([box.journal('started'), (await bridge.get('/tasks')).body.tasks]).toEqual([[], []]);
  const { body } = await attempt([{ path: join(box.project, 'a.txt'), lines: '2-3', note: 'look here' }]);
  expect(body.result).toBe('Context. Read these files first:\n- a.txt (lines 2-3): look here\n\nthe job');
});

test('a place in a file may be pasted from another program, and a file that has such a name wins', async () => {
  const { bridge, box } = await start();
  for (const name of ['a.txt', 'a b.txt', 'a.txt:3', '@b.txt', 'b.txt'])
    writeFileSync(join(box.project, name), '1\n2\n3\n');
  const readings = {
    'a.txt (lines 1-2)': [
      'a.txt#L1-L2',
      '@a.txt#L1-2',
      'a.txt#L1C3-L2C5',
      'a.txt:L1-L2',
      'a.txt:1..2',
      'a.txt:1\u20132',
      '`a.txt:1-2` ',
      'a.txt (lines 1-2)',
    ],
    'a.txt (lines 2)': ['a.txt#L2', 'a.txt:2:3', 'a.txt:2:', 'a.txt(2,3)'],
    'a.txt (lines 2-)': ['a.txt:2-'],
    'a.txt (lines 1,3)': ['a.txt:1,3'],
    'a.txt': ['@a.txt', '~/../project/a.txt'],
    'a b.txt (lines 1)': [`file://${box.project}/a%20b.txt#L1`],
    'a.txt:3': ['a.txt:3', '@a.txt:3'],
    '@b.txt (lines 1)': ['@b.txt:1'],
  };
  const context = Object.values(readings).flatMap((paths) => paths.map((path) => ({ path })));
  const lead = await bridge.mcp();
  const answer = await lead.callTool({ name: 'bridge_delegate', arguments: { target: 'picky', task: 'x', context } });
  expect(answer.structuredContent.result.split('\n').slice(1, -2)).toEqual(
    Object.entries(readings).flatMap(([read, paths]) => paths.map(() => `- ${read}`)),
  );
  const { body } = await bridge.post('/delegations', { target: 'picky', task: 'x', context: [{ path: 'a.txt#top' }] });
  expect(body.error.hint).toContain('a.txt:10-40');
});

test("a caller can lower the tier's max_turns but not raise it, and running out keeps the last message", async () => {
  const { bridge, box } = await start();
  for (const max_turns of [undefined, -1, 5, 500]) await bridge.delegate('coder', 'x', { max_turns });
  expect(box.journal('turnsLeft')).toEqual([40, 40, 5, 40]);
  expect(await bridge.post('/delegations', { target: 'coder', task: 'x', max_turns: 0 })).toEqual(
    refusal(400, 'invalid_request'),
  );
  expect((await bridge.delegate('coder', 'spent so far')).error).toMatchObject({
    code: 'max_turns_exceeded',
    last_message: 'so far',
  });
});

test("promise 1: a parent that ends its turn is not nudged, and is woken with its child's result", async () => {
  const { bridge, box, release, holding, allGone } = await start();
  const { task_id, session } = await bridge.delegate('coder', script(later('reader', 'hold'), ['rest'], ['reply']), {
    wait_s: 0,
  });
  await holding(1);
  await expect.poll(() => bridge.store.get(`worker:${session}`)).not.toContain('"turn"');
  expect(await bridge.task(task_id)).toMatchObject({ phase: 'running:reader', outcome: 'working' });
  const [child] = box.journal('did_delegate');
  expect(child.parent_id).toBe(task_id);
  await release(child);
  expect((await bridge.end(task_id)).result).toContain('--- begin result ---\nheld\n');
  expect(box.journal('prompt').filter((prompt) => prompt.includes('still open'))).toEqual([]);
  await allGone();
  expect((await bridge.get('/tasks')).body.tasks).toEqual([]);
});

test('a parent that waited for the result itself is not told again', async () => {
  const { bridge, box } = await start();
  await bridge.delegate(
    'coder',
    script(['delegate', { target: 'reader', task: 'looked up' }], ['rest'], ['reply', 'done']),
  );
  expect(box.journal('did_delegate')).toMatchObject([{ result: 'looked up' }]);
  expect(box.journal('prompt').at(-1)).toContain('still open');
});

test.each(['cancel', 'deadline', 'death', 'stop'])(
  'promise 4: a %s reaches every descendant, and leaves no process',
  async (end) => {
    const { bridge, box, allGone } = await start({ limits: { delegation_depth: 3 } });
    writeFileSync(join(box.project, 'a'), '');
    const deepest = ['delegate', { target: 'picky', task: 'hold', context: [{ path: 'a' }], wait_s: 0 }];
    const task = script(later('reader', script(deepest, ['hold'])), later('reader', 'queued'), ['hold']);
    const root = await bridge.delegate('coder', task, { wait_s: 0, timeout_s: 100 });
    await expect.poll(() => box.journal('did_delegate')).toHaveLength(3);
    if (end === 'cancel') await bridge.cancel(root.task_id);
    if (end === 'deadline') bridge.clock.jump(100_000);
    if (end === 'death') process.kill(box.journal('started')[0], 'SIGKILL');
    if (end === 'stop') expect((await bridge.stop(root.session)).status).toBe(204);
    await bridge.end(root.task_id);
    for (const { task_id } of box.journal('did_delegate'))
      expect(await bridge.task(task_id)).toMatchObject({ status: 'cancelled' });
    await allGone();
    expect(box.journal('task')).not.toContain('queued');
  },
);

test('promise 8: delegations over the cap queue in order, and a child needs no place of its own', async () => {
  const { bridge, box, release, holding, allGone } = await start({ worker: { max: 1 } });
  const first = await bridge.delegate(
    'coder',
    script(later('reader', 'hold'), later('reader', 'sibling'), ['rest'], ['rest'], ['reply', 'first']),
    { wait_s: 0 },
  );
  const queued = [];
  for (const task of ['second', 'dropped', 'third']) queued.push(await bridge.delegate('coder', task, { wait_s: 0 }));
  await holding(1);
  await expect.poll(() => box.journal('did_delegate')).toHaveLength(2);
  expect([queued.map(({ phase }) => phase), box.journal('started').length]).toEqual([
    ['queued', 'queued', 'queued'],
    2,
  ]);
  expect(await bridge.post(`/sessions/${queued[0].session}/messages`, { message: 'x' })).toEqual(
    refusal(409, 'conflict'),
  );
  await bridge.cancel(queued[1].task_id);
  await release(box.journal('did_delegate')[0]);
  const { body } = await bridge.post('/tasks/wait', {
    task_ids: [first, ...queued].map(({ task_id }) => task_id),
    mode: 'all',
  });
  expect(body.tasks.map(({ result }) => result)).toEqual(['first', 'second', undefined, 'third']);
  expect(box.journal('task').filter((task) => !task.startsWith('script'))).toEqual([
    'hold',
    'sibling',
    'second',
    'third',
  ]);
  await allGone();

  await bridge.spawn('coder');
  expect(await bridge.post('/delegations', { target: 'coder', task: 'x' })).toEqual(
    refusal(429, 'at_capacity', /never/),
  );
});

test('promise 2: a queued delegation outlives a restart', async () => {
  const { bridge, holding } = await start({ worker: { max: 1 } });
  const [running, queued] = [
    await bridge.delegate('coder', 'hold', { wait_s: 0 }),
    await bridge.delegate('coder', 'next', { wait_s: 0 }),
  ];
  await holding(1);
  await bridge.restart();
  expect([(await bridge.end(running.task_id)).error.code, (await bridge.end(queued.task_id)).result]).toEqual([
    'worker_lost',
    'next',
  ]);
});

test('a worker reaches its children, and only while it has a task', async () => {
  const { bridge } = await start();
  const [boss, other] = [await bridge.attach('boss'), await bridge.attach('boss')];
  expect(await boss.post('/delegations', { target: 'coder', task: 'x' })).toEqual(refusal(409, 'conflict'));
  const own = await bridge.queue(boss.name, 'task');
  await boss.inbox();
  const { task_id, message } = await boss.delegate('coder', 'hold', { wait_s: 0 });
  expect(message).toBeUndefined();
  for (const attempt of [other.get(`/tasks/${task_id}`), boss.reply(task_id, 'x'), boss.post(`/tasks/${own}/cancel`)]) {
    expect(await attempt).toEqual(refusal(403, 'forbidden'));
  }
  expect(await boss.cancel(task_id)).toMatchObject({ status: 'cancelled' });
  expect(await bridge.task(own)).toMatchObject({ phase: 'running' });
});
