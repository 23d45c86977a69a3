import { expect, test } from 'vitest';
import { memoryStore } from '../../../src/adapters/storage/memory.ts';
import { BridgeError } from '../../../src/core/util/errors.ts';
import { ATTACHED, bridgeWithTask, startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';

const MINUTE = 60_000;
const listed = async (bridge) => (await bridge.get('/tasks')).body.tasks.map((task) => task.task_id);

test('promise 2: a wait that runs out leaves the task running', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  expect(await bridge.get(`/tasks/${id}?wait_s=0.05`)).toMatchObject({ status: 202, body: { outcome: 'working' } });
  await worker.reply(id, 'later');
  expect(await bridge.get(`/tasks/${id}`)).toMatchObject({ status: 200, body: { result: 'later' } });
});

test('promise 2: a caller that hangs up leaves the task running, and its result unread', async () => {
  const bridge = await startBridge({ ...ATTACHED, limits: { open_waits: 1 } });
  const worker = await bridge.attach();
  const hangUp = new AbortController();
  const sending = bridge.post(`/sessions/${worker.name}/messages`, { message: 'x' }, { signal: hangUp.signal });
  await expect.poll(() => listed(bridge)).toHaveLength(1);
  const [id] = await listed(bridge);
  hangUp.abort();
  await expect(sending).rejects.toThrow();
  // The one place for a wait comes free when the daemon has noticed.
  await expect.poll(async () => (await worker.get('/inbox?wait_s=1')).status).toBe(200);
  await worker.reply(id, 'kept');
  expect(await listed(bridge)).toEqual([id]);
  expect(await bridge.task(id)).toMatchObject({ result: 'kept' });
});

test('promise 2: a reply after the end is kept as late_reply, and shows as unread', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  await bridge.cancel(id);
  expect(await listed(bridge)).toEqual([]);
  for (let repeats = 0; repeats < 2; repeats++) {
    expect(await worker.reply(id, 'too late', { data: { a: 1 } })).toMatchObject({
      status: 200,
      body: { outcome: 'cancelled' },
    });
  }
  expect(await worker.reply(id, 'later still')).toEqual(refusal(409, 'conflict', /not kept/));
  expect(await listed(bridge)).toEqual([id]);
  const task = await bridge.task(id);
  expect([task.outcome, task.result, task.late_reply]).toEqual([
    'cancelled',
    undefined,
    { result: 'too late', data: { a: 1 } },
  ]);
});

test('promise 2: while the store fails nothing is acknowledged, and results can still be read', async () => {
  const inner = memoryStore();
  let broken = false;
  const store = {
    ...inner,
    commit: (commit) =>
      broken ? Promise.reject(new BridgeError('storage_unavailable', 'full')) : inner.commit(commit),
  };
  const bridge = await startBridge(ATTACHED, { store });
  const worker = await bridge.attach();
  const [done, open] = [await bridge.queue(worker.name, 'one'), await bridge.queue(worker.name, 'two')];
  await worker.reply((await worker.inbox()).task_id, 'first');
  await worker.inbox();

  broken = true;
  expect(await bridge.post(`/sessions/${worker.name}/messages`, { message: 'three' })).toEqual(
    refusal(503, 'storage_unavailable'),
  );
  expect(await worker.reply(open, 'second')).toEqual(refusal(503, 'storage_unavailable'));
  expect(await bridge.task(done)).toMatchObject({ result: 'first' });
  broken = false;
  expect((await listed(bridge)).sort()).toEqual([done, open].sort());
  expect((await worker.reply(open, 'second')).body).toMatchObject({ outcome: 'replied' });
});

