import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { chatModelIn, replying } from '../../support/chat-model.ts';
import { applying, sh, startInRepo, writing } from '../../support/folder.ts';
import { commandLine } from '../../support/process.ts';
import { isRunning, OWNER_TOKEN, sandbox } from '../../support/sandbox.ts';
import { script } from '../../support/texts.ts';

const verify = { command: sh('grep right answer || { echo "not ok: $(cat answer)"; exit 1; }'), max_revisions: 0 };
const doing = (DOES) => ({ env: { DOES } });

/** The tier `t` escalates to `strong`. */
function inRepo(cheap, strong, { box = sandbox(), settings } = {}) {
  const tiers = { strong: applying(box, { verify, ...strong }) };
  return startInRepo({ box, tier: { verify, escalate_to: 'strong', ...cheap }, settings: { ...settings, tiers } });
}

async function inPlace(tiers, settings) {
  const box = sandbox();
  const all = Object.entries(tiers).map(([name, tier]) => [name, box.scripted('headless', tier)]);
  return { box, bridge: await startBridge({ ...settings, tiers: Object.fromEntries(all) }, { box }) };
}

test('a failed check goes on in the stronger tier, and one call gets the applied change and all that it cost', async () => {
  const box = sandbox();
  const prompts = [];
  const tierWriting = async (content, price, more) => {
    const model = await chatModelIn(box, function* (task) {
      prompts.push(task);
      yield { tool: 'write_file', input: { path: 'answer', content } };
      yield { tool: 'write_file', input: { path: content, content } };
      yield replying(`It is ${content}.`);
    });
    const command = [process.execPath, join(inject('dist'), 'builtin.js')];
    return {
      model,
      tier: { agent: 'builtin', command, base_url: model.url, model: 'm', price: { input: price, output: 0 }, ...more },
    };
  };
  // The first attempt spends more than the second may, which is no concern of the second's.
  const [cheap, strong] = [
    await tierWriting('wrong', 1000),
    await tierWriting('right', 10_000, { budget: { task_tokens: 40 } }),
  ];
  const { delegate, bridge, git, contents, idle } = await inRepo(cheap.tier, strong.tier, { box });
  const events = await bridge.events();

  const task = await delegate('Find the answer.');
  expect(task).toMatchObject({
    outcome: 'replied',
    tier: 'strong',
    result: 'It is right.',
    changes: { state: 'applied' },
  });
  expect(Object.keys(contents())).toEqual(expect.arrayContaining(['answer', 'right']));
  expect(contents().wrong).toBeUndefined();
  expect(prompts[1]).toMatch(
    /^Find the answer\.\n.*verification_failed.*not ok: wrong.*It is wrong\..*git diff \w+ \w+.*none of those edits/s,
  );

  await idle();
  const { usage, attempts } = await bridge.task(task.task_id);
  const [first, second] = [cheap, strong].map(({ model }) => model.requests.length);
  expect(attempts).toMatchObject([
    { tier: 't', error: { code: 'verification_failed' }, usage: { turns: first, input_tokens: first * 10 } },
  ]);
  expect(usage).toMatchObject({
    turns: first + second,
    input_tokens: (first + second) * 10,
    output_tokens: (first + second) * 2,
  });
  expect(usage.cost_usd).toBeCloseTo(first * 0.01 + second * 0.1);
  expect(git('show', `${attempts[0].changes.branch}:answer`)).toBe('wrong');
  expect((await bridge.get('/usage')).body.tiers).toMatchObject([
    { tier: 'strong', tasks: 1, passed_first: 1, turns: second },
    { tier: 't', tasks: 1, escalated: 1, turns: first },
  ]);
  expect(events.seen().filter(({ finished_at }) => finished_at)).toMatchObject([{ outcome: 'replied' }]);
  const listed = async (tier) => (await bridge.get(`/history?tier=${tier}`)).body.tasks.length;
  expect([await listed('t'), await listed('strong')]).toEqual([0, 1]);
});

test.each([
  ['worker_failed', 'fail Too hard.', 'Too hard.'],
  ['no_reply', 'silent I wonder.', 'I wonder.'],
  ['max_turns_exceeded', 'spent So far.', 'So far.'],
  ['model_error', 'throw Overloaded.', 'model_error'],
])('%s is escalated, in place, and the next worker hears of it', async (code, does, heard) => {
  const { bridge } = await inPlace({ t: { ...doing(does), escalate_to: 'strong' }, strong: { isolation: 'worktree' } });
  const task = await bridge.delegate('t', 'Echo.');
  expect(task).toMatchObject({
    outcome: 'replied',
    attempts: [{ error: { code } }],
    result: expect.stringContaining(heard),
  });
  expect([task.changes, task.result]).toEqual([undefined, expect.stringContaining('still in your folder')]);
});

