// What a follow-up does with the earlier task's changes, and what a worker that cannot resume is told.
import { expect, test } from 'vitest';
import { refusal } from '../../support/client.ts';
import { applying, edit, LINES, running, sh, startInRepo, writing } from '../../support/folder.ts';
import { noSandbox } from '../../support/needs.ts';
import { sandbox } from '../../support/sandbox.ts';

/** The text that bridged adds comes after the script's end. */
const shell = (text) => `sh ${text}; exit`;
const pathsOf = ({ changes }) => changes.files.map(({ path }) => path);

test.each([false, ...(noSandbox ? [] : [true])])(
  'promise 9: pending changes move to the follow-up, with sandbox: %s',
  async (isOn) => {
    const tier = {
      sandbox: isOn,
      env: { JOURNAL: '' },
      setup: sh('ls >listed'),
      verify: { command: sh('test -e second'), max_revisions: 0 },
    };
    const { delegate, apply, discard, bridge, write, read, contents } = await startInRepo({
      tier,
      files: { 'a.txt': LINES, gone: '' },
    });
    const first = await delegate(running(`${edit(1, 'one')}; rm gone; touch first`));
    expect(first.error.code).toBe('verification_failed');
    write({ 'a.txt': LINES.replace('9', 'nine') });

    const second = await delegate(shell('git status --short; cat listed; ls; touch second'), {
      continue: first.task_id,
    });
    expect(second).toMatchObject({ continues: first.task_id, changes: { state: 'applied' } });
    // The set-up ran on the base, and the earlier edits look committed.
    expect(second.result).toBe('?? listed\na.txt\ngone\nlisted\na.txt\nfirst\nlisted\n');
    expect([pathsOf(second), Object.keys(contents()).sort(), read('a.txt')]).toEqual([
      ['a.txt', 'first', 'gone', 'second'],
      ['a.txt', 'first', 'second'],
      LINES.replace('1', 'one').replace('9', 'nine'),
    ]);
    expect((await bridge.task(first.task_id)).changes).toMatchObject({ state: 'moved', moved_to: second.task_id });
    for (const act of [(task) => apply(task, { force: true }), discard])
      expect(await act(first)).toEqual(
        refusal(409, 'conflict', new RegExp(`moved to the follow-up ${second.task_id}`)),
      );
  },
);

test('after an apply it starts from the folder, also for a tier that starts from HEAD', async () => {
  const { delegate, undo, contents } = await startInRepo({ tier: { base: 'head' } });
  const first = await delegate(writing({ first: 'one' }));
  const second = await delegate(shell('cp first second'), { continue: first.task_id });
  expect([pathsOf(second), second.changes.state, (await undo(first)).status]).toEqual([['second'], 'applied', 200]);
  expect(contents()).toMatchObject({ second: expect.stringContaining('one') });
});

test("it keeps the earlier call's apply and unprotect", async () => {
  const { delegate } = await startInRepo({ files: { 'a.test.js': 'old' }, tier: { verify: { command: ['true'] } } });
  const first = await delegate(writing({ 'a.test.js': 'new' }), { apply: false, unprotect: ['a.test.js'] });
  const second = await delegate('Again.', { continue: first.task_id });
  expect(second.changes.state).toBe('pending');
  expect((await delegate('Now.', { continue: second.task_id, apply: true })).changes.state).toBe('applied');
});

test('a worker that cannot resume gets the earlier tasks, results and changes as text, even after their expiry', async () => {
  const box = sandbox();
  const { delegate, bridge } = await startInRepo({ box, settings: { tiers: { other: applying(box) } } });
  const first = await delegate(shell('echo a new line >made; echo The first result.'));
  bridge.clock.jump(3_600_000);
  await expect.poll(async () => (await bridge.get(`/tasks/${first.task_id}`)).status).toBe(404);
  const second = await delegate('fail The second result.', { continue: first.task_id });
  await bridge.restart();
  const third = await bridge.delegate('other', 'The third task.', { continue: second.task_id });
  expect(second.result).toContain("The earlier task's changes were applied");
  expect(third).toMatchObject({ resumed: false, warning: expect.stringContaining('got a summary') });
  expect(third.result).toMatch(
    /^The third task\..*echo a new line.*The first result\..*\+a new line.*The second result\..*worker_failed/s,
  );
  expect((await bridge.get(`/history/${third.task_id}`)).body.message).toBe('The third task.');
});

