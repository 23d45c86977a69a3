import { expect, test } from 'vitest';
import { memoryStore } from '../../../src/adapters/storage/memory.ts';
import { bridgeWithTask, startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { startInRepo, writing } from '../../support/folder.ts';

const tiers = { a: { host: 'attached' }, b: { host: 'attached' } };

async function start(options) {
  const bridge = await startBridge({ tiers, storage: { url: 'memory' } }, options);
  const workers = { a: await bridge.attach('a'), b: await bridge.attach('b') };
  async function add(tier, message, end) {
    bridge.clock.jump(5);
    const id = await bridge.queue(workers[tier].name, message);
    if (end === 'cancelled') await bridge.cancel(id);
    else if (end !== 'queued') await workers[tier].inbox();
    if (end === 'done' || end === 'failed') await workers[tier].reply(id, `result of ${message}`, { status: end });
    return id;
  }
  async function pages(query) {
    const all = [];
    for (let before = ''; before !== undefined; ) {
      const { tasks, next } = (await bridge.get(`/history?${query}&before=${before}`)).body;
      all.push(tasks.map(({ title }) => title.split(' ')[0]).join(' '));
      before = next;
    }
    return all;
  }
  return { bridge, add, pages };
}

test('the history is newest first, paged, filtered and searched, before and after its tasks expire', async () => {
  const { bridge, add, pages } = await start();
  const ended = [
    await add('a', `one ${'filler '.repeat(50)} Needle`, 'done'),
    await add('b', 'two', 'failed'),
    await add('a', 'three needle', 'cancelled'),
    await add('b', 'four', 'done'),
  ];
  await add('a', 'five', 'running');
  await add('a', 'six', 'queued');
  const expectations = {
    'limit=2': ['six five', 'four three', 'two one'],
    'status=&tier=&query=': ['six five four three two one'],
    'tier=a&limit=3': ['six five three', 'one'],
    'status=done&limit=1': ['four', 'one'],
    'status=done&tier=b': ['four'],
    'status=error': ['two'],
    'status=running': ['five'],
    'status=queued&tier=b': [''],
    'query=NEEDLE&limit=1': ['three', 'one'],
    'query=needle+result': ['one'],
    [`query=${ended[1].slice(0, 8)}`]: ['two'],
  };
  const expectAll = async () => {
    for (const [query, wanted] of Object.entries(expectations))
      expect([query, await pages(query)]).toEqual([query, wanted]);
  };
  await expectAll();
  for (const id of ended) await bridge.task(id);
  await bridge.get('/tasks');
  bridge.clock.jump(15 * 60_000);
  await expect.poll(() => bridge.store.get(`task:${ended[3]}`)).toBeUndefined();
  for (const query of ['status=error', 'status=running', 'status=queued&tier=b']) delete expectations[query];
  await expectAll();
  for (const query of ['status=finished', 'before=yesterday', 'limit=0'])
    expect(await bridge.get(`/history?${query}`)).toEqual(refusal(400, 'invalid_request'));
});

test('with no query, a page costs as many reads in a large store as in a small one', async () => {
  const inner = memoryStore();
  let reads = 0;
  const counting =
    (read) =>
    async (name, ...rest) => {
      const found = await read(name, ...rest);
      if (/^(task|recent|history)/.test(name)) reads += Array.isArray(found) ? found.length : 1;
      return found;
    };
  const { bridge, add } = await start({
    store: { ...inner, get: counting(inner.get), list: counting(inner.list), listAfter: counting(inner.listAfter) },
  });
  for (const _ of [1, 2, 3, 4]) await add('b', 'rare', 'failed');
  const costs = [];
  for (const count of [10, 100]) {
    for (let made = 0; made < count; made++) await add('a', 'common', 'cancelled');
    const before = (await bridge.get('/history?limit=4')).body.next;
    await expect.poll(() => inner.list('sentinels-due', 1)).toEqual([]);
    reads = 0;
    for (const query of ['', `before=${before}`, 'status=error', 'tier=b', 'tier=b&status=error'])
      await bridge.get(`/history?limit=3&${query}`);
    costs.push(reads);
  }
  expect(costs[1]).toBe(costs[0]);
});

test('a task in the history has its text, questions, answers and result, and is deleted whole with its activity', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  await worker.post(`/tasks/${id}/questions`, { question: 'Which?', wait_s: 0 });
  expect((await bridge.get(`/history/${id}`)).body.questions).toMatchObject([{ text: 'Which?' }]);
  const asking = await bridge.task(id);
  await bridge.answer(asking, { answer: 'That.', wait_s: 0 });
  await worker.reply(id, 'the result');
  const whole = {
    message: 'the task',
    result: 'the result',
    questions: [{ kind: 'question', text: 'Which?', answer: 'That.' }],
  };
  expect((await bridge.get(`/history/${id}`)).body).toMatchObject(whole);
  expect((await bridge.get('/tasks')).body.tasks).toHaveLength(1);
  expect(await worker.get(`/history/${id}`)).toEqual(refusal(403, 'forbidden'));

  bridge.clock.jump(7 * 86_400_000);
  await expect.poll(() => bridge.store.get(`task:${id}`)).toBeUndefined();
  expect((await bridge.get(`/history/${id}`)).body).toMatchObject(whole);
  bridge.clock.jump(7 * 86_400_000);
  await expect.poll(() => bridge.get(`/history/${id}`)).toEqual(refusal(404, 'unknown_task'));
  for (const key of [`message:${id}`, `reply:${id}`, `answer:${asking.question.id}`])
    expect(await bridge.store.get(key)).toBeUndefined();
  for (const index of ['recent', 'history::done', 'history:remote:', 'history:remote:done'])
    expect(await bridge.store.list(index, 1)).toEqual([]);
});

test('pending changes are listed until they are applied, discarded or moved, or leave the history', async () => {
  const { bridge, delegate, apply, undo, discard, idle } = await startInRepo();
  const pending = async (more = '') =>
    (await bridge.get(`/history?changes=pending${more}`)).body.tasks.map(({ changes }) => changes.files[0].path);
  const tasks = [];
  for (const name of ['a', 'b', 'c']) tasks.push(await delegate(writing({ [name]: '' }), { apply: name === 'c' }));
  expect([await pending(), await pending('&status=error'), await pending('&tier=other')]).toEqual([['b', 'a'], [], []]);
  await apply(tasks[0]);
  await discard(tasks[1]);
  await undo(tasks[2]);
  expect(await pending()).toEqual(['c']);
  await delegate(writing({ another: '' }), { continue: tasks[2].task_id, apply: false });
  expect(await pending()).toEqual(['another']);
  await idle();
  await expect.poll(() => bridge.clock.jump(30 * 86_400_000) ?? bridge.store.list('pending-changes', 9)).toEqual([]);
});