test("a chain ends with its last tier's failure, and every attempt's edits stay on a branch", async () => {
  const box = sandbox();
  const tiers = {
    strong: applying(box, { ...doing(script(['write', { answer: 'second' }])), escalate_to: 'last' }),
    last: applying(box, { verify, ...doing(writing({ answer: 'third' })) }),
  };
  const { bridge, git } = await startInRepo({
    box,
    tier: { verify, escalate_to: 'strong', ...doing(writing({ answer: 'first' })) },
    settings: { tiers, mcp: { answers: 'brief' } },
  });
  const { content } = await (await bridge.mcp()).callTool({
    name: 'bridge_delegate',
    arguments: { target: 't', task: 'go' },
  });
  const { attempts, changes } = await bridge.task(/[\da-f-]{36}/.exec(content[0].text)[0]);
  const branches = [...attempts, { changes }].map((one) => one.changes.branch);
  expect(branches.map((branch) => git('show', `${branch}:answer`))).toEqual(['first', 'second', 'third']);
  expect(git('log', '-1', '--format=%b', branches[1])).toContain('Tier: strong');
  expect(content[0].text).toMatch(/^failed .*escalated to last.*not ok: third/s);
  expect(content[0].text).toContain(`strong had failed with no_reply; its changes are on ${branches[1]}.`);
});

test("an escalation voids the old worker's token, cancels its children, and restarts the deadline", async () => {
  const child = ['delegate', { target: 'helper', task: 'deaf', wait_s: 0 }];
  const { box, bridge } = await inPlace({
    t: { ...doing(script(child, ['hold'])), escalate_to: 'strong', delegates_to: ['helper'] },
    helper: {},
    strong: doing('deaf'),
  });
  const { task_id } = await bridge.delegate('t', 'go', { wait_s: 0, timeout_s: 100 });
  await expect.poll(() => box.journal('task')).toContain('deaf');
  const old = bridge.as(box.journal('token')[0]);
  bridge.clock.jump(90_000);
  await old.reply(task_id, 'No.', { status: 'failed' });
  expect((await old.reply(task_id, 'Yes after all.')).status).toBe(401);
  expect((await bridge.end(box.journal('did_delegate')[0].task_id)).outcome).toBe('cancelled');

  await bridge.reachesPhase(task_id, 'running');
  expect(box.journal('started').map(isRunning)).toEqual([false, false, true]);
  bridge.clock.jump(50_000);
  expect((await bridge.task(task_id)).outcome).toBe('working');
  bridge.clock.jump(50_000);
  expect(await bridge.end(task_id)).toMatchObject({ tier: 'strong', error: { code: 'deadline_exceeded' } });
});

test("a deadline, a cancel, the owner's reply and a standing worker's failure are not escalated", async () => {
  const { bridge } = await inPlace({ t: { escalate_to: 'strong' }, strong: {} });
  const ends = [() => bridge.clock.jump(101_000), bridge.cancel, (id) => bridge.reply(id, 'No.', { status: 'failed' })];
  const tasks = [await bridge.send((await bridge.spawn('t')).session, 'fail No.')];
  for (const end of ends) {
    const { task_id } = await bridge.delegate('t', 'hold', { wait_s: 0, timeout_s: 100 });
    await bridge.reachesPhase(task_id, 'running');
    await end(task_id);
    tasks.push(await bridge.end(task_id));
  }
  expect(tasks.map(({ tier, error, attempts }) => [tier, error?.code, attempts])).toEqual(
    ['worker_failed', 'deadline_exceeded', undefined, 'worker_failed'].map((code) => ['t', code, undefined]),
  );
});

test("an escalated task keeps its turn, and a child's parent hears only the end", async () => {
  const { box, bridge } = await inPlace(
    { t: { ...doing('fail No.'), escalate_to: 'strong' }, strong: doing('Yes.'), other: { delegates_to: ['t'] } },
    { worker: { max: 1 } },
  );
  await bridge.delegate('t', 'go', { wait_s: 0 });
  expect((await bridge.delegate('other', 'relay t go')).result).toBe('Yes.');
  expect(box.journal('task')).toEqual(['fail No.', 'Yes.', 'relay t go', 'fail No.', 'Yes.']);
});

