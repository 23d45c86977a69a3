import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { chatModelIn } from '../../support/chat-model.ts';
import { sandbox } from '../../support/sandbox.ts';
import { script } from '../../support/texts.ts';

const WRITES = 2000;

test.each([
  ['a cancel', (bridge, task) => bridge.cancel(task.task_id)],
  ['a stop', (bridge, task) => bridge.stop(task.session)],
])('promise 4: after %s, at most the write that was under way lands', async (_, end) => {
  const box = sandbox();
  const model = await chatModelIn(box, function* () {
    const write = (_, at) => ({ tool: 'write_file', input: { path: `${at}.txt`, content: 'x' } });
    yield { calls: Array.from({ length: WRITES }, write) };
  });
  const bridge = await startBridge({ tiers: { t: { agent: 'builtin', base_url: model.url } } }, { box });
  const written = () => readdirSync(box.project).length;
  const task = await bridge.delegate('t', 'Write them all.', { wait_s: 0 });
  // Counted as the end is committed, since a stop is answered only once the worker has gone.
  let atTheEnd;
  bridge.store.watch(`task:${task.task_id}`, async () => {
    const now = written();
    if (JSON.parse(await bridge.store.get(`task:${task.task_id}`)).phase === 'cancelled') atTheEnd ??= now;
  });
  await expect.poll(written, { interval: 1 }).toBeGreaterThan(5);
  await end(bridge, task);
  await expect.poll(async () => (await bridge.get('/workers')).body.sessions).toEqual([]);
  expect(atTheEnd).toBeLessThan(WRITES - 1);
  expect(written()).toBeLessThanOrEqual(atTheEnd + 1);
});

test('a worker that goes on after its reply may read, but neither edit nor run an allowed command', async () => {
  const bridge = await startBridge((box) => ({
    tiers: { t: box.scripted('headless', { allow_commands: [['make']] }) },
  }));
  const calls = [
    { kind: 'read', locations: [{ path: 'a.txt' }] },
    { kind: 'edit', locations: [{ path: 'a.txt' }] },
    { kind: 'execute', rawInput: { command: 'make' } },
  ].map((call) => ['permission', call]);
  await bridge.send('default', script(...calls, ['reply_and_go_on', 'done'], ...calls));
  await expect
    .poll(() => bridge.box.journal('did_permission').map(({ outcome }) => outcome.optionId))
    .toEqual(['allow_once', 'allow_once', 'allow_once', 'allow_once', 'reject_once', 'reject_once']);
});
