import { expect, test } from 'vitest';
import { KEYS } from '../../src/core/state/keys.ts';
import { readerOf } from '../../src/core/state/transaction.ts';
import { ATTACHED, bridgeWithTask, startBridge } from '../support/bridge.ts';
import { rawClient } from '../support/socket.ts';

const waiting = (bridge, count = 1) => expect.poll(() => bridge.metric('open_waits')).toBe(count);

test('a call over MCP may wait for an hour, and no longer', async () => {
  const { bridge, worker, id } = await bridgeWithTask(
    { tiers: { remote: { host: 'attached', lease: '2h' } } },
    { timeout_s: 7200 },
  );
  const client = await bridge.mcp();
  const read = (wait_s) => client.callTool({ name: 'bridge_status', arguments: { task_id: id, wait_s } });
  expect((await read(3600.5)).structuredContent.error.message).toMatch(/`wait_s`.*3600/);
  const reading = read(3600);
  await waiting(bridge);
  bridge.clock.jump(3_500_000);
  await worker.reply(id, 'at last');
  expect((await reading).structuredContent.result).toBe('at last');
});

test("a long wait keeps an attached worker's lease, a few minutes at a time", async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const leaseLeft = async () =>
    (await readerOf(bridge).get(KEYS.worker(worker.name))).run.lease.until - bridge.clock.now();
  const client = await bridge.mcp(worker.token);
  const reading = client.callTool({ name: 'bridge_status', arguments: { task_id: id, wait_s: 3600 } });
  await expect.poll(leaseLeft).toBeGreaterThan(270_000);
  const held = await leaseLeft();
  expect(held).toBeLessThan(1_000_000);
  for (let step = 0; step < 10; step++) {
    bridge.clock.jump(141_000);
    await expect.poll(leaseLeft).toBeGreaterThan(held - 30_000);
  }
  await worker.reply(id, 'alive');
  expect((await reading).structuredContent.result).toBe('alive');
});

test("a call that comes again with its lead's own id makes no second task, over HTTP and the socket", async () => {
  const bridge = await startBridge(ATTACHED);
  const { name: session } = await bridge.attach();
  const [client, socket] = [await bridge.mcp(), await rawClient(await bridge.socketPath())];
  const input = { session, message: 'm', wait_s: 0 };
  const own = (id) => ({ 'claudecode/toolUseId': id });
  const send = async (_meta, more) =>
    (await client.callTool({ name: 'bridge_send', arguments: { ...input, ...more }, _meta })).structuredContent.task_id;
  const [first, again] = await Promise.all([send(own('a')), send(own('a'))]);
  expect([again, (await socket.call('bridge_send', input, own('a'))).view.task_id]).toEqual([first, first]);
  await Promise.all([send(own('b')), send(own('a'), { message: 'other' }), send(), send()]);
  expect((await bridge.session(session)).queued).toBe(5);
});
