import { expect, test } from 'vitest';
import { ATTACHED, startBridge } from '../support/bridge.ts';
import { tasksClient } from '../support/tasks-extension.ts';

async function start() {
  const bridge = await startBridge({ ...ATTACHED, storage: { url: 'lmdb' } });
  const worker = await bridge.attach();
  const lead = tasksClient(bridge);
  return {
    bridge,
    worker,
    lead,
    send: (more) => lead.call('bridge_send', { session: worker.name, message: 'm', ...more }),
  };
}

test.each([
  ['done', 'replied'],
  ['failed', 'failed'],
])('a send is an MCP task, which outlives a restart and completes with a reply of %s', async (status, outcome) => {
  const { bridge, worker, lead, send } = await start();
  const { taskId, ...made } = await send();
  expect(made).toMatchObject({ resultType: 'task', status: 'working' });
  await worker.inbox();
  await bridge.restart();
  expect(await lead.get(taskId)).toMatchObject({ status: 'working', statusMessage: 'running' });
  await worker.reply(taskId, 'the result', { status });
  expect(await lead.get(taskId)).toMatchObject({
    status: 'completed',
    result: { structuredContent: { task_id: taskId, outcome, result: 'the result' } },
  });
  expect((await bridge.get('/tasks')).body.tasks).toEqual([]);
});

test('cancelling the MCP task cancels the task', async () => {
  const { bridge, lead, send } = await start();
  const { taskId } = await send();
  await lead.cancel(taskId);
  expect([(await lead.get(taskId)).status, (await bridge.task(taskId)).status]).toEqual(['cancelled', 'cancelled']);
  expect((await lead.get('none')).error.code).toBe(-32602);
});

test('a refusal, an answer within wait_s, and a client without the extension are all plain', async () => {
  const { bridge, worker, send } = await start();
  expect(await send({ session: 'none' })).toMatchObject({ isError: true });
  const sending = send({ wait_s: 30 });
  await worker.reply((await worker.inbox()).task_id, 'quick');
  expect(await sending).toMatchObject({ resultType: 'complete', structuredContent: { result: 'quick' } });

  const plain = tasksClient(bridge, { declares: false });
  const { structuredContent } = await plain.call('bridge_send', { session: worker.name, message: 'm', wait_s: 0 });
  expect(structuredContent).toMatchObject({ outcome: 'queued' });
  expect(await tasksClient(bridge, { token: worker.token }).get(structuredContent.task_id)).toHaveProperty('error');
});
