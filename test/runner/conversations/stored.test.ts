import { existsSync, mkdirSync, readdirSync, statSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { chatModelIn, replying } from '../../support/chat-model.ts';
import { repoIn } from '../../support/repo.ts';
import { sandbox } from '../../support/sandbox.ts';

const DAY_MS = 86_400_000;

/** `meanwhile` is called while the task `first` is at work, with its worker's private folder. */
async function start(tier = {}, meanwhile = () => {}) {
  const box = sandbox();
  repoIn(box);
  const model = await chatModelIn(box, function* (text) {
    if (text === 'first') meanwhile(join(box.state, 'workers', readdirSync(join(box.state, 'workers'))[0]));
    yield replying(`did ${text.split('\n')[0]}`);
  });
  const command = [process.execPath, join(inject('dist'), 'builtin.js')];
  const configWith = (more) => ({ tiers: { t: { agent: 'builtin', command, base_url: model.url, ...tier, ...more } } });
  const bridge = await startBridge(configWith(), { box });
  const allGone = () => expect.poll(async () => (await bridge.get('/workers')).body.sessions).toEqual([]);
  const first = await bridge.delegate('t', 'first');
  await allGone();
  return {
    box,
    bridge,
    configWith,
    allGone,
    stored: join(box.state, 'conversations', first.task_id),
    followUp: (text, { task_id } = first) => bridge.delegate('t', text, { continue: task_id }),
    /** The replies in the history of the last model call. */
    remembered: () =>
      model.requests
        .at(-1)
        .messages.flatMap(({ tool_calls = [] }) =>
          tool_calls.map((call) => JSON.parse(call.function.arguments).result),
        ),
  };
}

test('two follow-ups at once each get a copy, and a worktree of their own', async () => {
  const { bridge, followUp, remembered } = await start({ isolation: 'worktree' });
  await bridge.restart();
  const both = await Promise.all([followUp('left'), followUp('right')]);
  expect(both).toMatchObject([
    { result: 'did left', resumed: true },
    { result: 'did right', resumed: true },
  ]);
  await followUp('last', both[1]);
  expect(remembered()).toEqual(['did first', 'did right']);
});

test('promise 9: a follow-up leaves alone what was kept at the earlier path', async () => {
  let id;
  const { box, followUp, allGone } = await start({ isolation: 'worktree' }, (dir) => {
    id = dir.split('/').at(-1);
  });
  const kept = join(box.state, 'worktrees', id);
  mkdirSync(kept);
  writeFileSync(join(kept, 'work'), '');
  expect(await followUp('again')).toMatchObject({ resumed: true });
  await allGone();
  expect(readdirSync(kept)).toEqual(['work']);
});

test('a conversation is resumed under a looser deny_read, and not under a stricter one', async () => {
  const { bridge, configWith, followUp, remembered } = await start({ deny_read: ['a', 'b'] });
  await bridge.restart({ config: configWith({ deny_read: ['a', 'c'] }) });
  expect([(await followUp('again')).resumed, remembered()]).toEqual([false, []]);
  await bridge.restart({ config: configWith({ deny_read: ['a'] }) });
  expect([(await followUp('again')).resumed, remembered()]).toEqual([true, ['did first']]);
});

test('only plain files are stored, privately, until the task leaves the history', async () => {
  const { box, bridge, stored } = await start({}, (dir) => {
    mkdirSync(join(dir, 'other'));
    writeFileSync(join(dir, 'other/history.json'), 'private');
    mkdirSync(join(dir, 'builtin/below'));
    symlinkSync(join(dir, 'other'), join(dir, 'builtin/link'));
    symlinkSync(join(dir, 'other/history.json'), join(dir, 'builtin/below/history.json'));
  });
  expect(readdirSync(join(stored, 'agent'), { recursive: true })).toEqual(['builtin', 'builtin/history.json']);
  const all = ['..', '.', ...readdirSync(stored, { recursive: true })];
  expect(all.filter((path) => statSync(join(stored, path)).mode & 0o077)).toEqual([]);
  await expect
    .poll(() => {
      bridge.clock.jump(DAY_MS);
      return readdirSync(join(box.state, 'conversations'));
    })
    .toEqual([]);
});

test('a conversation that is too large is not stored, and its worker is still removed', async () => {
  const { stored, followUp } = await start({}, (dir) => {
    const large = join(dir, 'builtin/below/history.json');
    mkdirSync(join(dir, 'builtin/below'));
    writeFileSync(large, '');
    truncateSync(large, 65 * 1024 * 1024);
  });
  expect(existsSync(stored)).toBe(false);
  expect(await followUp('again')).toMatchObject({ result: 'did again', resumed: false });
});

test("a custom program's own conversation goes to the first follow-up only", async () => {
  const box = sandbox();
  const bridge = await startBridge({ tiers: { t: box.scripted('headless') } }, { box });
  const { task_id } = await bridge.delegate('t', 'first');
  const followUp = async () => (await bridge.delegate('t', 'again', { continue: task_id })).resumed;
  expect([await followUp(), await followUp(), box.journal('resumed').length]).toEqual([true, false, 1]);
});
