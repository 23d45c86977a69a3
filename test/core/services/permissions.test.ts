import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { chatModelIn } from '../../support/chat-model.ts';
import { refusal } from '../../support/client.ts';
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

const running = (command) => ['permission', { kind: 'execute', rawInput: { command } }];
const outcomes = ({ box }) =>
  box.journal('did_permission').map(({ outcome, _meta }) => _meta?.reason ?? outcome.optionId);

test('under auto a program is asked nothing, but for its own question, and denials and its reply still stop it', async () => {
  const tier = { permissions: 'auto', sandbox: false, deny_commands: [['git', 'push']], deny_read: ['.env'] };
  const bridge = await startBridge((box) => ({ tiers: { t: box.scripted('headless', tier) } }));
  const at = (kind, path) => ['permission', { kind, locations: [{ path }] }];
  const allowed = [running('rm -r "$(pwd)/x" > log'), at('edit', '.git/config'), at('read', '../x'), at('fetch', 'x')];
  const denied = [running('make && git push'), at('read', '.env'), at('edit', 'sub/.env')];
  const steps = [...allowed, ...denied, ['ask', { question: 'Well?' }], ['reply_and_go_on', 'done'], running('ls')];
  const task = await bridge.send('default', script(...steps));
  expect(task.question).toMatchObject({ kind: 'question', text: 'Well?' });
  expect(await bridge.answer(task, { answer: 'Yes.' })).toMatchObject({ result: 'done' });
  const reasons = ['deny_commands', 'deny_read', 'deny_read', 'no open task'].map((text) =>
    expect.stringContaining(text),
  );
  await expect.poll(() => outcomes(bridge)).toEqual([...allowed.map(() => 'allow_once'), ...reasons]);
});

test('once a program has run cd, its relative paths ask, unless it says where it is', async () => {
  const bridge = await startBridge((box) => ({ tiers: { t: box.scripted('headless') } }));
  const told = ['permission', { kind: 'execute', rawInput: { command: 'cat c', cwd: 'sub' } }];
  const steps = script(...['cat a', 'cd sub', 'cat b'].map(running), told, ['reply', 'done']);
  expect((await bridge.denyAll(await bridge.send('default', steps))).asked).toEqual(['Run: cat b']);
});

test("`always` on the root allows a child's command for the rest of that child's task, and nothing else", async () => {
  const bridge = await startBridge((box) => ({
    default_tier: 'a',
    tiers: { a: box.scripted('headless', { delegates_to: ['b'] }), b: box.scripted('headless') },
  }));
  const task = script(...['make', 'make', 'make all', 'make'].map(running), ['reply', 'made']);
  const steps = [
    ['ask', { question: 'Well?' }],
    ['delegate', { target: 'b', task }],
    running('make'),
    ['reply', 'done'],
  ];
  const refuses = async ({ task_id, question }, input) =>
    expect(await bridge.post(`/tasks/${task_id}/answer`, { question_id: question.id, ...input, always: true })).toEqual(
      refusal(400, 'invalid_request', /`always`/),
    );
  const asking = await bridge.send('default', script(...steps));
  await refuses(asking, { answer: 'Yes.', allow: true });
  const root = await bridge.answer(asking, { answer: 'Yes.' });
  await refuses(root, { allow: false });
  expect(await bridge.denyAll(await bridge.answer(root, { allow: true, always: true }))).toMatchObject({
    result: 'done',
    asked: ['Run: make all', 'Run: make'],
  });
  expect(outcomes(bridge).map((outcome) => outcome === 'allow_once')).toEqual([true, true, false, true, false]);
});
