import { describe, expect, test } from 'vitest';
import { ATTACHED, bridgeWithTask, startBridge } from '../support/bridge.ts';
import { refusal } from '../support/client.ts';
import { hostSuite } from '../support/host-suite.ts';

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
