import { expect, test } from 'vitest';
import { memoryStore } from '../../../src/adapters/storage/memory.ts';
import { startBridge } from '../../support/bridge.ts';

test('a start fills the slots that a raised worker.max has freed, in order', async () => {
  const config = (max) => (box) => ({
    worker: { max },
    tiers: { t: box.scripted('headless', { verify: { command: ['sleep', '600'] } }) },
  });
  const bridge = await startBridge(config(1));
  const ids = [];
  for (const task of ['a', 'b', 'c', 'd']) ids.push((await bridge.delegate('t', task, { wait_s: 0 })).task_id);
  const phases = () => Promise.all(ids.map(async (id) => (await bridge.task(id)).phase));
  await expect.poll(phases).toEqual(['validating', 'queued', 'queued', 'queued']);
  await bridge.restart({ config: config(3) });
  await expect.poll(phases).toEqual(['validating', 'validating', 'validating', 'queued']);
});

/** The characters that are read from the store and written to it, from the parent's end until its children are gone. */
async function costOfEnding(count, end) {
  const inner = memoryStore();
  let cost = 0;
  const store = {
    ...inner,
    async get(key) {
      const value = await inner.get(key);
      cost += value?.length ?? 0;
      return value;
    },
    commit(change) {
      for (const value of change.writes.values()) cost += value?.length ?? 0;
      return inner.commit(change);
    },
  };
  const settings = (box) => ({
    tiers: { remote: { host: 'attached', delegates_to: ['t'] }, t: box.scripted('headless') },
  });
  const bridge = await startBridge(settings, { store });
  const worker = await bridge.attach();
  const id = await bridge.queue(worker.name, 'the parent');
  await worker.inbox();
  const children = [];
  while (children.length < count) children.push((await worker.delegate('t', 'hold', { wait_s: 0 })).task_id);
  await bridge.reachesPhase(children[0], 'running');

  cost = 0;
  await end({ bridge, worker, id });
  await expect.poll(async () => JSON.parse(await inner.get('roster')).nested).toEqual([]);
  const spent = cost;
  expect((await bridge.task(children.at(-1))).phase).toBe('cancelled');
  return spent;
}

test.each([
  ['a stop', ({ bridge, worker }) => bridge.stop(worker.name)],
  ['a cancel', ({ bridge, id }) => bridge.cancel(id)],
  ['a reply', ({ worker, id }) => worker.reply(id, 'done')],
])('promise 8: the cost of %s grows in step with the queued children', async (_, end) => {
  const [few, many] = [await costOfEnding(15, end), await costOfEnding(90, end)];
  expect(many / few).toBeLessThan(8);
});