test("a tier whose day's budget is spent takes nothing over, and the task says so", async () => {
  const box = sandbox();
  const model = await chatModelIn(box, function* () {
    yield replying('Done.');
  });
  const command = [process.execPath, join(inject('dist'), 'builtin.js')];
  const strong = { agent: 'builtin', command, base_url: model.url, model: 'm', budget: { day_tokens: 1 } };
  const bridge = await startBridge(
    { tiers: { t: box.scripted('headless', { escalate_to: 'strong' }), strong } },
    { box },
  );
  expect((await bridge.delegate('t', 'fail No.')).result).toBe('Done.');
  expect(await bridge.delegate('t', 'fail No.')).toMatchObject({
    error: { code: 'worker_failed' },
    result: 'No.',
    warning: expect.stringMatching(/^It was not escalated\. Today, tier "strong" has spent/),
  });
});

test('status shows how many tasks of a tier passed at once, passed after a revision, or were escalated', async () => {
  const check = { command: sh('test -e ok'), max_revisions: 1 };
  const { box, bridge } = await inPlace({ t: { verify: check, escalate_to: 'strong' }, strong: doing('Yes.') });
  await bridge.delegate('t', 'never');
  await bridge.delegate('t', script(['reply', 'early'], ['write', { ok: '' }], ['reply', 'now']));
  for (const _ of [1, 2]) await bridge.delegate('t', 'fine');
  const { stdout } = await commandLine(box, { env: { BRIDGED_URL: bridge.url(), BRIDGED_TOKEN: OWNER_TOKEN } })([
    'status',
  ]);
  expect(stdout).toMatch(/TASKS +FIRST GO +REVISED +ESCALATED .*\nt +4 +2 +1 +1 /s);
});

test('a brief failure names every attempt within its 1,500 characters, and the activity says why each ended', async () => {
  const box = sandbox();
  const loud = { command: sh('seq -f "not ok %g" 1000; exit 1'), max_revisions: 0 };
  const tier = { verify: loud, ...doing(writing({ answer: 'wrong' })) };
  const { bridge } = await startInRepo({
    box,
    tier: { ...doing('fail No.'), escalate_to: 'strong' },
    settings: {
      tiers: { strong: applying(box, { ...tier, escalate_to: 'last' }), last: applying(box, tier) },
      mcp: { answers: 'brief' },
    },
  });
  const call = { name: 'bridge_delegate', arguments: { target: 't', task: 'go' } };
  const [{ text }] = (await (await bridge.mcp()).callTool(call)).content;
  const failure = text.slice(text.indexOf('verification_failed'), text.indexOf('\ndone\n'));
  expect.soft(failure).toMatch(/\nt had failed with worker_failed\.\nstrong had failed with verification_failed; its/);
  expect.soft(failure.length).toBeLessThanOrEqual(1500);
  const { entries } = (await bridge.get(`/tasks/${/[\da-f-]{36}/.exec(text)[0]}/activity`)).body;
  expect(entries.filter((entry) => entry.text === 'queued').map(({ detail }) => detail)).toEqual([
    undefined,
    expect.stringMatching(/^Escalated to strong, after worker_failed: /),
    expect.stringMatching(/^Escalated to last, after verification_failed: /),
  ]);
});

test('the metrics count a failed attempt as time at work, and not as time in the queue', async () => {
  const { bridge } = await inPlace({ t: { ...doing('deaf'), escalate_to: 'strong' }, strong: doing('Yes.') });
  const { task_id } = await bridge.delegate('t', 'go', { wait_s: 0, timeout_s: 1000 });
  await bridge.reachesPhase(task_id, 'running');
  bridge.clock.jump(500_000);
  await bridge.as(bridge.box.journal('token')[0]).reply(task_id, 'No.', { status: 'failed' });
  await bridge.end(task_id);
  const headers = { authorization: `Bearer ${OWNER_TOKEN}` };
  const metrics = await (await fetch(`${bridge.url()}/metrics`, { headers })).text();
  const seconds = (name) => Number(new RegExp(`task_${name}_seconds_sum (.*)`).exec(metrics)[1]);
  expect([seconds('queued') < 500, seconds('running') >= 500]).toEqual([true, true]);
});
