import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { lmdbStore } from '../../../src/adapters/storage/lmdb.ts';
import { ATTACHED, bridgeWithTask, startBridge } from '../../support/bridge.ts';
import { sandbox } from '../../support/sandbox.ts';

const folderOf = ({ box }) => join(box.state, 'logs/async');
const filesIn = (folder) => () => (existsSync(folder) ? readdirSync(folder).sort() : []);

test('each task gets one sentinel, and a watcher that asks at once reads that state', async () => {
  const bridge = await startBridge(ATTACHED);
  const worker = await bridge.attach();
  const read = new Map();
  const watcher = watch(folderOf(bridge), (_, name) => read.set(name, bridge.task(name.split('.')[0])));
  onTestFinished(() => watcher.close());
  const ids = [];
  for (const end of [
    (id) => worker.reply(id, 'r'),
    (id) => worker.reply(id, 'r', { status: 'failed' }),
    bridge.cancel,
  ]) {
    ids.push(await bridge.queue(worker.name, 'task'));
    await end((await worker.inbox()).task_id);
  }
  await worker.reply(ids[2], 'late');
  await expect.poll(() => read.size).toBe(3);
  const names = ['done', 'failed', 'cancelled'].map((ending, at) => `${ids[at]}.${ending}`);
  expect(await Promise.all(names.map(async (name) => (await read.get(name)).status))).toEqual([
    'done',
    'error',
    'cancelled',
  ]);
  await bridge.shutDown();
  expect(filesIn(folderOf(bridge))()).toEqual(names.sort());
});

test('a sentinel expires with its task: 15 minutes after it was read, or after 7 days', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const unread = await bridge.queue(worker.name, 'unread');
  await worker.reply(id, 'r');
  await worker.reply((await worker.inbox()).task_id, 'r');
  await bridge.task(id);
  await expect.poll(filesIn(folderOf(bridge))).toHaveLength(2);
  bridge.clock.jump(15 * 60_000);
  await expect.poll(filesIn(folderOf(bridge))).toEqual([`${unread}.done`]);
  bridge.clock.jump(7 * 86_400_000);
  await expect.poll(filesIn(folderOf(bridge))).toEqual([]);
});

test('sentinels.root overrides log_dir, and is resolved at each write', async () => {
  const { dir } = sandbox();
  const [root, first, second] = ['root', 'first', 'second'].map((name) => join(dir, name));
  for (const folder of [first, second]) mkdirSync(folder);
  symlinkSync(first, root);
  const { bridge, id } = await bridgeWithTask({ log_dir: false, sentinels: { root } });
  rmSync(root);
  symlinkSync(second, root);
  await bridge.cancel(id);
  await expect.poll(filesIn(join(second, 'async'))).toEqual([`${id}.cancelled`]);
});

test('with log_dir: false there are none', async () => {
  const { bridge, id } = await bridgeWithTask({ log_dir: false });
  await bridge.cancel(id);
  await bridge.shutDown();
  expect(readdirSync(bridge.box.dir, { recursive: true }).filter((path) => /async|cancelled/.test(path))).toEqual([]);
});

test('one that cannot be written is a warning, and is written at the next start', async () => {
  const { bridge, worker, id } = await bridgeWithTask({ storage: { url: 'lmdb' } });
  rmSync(folderOf(bridge), { recursive: true });
  writeFileSync(folderOf(bridge), 'in the way');
  await worker.reply(id, 'r');
  await expect.poll(() => bridge.logs).toContainEqual(expect.objectContaining({ level: 'warn', task_id: id }));
  expect(await bridge.task(id)).toMatchObject({ status: 'done' });
  await bridge.restart({ meanwhile: () => rmSync(folderOf(bridge)) });
  await expect.poll(filesIn(folderOf(bridge))).toEqual([`${id}.done`]);
});

test('one that could not be written follows the next that can', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  rmSync(folderOf(bridge), { recursive: true });
  writeFileSync(folderOf(bridge), 'in the way');
  await worker.reply(id, 'r');
  await expect.poll(() => bridge.logs).toContainEqual(expect.objectContaining({ level: 'warn', task_id: id }));
  rmSync(folderOf(bridge));
  const next = await bridge.queue(worker.name, 'next');
  await bridge.cancel(next);
  await expect.poll(filesIn(folderOf(bridge))).toEqual([`${id}.done`, `${next}.cancelled`].sort());
});

test('promise 2: one that a daemon never got to is written at the next start', async () => {
  const box = sandbox();
  const store = lmdbStore(join(box.state, 'store'));
  const blind = { ...store, list: (index, limit) => (index.startsWith('sentinels') ? [] : store.list(index, limit)) };
  const first = await startBridge(ATTACHED, { box, store: blind });
  const id = await first.queue((await first.attach()).name, 'task');
  await first.cancel(id);
  await first.shutDown();
  expect(filesIn(folderOf(first))()).toEqual([]);
  await startBridge({}, { box });
  await expect.poll(filesIn(folderOf(first))).toEqual([`${id}.cancelled`]);
});
