import { expect, test } from 'vitest';
import { ATTACHED, bridgeWithTask, startBridge } from '../support/bridge.ts';
import { refusal } from '../support/client.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';

const brief = ({ event, phase, state, removed }) => `${event} ${removed ? 'removed' : (phase ?? state)}`;

test('every phase and state is seen in order, with no text', async () => {
  const bridge = await startBridge((box) => ({ tiers: { t: box.scripted('headless') } }));
  const stream = await bridge.events();
  await bridge.spawn('t', { name: 'default' });
  await bridge.send('default', 'private words');
  await bridge.reachesState('default', 'idle');
  await bridge.stop('default');
  await expect.poll(() => stream.seen().map(brief)).toContain('worker removed');
  const of = (kind) => stream.seen().filter(({ event }) => event === kind);
  expect(of('task').map(({ phase }) => phase)).toEqual(['queued', 'delivering', 'running', 'done']);
  expect(of('worker').map(({ state }) => state)).toEqual(['starting', 'idle', 'busy', 'idle', 'gone', 'gone']);
  expect(stream.text()).not.toContain('private');
});

test('a filter passes one task, from its present state on, or one session', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const other = await bridge.attach();
  const [ofTask, ofSession] = [await bridge.events(`?task_id=${id}`), await bridge.events(`?session=${other.name}`)];
  await bridge.queue(worker.name, 'neither');
  await worker.reply(id, 'done');
  await bridge.queue(other.name, 'theirs');
  await expect.poll(() => ofSession.seen()).toMatchObject([{ session: other.name, phase: 'queued' }]);
  await expect.poll(() => ofTask.seen().map(brief)).toEqual(['task running', 'task done']);
  expect(await bridge.get('/events?task_id=none')).toEqual(refusal(404, 'unknown_task'));
  for (const path of ['/events', '/metrics']) expect(await worker.get(path)).toEqual(refusal(403, 'forbidden'));
});

test('Last-Event-ID resumes, or says that the client must read again', async () => {
  const { bridge, worker, id } = await bridgeWithTask({ storage: { url: 'lmdb' } });
  const first = await bridge.events(`?task_id=${id}`);
  await expect.poll(first.seen).toHaveLength(1);
  first.close();
  await worker.reply(id, 'while away');
  const resume = () => bridge.events('', { 'last-event-id': first.seen()[0].id });
  const resumed = await resume();
  await expect.poll(() => resumed.seen().map(brief)).toEqual(['task done', 'worker idle']);

  await bridge.restart();
  await resumed.ended;
  const late = await resume();
  await expect.poll(late.seen).toMatchObject([{ event: 'reset', message: expect.stringContaining('again') }]);
  await bridge.queue(worker.name, 'goes on');
  await expect.poll(late.seen).toMatchObject([{ event: 'reset' }, { phase: 'queued' }]);
});

test('a stream is kept alive, counts as a wait, and is let go when its client leaves', async () => {
  const bridge = await startBridge({ ...ATTACHED, limits: { open_waits: 1 } });
  await bridge.request('HEAD', '/events');
  const stream = await bridge.events();
  const keepAlives = () => stream.text().split(': keep-alive').length - 1;
  await expect.poll(keepAlives).toBe(1);
  bridge.clock.jump(10_000);
  await expect.poll(keepAlives, { timeout: 5000 }).toBe(2);
  expect(await bridge.get('/events')).toEqual(refusal(429, 'at_capacity'));
  expect(await bridge.metric('subscribers{door="events"}')).toBe(1);
  stream.close();
  await expect.poll(() => bridge.metric('subscribers{door="events"}')).toBe(0);
  expect(await bridge.metric('open_waits')).toBe(0);
});

test('/metrics counts tasks, queues and latencies', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  await bridge.cancel(await bridge.queue(worker.name, 'cancelled'));
  await bridge.queue(worker.name, 'queued');
  expect(await bridge.metric('tasks{status="running"}')).toBe(1);
  bridge.clock.jump(30_000);
  await worker.reply(id, 'done');
  const expected = {
    'tasks{status="queued"}': 1,
    'tasks{status="running"}': 0,
    'tasks_ended_total{status="done"}': 1,
    'tasks_ended_total{status="cancelled"}': 1,
    'tasks_ended_total{status="error"}': 0,
    [`queue_depth{session="${worker.name}"}`]: 1,
    'workers{state="idle"}': 1,
    'task_running_seconds_bucket{le="10"}': 0,
    'task_running_seconds_bucket{le="60"}': 1,
    task_queued_seconds_count: 1,
  };
  for (const [name, value] of Object.entries(expected))
    expect([name, await bridge.metric(name)]).toEqual([name, value]);
  const response = await fetch(`${bridge.url()}/metrics`, { headers: { authorization: `Bearer ${OWNER_TOKEN}` } });
  expect(response.headers.get('content-type')).toContain('text/plain; version=0.0.4');
});
