import { describe, expect, test } from 'vitest';
import { ATTACHED, bridgeWithTask, startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { hostSuite } from '../../support/host-suite.ts';

describe('the attached host', () => {
  hostSuite('attached', () => ({ panes: () => [] }));

  test('the inbox gives the same task until it ends, and then 204', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    expect(await worker.inbox()).toEqual({ task_id: id, message: 'the task' });
    expect(await bridge.session(worker.name)).toMatchObject({ guarded: false, state: 'busy' });
    await worker.reply(id, 'done');
    expect(await worker.get('/inbox?wait_s=0')).toEqual({ status: 204 });
  });

  test('each call renews the lease, and its expiry during a task is worker_lost', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    for (let calls = 0; calls < 3; calls++) {
      bridge.clock.jump(45_000);
      expect(await worker.task(id)).toMatchObject({ phase: 'running' });
    }
    bridge.clock.jump(60_000);
    expect(await bridge.end(id)).toMatchObject({ error: { code: 'worker_lost' } });
    expect(await bridge.session(worker.name)).toMatchObject({
      state: 'blocked',
      reason: expect.stringContaining('lease'),
    });

    await worker.reply(id, 'slow, but done');
    expect(await bridge.task(id)).toMatchObject({ late_reply: { result: 'slow, but done' } });
    const next = await bridge.queue(worker.name, 'next');
    expect(await worker.inbox()).toMatchObject({ task_id: next });
  });

  test('the lease does not run out while a call is open, and runs again from its end', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    const lease = async () => JSON.parse(await bridge.store.get(`worker:${worker.name}`)).run.lease.until;
    const waiting = worker.get(`/tasks/${id}?wait_s=200`);
    await expect.poll(lease).toBeGreaterThan(bridge.clock.now() + 100_000);
    bridge.clock.jump(200_000);
    expect((await waiting).body).toMatchObject({ phase: 'running' });
    bridge.clock.jump(60_000);
    expect(await bridge.end(id)).toMatchObject({ error: { code: 'worker_lost' } });
  });

  test('a short call does not cut the lease that a longer one holds', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    const asking = worker.post(`/tasks/${id}/questions`, { question: 'which?', wait_s: 200 });
    await bridge.reachesPhase(id, 'waiting');
    await worker.get(`/tasks/${id}?wait_s=0.01`);
    bridge.clock.jump(150_000);
    await bridge.answer(await bridge.task(id), { answer: 'that', wait_s: 0 });
    expect((await asking).body.answer).toBe('that');
  });

  test("an MCP page leaves room for a result's other fields", async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    await worker.reply(id, 'x'.repeat(30_000), { data: { note: 'y'.repeat(6000) } });
    const [{ text }] = (await (await bridge.mcp()).callTool({ name: 'bridge_status', arguments: { task_id: id } }))
      .content;
    expect([text.slice(0, 15), text.length < 10_100]).toEqual(['{"next_offset":', true]);
  });

  test('a reply that is repeated with its keys in another order is the same reply', async () => {
    const { worker, id } = await bridgeWithTask();
    await worker.reply(id, 'done', { data: { a: 1, b: { c: 2, d: 3 } } });
    expect((await worker.reply(id, 'done', { data: { b: { d: 3, c: 2 }, a: 1 } })).status).toBe(200);
    expect((await worker.reply(id, 'done', { data: { a: 2 } })).status).toBe(409);
  });

  test('a worker pages through its task without naming it', async () => {
    const { worker } = await bridgeWithTask();
    expect((await worker.get('/tasks?offset=4&limit=2')).body.tasks).toMatchObject([{ message: 'ta', next_offset: 6 }]);
  });

  test('promise 2: a result that had to share its page is still unread', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    const short = await bridge.queue(worker.name, 'short');
    await worker.reply(id, 'x'.repeat(9000));
    await worker.reply((await worker.inbox()).task_id, 'brief');
    await (await bridge.mcp()).callTool({ name: 'bridge_wait', arguments: { task_ids: [id, short] } });
    expect((await bridge.get('/tasks')).body.tasks).toMatchObject([{ task_id: id }]);
  });

  test('the time that the daemon was down does not count against the lease', async () => {
    const { bridge, worker, id } = await bridgeWithTask({ storage: { url: 'lmdb' } });
    await bridge.restart({ meanwhile: () => bridge.clock.jump(600_000) });
    await worker.reply(id, 'still here');
    expect(await bridge.task(id)).toMatchObject({ result: 'still here' });
  });

  test('stopping a worker ends its wait on the inbox', async () => {
    const bridge = await startBridge(ATTACHED);
    const worker = await bridge.attach();
    const waiting = worker.get('/inbox?wait_s=50');
    await bridge.stop(worker.name);
    expect(await waiting).toEqual(refusal(401, 'unauthorized'));
  });

  test('an attached tier cannot start on first use', async () => {
    const bridge = await startBridge(ATTACHED);
    expect(await bridge.post('/sessions/default/messages', { message: 'x' })).toEqual(
      refusal(404, 'unknown_session', /attached/),
    );
  });
});