test('promise 4: racing replies, cancels and deadlines have one winner, which everybody sees', async () => {
  const bridge = await startBridge({ tiers: ATTACHED.tiers });
  const worker = await bridge.attach();
  const winners = new Set();
  for (let round = 0; round <= 30; round++) {
    const id = await bridge.queue(worker.name, 'race', { timeout_s: 10 });
    await worker.inbox();
    const racers = [
      async () => (await bridge.reply(id, 'reply')).body,
      () => bridge.cancel(id),
      async () => {
        bridge.clock.jump(10_000);
        return bridge.end(id);
      },
    ];
    // On a busy machine the deadline can lose every open race, so in the last round it has a head start.
    if (round === 30) await racers[2]();
    const views = await Promise.all([0, 1, 2].map((place) => racers[(round + place) % 3]()));
    const final = await bridge.task(id);
    for (const view of views) expect([view.outcome, view.finished_at]).toEqual([final.outcome, final.finished_at]);
    expect(final.outcome === 'replied' ? final.result : final.late_reply.result).toBe('reply');
    winners.add(final.outcome);
  }
  expect(winners).toContain('failed');
});

test('promise 4: a second, different reply does not replace the first', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const statuses = [];
  for (const result of ['first', 'first', 'second']) statuses.push((await worker.reply(id, result)).status);
  expect(statuses).toEqual([200, 200, 409]);
  expect(await bridge.cancel(id)).toMatchObject({
    outcome: 'replied',
    result: 'first',
    late_reply: { result: 'second' },
  });
});

test('the deadline runs from delivery, not from the send', async () => {
  const bridge = await startBridge(ATTACHED);
  const worker = await bridge.attach();
  const id = await bridge.queue(worker.name, 'x', { timeout_s: 30 });
  bridge.clock.jump(60 * MINUTE);
  await worker.inbox();
  bridge.clock.jump(20_000);
  expect((await bridge.get(`/tasks/${id}?wait_s=0.05`)).body).toMatchObject({ phase: 'running' });
  bridge.clock.jump(10_000);
  expect(await bridge.end(id)).toMatchObject({ error: { code: 'deadline_exceeded' } });
});

test('a queued task can be cancelled but not answered', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const [second, third] = [await bridge.queue(worker.name, 'second'), await bridge.queue(worker.name, 'third')];
  expect(await bridge.reply(second, 'early')).toEqual(refusal(409, 'conflict', /not been delivered/));
  await bridge.cancel(second);
  await worker.reply(id, 'done');
  expect(await worker.inbox()).toMatchObject({ task_id: third });
});

test("clear cancels one session's tasks and no other's", async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const queued = await bridge.queue(worker.name, 'queued');
  const other = await bridge.queue((await bridge.attach()).name, 'other');
  await bridge.post(`/sessions/${worker.name}/clear`);
  const { tasks } = (await bridge.post('/tasks/wait', { task_ids: [id, queued, other], wait_s: 0 })).body;
  expect(tasks.map(({ status }) => status)).toEqual(['cancelled', 'cancelled', 'queued']);
  expect(tasks[0].finished_at).toBe(tasks[1].finished_at);
});

test('a wait for any returns on the first end, and a wait for all on the last', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const task_ids = [id, await bridge.queue(worker.name, 'second')];
  const [any, all] = ['any', 'all'].map((mode) => bridge.post('/tasks/wait', { task_ids, mode }));
  await worker.reply(id, 'one');
  expect((await any).body.tasks.map(({ status }) => status)).toEqual(['done', 'queued']);
  await bridge.cancel(task_ids[1]);
  expect((await all).body.tasks.map(({ status }) => status)).toEqual(['done', 'cancelled']);
});

test('racing retries of one request_id make one task, which outlives its worker', async () => {
  const bridge = await startBridge({ tiers: ATTACHED.tiers });
  const { name } = await bridge.attach();
  const request_id = '../a:b?$\ud800';
  const ids = await Promise.all(Array.from({ length: 10 }, () => bridge.queue(name, 'once', { request_id })));
  expect([...new Set(ids)]).toEqual(await listed(bridge));
  await bridge.stop(name);
  expect(await bridge.send(name, 'once', { request_id })).toMatchObject({ task_id: ids[0], outcome: 'cancelled' });
});

