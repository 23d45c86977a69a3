import { expect, test } from 'vitest';
import { memoryStore } from '../../../src/adapters/storage/memory.ts';
import { BridgeError } from '../../../src/core/util/errors.ts';
import { ATTACHED, bridgeWithTask, startBridge } from '../../support/bridge.ts';
import { chatModelIn, replying } from '../../support/chat-model.ts';
import { refusal } from '../../support/client.ts';
import { stillClock } from '../../support/clock.ts';
import { sandbox } from '../../support/sandbox.ts';

const DAY = 86_400_000;
const activityOf = async (bridge, id, query = '') => (await bridge.get(`/tasks/${id}/activity${query}`)).body;
const textsOf = ({ entries }) => entries.map(({ text }) => text);

test('it holds the phases and what the worker reports, and a reader is woken by more', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const { next } = await activityOf(bridge, id);
  const following = activityOf(bridge, id, `?after=${next}&wait_s=50`);
  await expect.poll(() => bridge.metric('open_waits')).toBe(1);
  const entries = [{ kind: 'tool', text: 'curl', detail: `with ${worker.token}` }];
  expect((await worker.post(`/tasks/${id}/activity`, { entries })).status).toBe(204);
  expect((await following).entries).toMatchObject([{ kind: 'tool', text: 'curl', detail: 'with [secret]' }]);
  await worker.reply(id, 'r');
  expect(textsOf(await activityOf(bridge, id))).toEqual(['queued', 'running', 'curl', 'done']);
  expect((await bridge.get('/tasks')).body.tasks).toMatchObject([{ task_id: id, title: 'the task' }]);
  const stranger = await bridge.attach();
  expect(await stranger.post(`/tasks/${id}/activity`, { entries })).toEqual(refusal(403, 'forbidden'));
});

test('what a worker said before its reply is listed before the end, though it is stored later', async () => {
  const box = sandbox();
  const { url } = await chatModelIn(box, function* () {
    yield { text: 'Nearly there.', ...replying('done') };
  });
  const store = memoryStore();
  let letThrough;
  const held = new Promise((resolve) => {
    letThrough = resolve;
  });
  // The commit with the worker's words fails, and is tried again after the reply.
  let isHolding = true;
  const commit = (changes) => {
    if (!isHolding || ![...changes.writes.values()].join().includes('Nearly')) return store.commit(changes);
    letThrough();
    throw new BridgeError('storage_unavailable', 'Not now.');
  };
  const tiers = { t: { agent: 'builtin', base_url: url, model: 'm' } };
  const bridge = await startBridge({ tiers }, { box, store: { ...store, commit } });
  const { task_id } = await bridge.send('default', 'go');
  await held;
  isHolding = false;
  await expect
    .poll(async () => textsOf(await activityOf(bridge, task_id)).join(' '))
    .toMatch(/running Nearly.*bridge_reply done/);
});

test('it is bounded, and outlives the worker and the task by tasks.activity_ttl', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  for (let batch = 0; batch < 12; batch++) {
    const entries = Array.from({ length: 100 }, (_, at) => ({ kind: 'text', text: String(batch * 100 + at) }));
    await worker.post(`/tasks/${id}/activity`, { entries });
  }
  await worker.post(`/tasks/${id}/activity`, { entries: [{ kind: 'text', text: 'x'.repeat(5000) }] });
  await bridge.stop(worker.name);
  await bridge.task(id);
  bridge.clock.jump(DAY);
  await expect.poll(() => bridge.store.get(`task:${id}`)).toBeUndefined();

  const log = await activityOf(bridge, id);
  const numbers = Array.from({ length: 982 }, (_, at) => String(218 + at));
  expect(textsOf(log)).toEqual([...numbers, `${'x'.repeat(2000)}…`, 'cancelled']);
  expect(log).toMatchObject({ dropped: 220, next: 1204, task: { status: 'cancelled', title: 'the task' } });
  expect((await bridge.get('/activity')).body.tasks).toMatchObject([{ task_id: id }]);
  bridge.clock.jump(7 * DAY);
  await expect.poll(() => bridge.get(`/tasks/${id}/activity`)).toEqual(refusal(404, 'unknown_task'));
  expect([await bridge.store.list('recent', 9), await bridge.store.get(`activity-page:${id}-49`)]).toEqual([
    [],
    undefined,
  ]);
});

test('usage leaves out what is unknown, counts a repeated report once, and its totals outlive the task', async () => {
  const { bridge, worker, id } = await bridgeWithTask({ storage: { url: 'lmdb' } });
  const report = (usage) => worker.post(`/tasks/${id}/activity`, { usage });
  await report({ input_tokens: 70, output_tokens: 0 });
  await worker.reply(id, 'r');
  for (const _ of [1, 2]) await report({ input_tokens: 100 });
  const { usage } = await bridge.task(id);
  expect(usage).toEqual({ input_tokens: 100, seconds: expect.any(Number) });
  bridge.clock.jump(30 * DAY);
  await bridge.restart();
  expect((await bridge.get('/usage')).body).toEqual({
    tiers: [{ tier: 'remote', tasks: 1, passed_first: 1, ...usage }],
  });
  expect(await bridge.metric('tier_input_tokens_total{tier="remote"}')).toBe(100);
  expect(await bridge.metric('tier_output_tokens_total{tier="remote"}')).toBeNaN();
});

test("a headless worker's words show while it is still at work", async () => {
  const bridge = await startBridge((box) => ({ tiers: { t: box.scripted('headless') } }));
  const id = await bridge.queue('default', 'narrate one two three');
  const said = async () =>
    textsOf({ entries: (await activityOf(bridge, id)).entries.filter(({ kind }) => kind === 'text') });
  await expect.poll(async () => (await said()).join('')).toBe('one two three');
  expect((await bridge.task(id)).status).toBe('running');
});

test('a tier that moves to another model keeps its earlier totals apart', async () => {
  const settings = (model) => (box) => ({
    tiers: { t: box.scripted('headless', { base_url: 'http://localhost:9', model }) },
  });
  const bridge = await startBridge(settings('first'));
  await bridge.send('default', 'one');
  await bridge.restart({ config: settings('second') });
  for (const message of ['two', 'three']) await bridge.send('default', message);
  expect((await bridge.get('/usage')).body.tiers).toMatchObject([
    { tier: 't', gateway: 'localhost:9', model: 'first', tasks: 1 },
    { tier: 't', gateway: 'localhost:9', model: 'second', tasks: 2 },
  ]);
  expect(await bridge.metric('tier_tasks_total{tier="t"}')).toBe(3);
});

test('spend is kept by day, for up to 366 days', async () => {
  const bridge = await startBridge({ ...ATTACHED, tasks: { unread_ttl: '1000d' } }, { clock: stillClock() });
  for (const [input_tokens, daysLater] of [
    [1, 2],
    [20, 0],
    [300, 364],
  ]) {
    const worker = await bridge.attach();
    const id = await bridge.queue(worker.name, 'm');
    await worker.inbox();
    await worker.post(`/tasks/${id}/activity`, { usage: { input_tokens } });
    await bridge.stop(worker.name);
    bridge.clock.jump(daysLater * DAY);
  }
  const { days } = (await bridge.get('/usage?days=366')).body;
  expect([days.length, days.filter(({ tiers }) => tiers.length)]).toEqual([
    366,
    [{ day: '2030-01-03', tiers: [{ tier: 'remote', tokens: 320 }] }],
  ]);
  expect(await bridge.get('/usage?days=367')).toEqual(refusal(400, 'invalid_request'));
});