test('of two follow-ups at once, one gets the pending changes, and the other is told that it lacks them', async () => {
  const { delegate } = await startInRepo({ tier: { apply: false } });
  const first = await delegate(writing({ first: '' }));
  const both = await Promise.all(
    ['a', 'b'].map((name) => delegate(shell(`touch ${name}`), { continue: first.task_id })),
  );
  const [taker, other] = both.sort((one, two) => pathsOf(two).length - pathsOf(one).length);
  expect([pathsOf(taker).at(-1), pathsOf(other).length]).toEqual(['first', 1]);
  expect(other.warning).toContain(`which had moved to task ${taker.task_id}`);
});

test('promise 9: a follow-up that never starts gives the changes back, and one that is escalated keeps them', async () => {
  const box = sandbox();
  const tiers = {
    broken: applying(box, { setup: ['false'] }),
    weak: applying(box, { escalate_to: 't', env: { DOES: 'fail No.' } }),
  };
  const { delegate, bridge } = await startInRepo({ box, settings: { tiers } });
  const first = await delegate(writing({ first: '' }), { apply: false });
  expect((await bridge.delegate('broken', 'go', { continue: first.task_id })).error.code).toBe('setup_failed');
  expect((await bridge.task(first.task_id)).changes).toEqual(first.changes);
  const last = await bridge.delegate('weak', shell('touch last'), { continue: first.task_id });
  expect([last.tier, pathsOf(last), last.changes.state]).toEqual(['t', ['first', 'last'], 'applied']);
});

test('a follow-up that cannot be made is refused with its cause, and a retry gets the same one', async () => {
  const box = sandbox();
  const { delegate, bridge } = await startInRepo({ box, settings: { tiers: { inPlace: box.scripted('headless') } } });
  const pending = await delegate(writing({ first: '' }), { apply: false });
  const going = await delegate('hold', { wait_s: 0 });
  const standing = await bridge.send((await bridge.spawn('inPlace')).session, 'hello');
  const post = ({ task_id }, more) =>
    bridge.post('/delegations', { target: 't', task: 'go', continue: task_id, ...more });
  expect(await post(going)).toEqual(refusal(409, 'conflict', /has not ended yet/));
  expect(await post(standing)).toEqual(refusal(400, 'invalid_request', /standing worker's/));
  expect(await post(pending, { target: 'inPlace' })).toEqual(refusal(400, 'invalid_request', /no worktree for them/));
  expect(await post(pending, { base: 'head' })).toEqual(refusal(400, 'invalid_request', /`base` of their own/));
  const [one, again] = [await post(pending, { request_id: 'r' }), await post(pending, { request_id: 'r' })];
  expect([again.body.task_id, pathsOf(again.body)]).toEqual([one.body.task_id, ['first']]);
});

test("it keeps `apply: false` on the tier that was asked for, although the earlier task's was escalated", async () => {
  const box = sandbox();
  const { delegate, contents } = await startInRepo({
    box,
    tier: { escalate_to: 'strong', env: { DOES: 'fail No.' } },
    settings: { tiers: { strong: applying(box) } },
  });
  const first = await delegate(shell('touch first'), { apply: false });
  const second = await delegate(shell('touch second'), { continue: first.task_id });
  expect([first.tier, pathsOf(second), second.changes.state]).toEqual(['strong', ['first', 'second'], 'pending']);
  expect(contents()).not.toHaveProperty('first');
});

test('a summary holds the messages that were added to the earlier task', async () => {
  const box = sandbox();
  const { delegate, bridge } = await startInRepo({ box, settings: { tiers: { other: applying(box) } } });
  const { task_id } = await delegate('deaf', { wait_s: 0 });
  for (const message of ['Keep the API.', 'Use tabs.'])
    await bridge.post(`/tasks/${task_id}/messages`, { message, wait_s: 0 });
  await bridge.cancel(task_id);
  await expect.poll(async () => (await bridge.task(task_id)).saving).toBeUndefined();
  expect((await bridge.delegate('other', 'Go on.', { continue: task_id })).result).toMatch(
    /deaf.*Keep the API\..*Use tabs\..*It was cancelled/s,
  );
});