test('the Idempotency-Key header is the request_id', async () => {
  const { bridge, worker, id } = await bridgeWithTask({}, { request_id: 'key' });
  const send = (body) =>
    bridge.post(`/sessions/${worker.name}/messages`, { wait_s: 0, ...body }, { headers: { 'idempotency-key': 'key' } });
  expect((await send({ message: 'the task' })).body.task_id).toBe(id);
  expect(await send({ message: 'the task', timeout_s: 5 })).toEqual(refusal(409, 'conflict'));
  expect(await send({ message: 'the task', request_id: 'other' })).toEqual(refusal(400, 'invalid_request', /twice/));
});

test('a task expires 15 minutes after its maker first read it, and frees its request_id', async () => {
  const { bridge, worker, id } = await bridgeWithTask({}, { request_id: 'key' });
  await worker.reply(id, 'result');
  await Promise.all([worker.task(id), listed(bridge)]);
  bridge.clock.jump(60 * MINUTE);
  expect(await bridge.task(id)).toMatchObject({ result: 'result' });
  bridge.clock.jump(14 * MINUTE);
  expect(await bridge.task(id)).toMatchObject({ result: 'result' });
  bridge.clock.jump(MINUTE);
  expect(await bridge.get(`/tasks/${id}`)).toEqual(refusal(404, 'unknown_task'));
  await expect.poll(() => bridge.store.get(`task:${id}`)).toBeUndefined();
  expect(await bridge.queue(worker.name, 'another', { request_id: 'key' })).not.toBe(id);
  // Its texts last as long as its history.
  bridge.clock.jump(7 * 86_400_000);
  await expect
    .poll(() => Promise.all(['task', 'message', 'reply'].map((kind) => bridge.store.get(`${kind}:${id}`))))
    .toEqual([undefined, undefined, undefined]);
});

test('an unread task expires after 7 days, and an unfinished one never', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const unfinished = await bridge.queue(worker.name, 'second');
  await worker.reply(id, 'result');
  bridge.clock.jump((7 * 24 * 60 - 1) * MINUTE);
  expect(await listed(bridge)).toEqual([id, unfinished]);
  bridge.clock.jump(MINUTE);
  expect(await listed(bridge)).toEqual([unfinished]);
});

test('promise 8: a queue is bounded', async () => {
  const { bridge, worker } = await bridgeWithTask({ limits: { queued_tasks: 2 } });
  for (const message of ['one', 'two']) await bridge.queue(worker.name, message);
  expect(await bridge.post(`/sessions/${worker.name}/messages`, { message: 'three' })).toEqual(
    refusal(429, 'queue_full'),
  );
});

test('promise 8: open waits are bounded, and a refused send makes no task', async () => {
  const { bridge, worker, id } = await bridgeWithTask({ limits: { open_waits: 1 } });
  const waits = [1, 2].map(() => bridge.get(`/tasks/${id}?wait_s=50`));
  expect(await Promise.race(waits)).toEqual(refusal(429, 'at_capacity'));
  expect(await bridge.post(`/sessions/${worker.name}/messages`, { message: 'x' })).toEqual(refusal(429, 'at_capacity'));
  expect(await listed(bridge)).toEqual([id]);
  await worker.reply(id, 'done');
  expect((await Promise.all(waits)).map(({ status }) => status).sort()).toEqual([200, 429]);
});

test("promise 5: a reply's data comes back whole", async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const data = '{"__proto__":{"a":1},"constructor":{"prototype":2},"lone":"\\ud800","n":"123"}';
  await worker.post(`/tasks/${id}/reply`, `{"result":"","data":${data}}`);
  const task = await bridge.task(id);
  expect([task.result, JSON.stringify(task.data)]).toEqual(['', data]);
});
