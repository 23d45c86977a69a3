import { expect, test, vi } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { chatModelIn, replying } from '../../support/chat-model.ts';
import { sandbox } from '../../support/sandbox.ts';

const DAY = 86_400_000;

/** A daemon on its own clock. To `sleep` moves the time on while no timer runs, as closing a laptop does. */
async function sleepingBridge(settings, box = sandbox()) {
  const now = Date.now;
  let slept = 0;
  vi.spyOn(Date, 'now').mockImplementation(() => now() + slept);
  const bridge = await startBridge(settings, { box, clock: null });
  const sleep = (ms) => {
    slept += ms;
  };
  return { bridge, sleep };
}

test('a day asleep fails no task, start or lease, and new work is taken at once', async () => {
  const { bridge, sleep } = await sleepingBridge((box) => ({
    tiers: {
      t: box.scripted('headless'),
      slow: box.scripted('headless', { env: { NEVER_READY: '1' } }),
      remote: { host: 'attached' },
    },
  }));
  const [attached, { session }] = await Promise.all([bridge.attach(), bridge.spawn('t')]);
  const [leased, held] = [await bridge.queue(attached.name, 'm'), await bridge.queue(session, 'hold')];
  await attached.inbox();
  await expect.poll(() => bridge.box.journal('task')).toEqual(['hold']);
  const starting = await bridge.delegate('slow', 'm', { wait_s: 0 });
  await expect.poll(() => bridge.box.journal('started')).toHaveLength(2);

  for (const _ of [1, 2]) {
    sleep(DAY);
    // Each of these wakes a supervisor, which fires what is due.
    for (const name of [attached.name, session]) await bridge.queue(name, 'next');
    await bridge.post(`/tasks/${starting.task_id}/messages`, { message: 'more', wait_s: 0 });
    expect(await bridge.delegate('t', 'new')).toMatchObject({ status: 'done' });
  }
  await attached.reply(leased, 'in time');
  process.kill(bridge.box.journal('started')[0], 'SIGUSR2');
  expect(await Promise.all([leased, held].map(bridge.end))).toMatchObject([{ status: 'done' }, { status: 'done' }]);
  expect((await bridge.task(starting.task_id)).phase).toBe('starting');
  expect(bridge.box.journal('started')).toHaveLength(4);
});

test('the time that a task had left before a sleep still runs out after it', async () => {
  const { bridge, sleep } = await sleepingBridge({ tiers: { remote: { host: 'attached' } } });
  const worker = await bridge.attach();
  const id = await bridge.queue(worker.name, 'm', { timeout_s: 2 });
  await worker.inbox();
  sleep(DAY);
  await bridge.queue(worker.name, 'next');
  expect((await bridge.end(id)).error.code).toBe('deadline_exceeded');
});

test("a sleep does not use up a gateway's retries", async () => {
  const box = sandbox();
  const model = await chatModelIn(box, function* () {
    yield { status: 503 };
    sleep(DAY);
    yield { status: 503 };
    yield replying('ok');
  });
  const tier = { agent: 'builtin', base_url: model.url, model: 'm', max_turns: 3 };
  const { bridge, sleep } = await sleepingBridge({ tiers: { t: tier } }, box);
  expect(await bridge.delegate('t', 'm')).toMatchObject({ status: 'done', result: 'ok' });
});
