import fc from 'fast-check';
import { expect, test } from 'vitest';
import { briefAction, briefRefusal, briefTask, briefWait } from '../../src/core/views/brief.ts';
import { PAGE_BYTES } from '../../src/core/views/paging.ts';
import { describeConcerns, HELD } from '../../src/core/views/warnings.ts';
import { ATTACHED, bridgeWithTask, startBridge } from '../support/bridge.ts';
import { running, sh, startInRepo, writing } from '../support/folder.ts';
import { propertyRuns, propertyTimeout } from '../support/property.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';
import { rawClient } from '../support/socket.ts';
import { tasksClient } from '../support/tasks-extension.ts';
import { script } from '../support/texts.ts';

const BRIEF = { mcp: { answers: 'brief' } };
const idIn = (text) => text.split(/[ .]/)[1];

/** Gives the way to call a tool as the owner, which checks the form of every answer. */
async function leadOf(bridge) {
  const client = await bridge.mcp();
  return async (name, input) => {
    const { content, structuredContent, isError } = await client.callTool({ name: `bridge_${name}`, arguments: input });
    const [{ text }, ...more] = content;
    expect([more, structuredContent, isError === true]).toEqual([[], undefined, text.startsWith('error ')]);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(PAGE_BYTES);
    return text;
  };
}

async function inRepo(options) {
  const folder = await startInRepo({ settings: BRIEF, ...options });
  const call = await leadOf(folder.bridge);
  return { ...folder, call, job: (task, more) => call('delegate', { target: 't', task, ...more }) };
}

/** Reads on for as long as the answers say to, and joins what lies between their first and last lines. */
async function readAll(call, input, skippedLines) {
  let whole = '';
  for (let offset = 0; offset !== undefined; ) {
    const page = await call('status', { ...input, offset });
    const [, text, next] = /^(.*?)(?:\n\[More: [^\n]*offset (\d+)\])?$/s.exec(page);
    whole += text.split('\n').slice(skippedLines).join('\n');
    offset = next && Number(next);
  }
  return whole;
}

const CHECK = {
  command: sh('seq 500; grep -q bad a.txt && echo "not ok 1 - a is bad" && seq 600 && exit 1; true'),
  max_revisions: 0,
};

test('an applied change is a line, the result and the diff, and so is what follows', async () => {
  const { call, job, diff, write } = await inRepo({ tier: { verify: { command: ['seq', '500'] } } });
  const text = await job(writing({ 'a.txt': 'one\n2\n' }));
  const task_id = idIn(text);
  expect(text.replace(/\d+ s\)/, '1 s)')).toBe(
    `done ${task_id} (t, 1 s). seq 500 passed. Applied.\ndone\n${await diff({ task_id })}`,
  );
  expect(await call('apply', { task_id, action: 'undo' })).toMatch(/^undone .* 1 file: a.txt \+1 -1$/);
  expect(await call('apply', { task_id, action: 'undo' })).toMatch(/^unchanged .* nothing to undo\./);
  expect(await call('status', { task_id })).toContain('passed. Not applied: call bridge_apply.\n');
  write({ 'a.txt': 'one\nmine\n' });
  expect(await call('apply', { task_id })).toMatch(/^error apply_conflict: .*\nConflicts: a.txt$/s);
  write({ 'a.txt': 'one\ntwo\n', 'b.txt': 'new' });
  expect(await call('apply', { task_id })).toMatch(/^applied \S+ Your folder differs from what was checked/);
  await call('apply', { task_id, action: 'undo' });
  expect(await call('apply', { task_id, action: 'discard' })).toBe(`discarded ${task_id}.`);
  expect(await call('status', { task_id })).toMatch(/Discarded\.\ndone$/);
});

test('a change that was held back, that failed its check or that is empty says so', async () => {
  const { call, job } = await inRepo({ tier: { verify: CHECK }, files: { 'a.txt': 'good', 'a.test.js': '1' } });
  expect(await job(writing({ 'a.test.js': '2' }))).toMatch(
    /passed\. Held back: .*bridge_apply\.\nThe worker changed existing tests \(a\.test\.js\)\.\ndone\ndiff/,
  );
  expect(await job(writing({ 'a.txt': 'bad' }))).toMatch(
    /^failed .*needs force\.\nverification_failed: .*\nThe check passes without these changes\.\n.*^not ok 1 - a is bad$.*^\+bad$/ms,
  );
  const empty = await job(writing({}));
  expect(empty).toMatch(/passed\. No files changed\.\ndone$/);
  expect(await call('apply', { task_id: idIn(empty) })).toMatch(/^unchanged \S+ The task changed no files\.$/);
});

test('a long diff is listed and paged, an unchecked change says so, and a branch is named', async () => {
  const { call, job, diff } = await inRepo();
  const text = await job(running('seq 5000 > long.txt'));
  expect(text).toMatch(
    /\)\. Unchecked\. Applied\.\nDiff: bridge_status with diff: true\.\n1 file: long.txt \+5000 -0\ndone$/,
  );
  const task_id = idIn(text);
  expect(await readAll(call, { task_id, diff: true }, 0)).toBe(await diff({ task_id }));
  expect(await job(writing({ b: 'b' }), { base: 'head', apply: false })).toMatch(
    /call bridge_apply, or merge bridged\/\S+\n/,
  );
});

test('a permission names its id, and the Tasks extension gives the same text as a call', async () => {
  const { bridge, call, job } = await inRepo({ tier: { permissions: 'ask' } });
  const asked = await job(
    script(['permission', { kind: 'execute', title: 'rm -r x' }], ['write', { b: 'b' }], ['reply', 'r']),
  );
  expect(asked).toMatch(
    /^needs_input .* for permission\. Call bridge_answer with .* `allow`\. Add `always`.*\n.*rm -r x/s,
  );
  const [task_id, question_id] = [idIn(asked), /question_id (\S+)/.exec(asked)[1]];
  const text = await call('answer', { task_id, question_id, allow: false });
  const { result } = await tasksClient(bridge).get(task_id);
  expect([result.content, result.structuredContent]).toEqual([[{ type: 'text', text }], undefined]);
  expect(text).toMatch(/^done .*^\+b$/ms);
});

test('sessions, lists, questions, cancels, late replies and refusals are brief, for the owner alone', async () => {
  const { bridge, worker, id } = await bridgeWithTask(BRIEF);
  const call = await leadOf(bridge);
  const working = `working ${id} (remote).`;
  expect(await call('status', { task_id: id })).toBe(
    `${working} It is running. Call bridge_wait, and do not send it again.`,
  );
  expect(await call('status', {})).toBe(`${working} the task\nRead these with bridge_wait.`);
  expect(await call('status', { session: worker.name })).toBe(
    `session ${worker.name} (remote) is busy. It has task ${id}.`,
  );
  expect(await call('wait', { task_ids: [id], wait_s: 0 })).toBe(`Still going, so call bridge_wait again: ${id}.`);
  expect(await call('status', { task_id: id, offset: -1 })).toMatch(/^error invalid_request: `offset`/);
  const { question_id } = (await worker.post(`/tasks/${id}/questions`, { question: 'Which?', wait_s: 0 })).body;
  expect(await call('wait', { task_ids: [id] })).toContain(`question_id ${question_id} and \`answer\`.\nWhich?`);

  const own = await (await bridge.mcp(worker.token)).callTool({ name: 'bridge_status', arguments: { task_id: id } });
  const entropic = await (await rawClient(await bridge.socketPath())).call('entropic.ask_status', { task_id: id });
  expect([own.structuredContent.task_id, entropic.view.task_id]).toEqual([id, id]);

  expect(await call('cancel', { task_id: id })).toMatch(/^cancelled \S+ \(remote, \d+ s\)\.$/);
  await worker.reply(id, 'too late', { data: { n: 1 } });
  expect(await call('status', { task_id: id })).toMatch(/\nLate reply: too late\ndata: {"n":1}$/);
  expect(await call('status', {})).toBe('Nothing is unfinished or unread.');

  const [, token] = /^session two \(remote\) is idle\.\ntoken: (\w+)$/.exec(
    await call('spawn', { tier: 'remote', name: 'two' }),
  );
  const task_id = idIn(await call('send', { session: 'two', message: 'm', wait_s: 0 }));
  await bridge.as(token).inbox();
  expect(await call('send', { session: 'two', message: 'next', wait_s: 0 })).toMatch(/^queued \S+ \(remote\)\. Call /);
  expect(await call('reply', { task_id, result: 'no', status: 'failed' })).toMatch(/^failed .*\nworker_failed: /);
  expect(await call('stop', { session: 'two' })).toBe('session two is gone.');
});

test('long results and data are paged, and a wait leaves unread what it cut short', async () => {
  const { bridge, worker, id } = await bridgeWithTask(BRIEF);
  const call = await leadOf(bridge);
  const [result, data] = ['a😀\n'.repeat(5000), { long: 'é'.repeat(9000) }];
  await worker.reply(id, result, { data });
  const short = await bridge.queue(worker.name, 'm');
  await worker.reply((await worker.inbox()).task_id, 'short');
  expect(await call('wait', { task_ids: [id, short] })).toMatch(/offset \d+\]\n\ndone .*\nshort$/);
  expect((await bridge.get('/tasks')).body.tasks.map(({ task_id }) => task_id)).toEqual([id]);
  expect(await readAll(call, { task_id: id }, 1)).toBe(`${result}\ndata: ${JSON.stringify(data)}`);
});

const LONG_PATHS = Array.from({ length: 9 }, (_, at) => `test/bridge_apply/${'long/'.repeat(9)}${at}.test.mjs`);
const changedTask = (warning, changes) => ({
  task_id: crypto.randomUUID(),
  tier: 't'.repeat(40),
  outcome: 'replied',
  finished_at: 'now',
  usage: { seconds: 3600 },
  verification: { passed: true, command: LONG_PATHS, stale: true },
  warning,
  changes: {
    branch: 'b',
    state: 'pending',
    files: LONG_PATHS.map((path) => ({ path, added: 1, removed: 1 })),
    ...changes,
  },
});
const concerning = (...kinds) => describeConcerns(new Map(kinds.map((kind) => [kind, LONG_PATHS])));

test('every kind of protected file is named, however little room there is', () => {
  const all = concerning('outside', 'symlink', 'later', 'check', 'tests');
  const held = briefTask(changedTask(`${all} ${HELD}`, { held: LONG_PATHS }));
  expect(held).toContain(
    'existing tests, what the check runs, files that run later, outward symlinks, a submodule or outside files',
  );
  const notHeld = briefTask(changedTask(concerning('check', 'tests')));
  expect(notHeld).toContain('existing tests, what the check runs (test/bridge_apply/');
  expect(Math.max(held.length, notHeld.length)).toBeLessThanOrEqual(320);
});

test('an apply gives its warning before its files get room', () => {
  const task = changedTask(`${concerning('tests')} These were left alone: a.txt.`, { state: 'applied' });
  expect(briefAction(task, false)).toMatch(/^applied .*\nThe worker changed existing tests .* left alone: a\.txt\.$/);
});

test('a wait that a restart cuts short leaves its results unread', async () => {
  const bridge = await startBridge({ ...BRIEF, tiers: ATTACHED.tiers });
  const worker = await bridge.attach();
  const [first, going] = [await bridge.queue(worker.name, 'a'), await bridge.queue(worker.name, 'b')];
  await worker.reply((await worker.inbox()).task_id, 'first');
  const waiting = (await leadOf(bridge))('wait', { task_ids: [first, going], mode: 'all' });
  const headers = { authorization: `Bearer ${OWNER_TOKEN}` };
  await expect
    .poll(async () => (await fetch(`${bridge.url()}/metrics`, { headers })).text())
    .toMatch(/^\w*waits\w* 1$/m);
  await bridge.restart();
  expect(await waiting).toContain('\nfirst\n');
  expect(await (await leadOf(bridge))('status', {})).toContain(`done ${first}`);
});

const text = (most) =>
  fc
    .tuple(fc.string({ unit: 'grapheme', maxLength: 12 }), fc.nat(most))
    .map(([piece, count]) => `${piece} \n`.repeat(count));
const maybe = (value) => fc.option(value, { nil: undefined });
const paths = fc.array(text(30), { maxLength: 60 });
const anyTask = fc
  .record({
    task_id: fc.uuid(),
    tier: fc.string({ maxLength: 64 }),
    outcome: fc.constantFrom('replied', 'failed', 'cancelled'),
    usage: fc.record({ seconds: fc.nat(31_536_000) }),
    warning: maybe(text(200)),
    result: text(2000),
    shortDiff: maybe(text(200)),
    changes: maybe(
      fc.record({
        branch: text(30),
        state: maybe(fc.constantFrom('pending', 'applied', 'discarded')),
        files: paths.map((all) => all.map((path) => ({ path, added: 1, removed: 1 }))),
        held: maybe(paths),
      }),
    ),
    verification: maybe(
      fc.record({
        passed: fc.boolean(),
        command: paths,
        output: text(500),
        stale: maybe(fc.constant(true)),
        base_passed: maybe(fc.boolean()),
      }),
    ),
    error: fc.record({ code: fc.constant('apply_conflict'), message: text(300), paths: maybe(paths) }),
  })
  .map((task) => ({ ...task, finished_at: 'now', error: task.outcome === 'failed' ? task.error : undefined }));

test('whatever a task holds, its answer keeps to its limits', { timeout: propertyTimeout }, () => {
  const keepsLimits = (task) => {
    const most = task.error ? 1900 : 400;
    const answer = briefTask(task);
    expect(Buffer.byteLength(answer)).toBeLessThanOrEqual(PAGE_BYTES);
    expect(answer.isWellFormed() && answer.includes(task.task_id)).toBe(true);
    const bare = briefTask({ ...task, result: '', shortDiff: task.shortDiff && '' });
    // The margin is for the labels, and the line that tells how to read on.
    expect(bare.length).toBeLessThanOrEqual(most - 80);
    expect(answer.length).toBeLessThanOrEqual(most + task.result.length + (task.shortDiff?.length ?? 0));
    expect(briefAction(task, true).length).toBeLessThanOrEqual(400);
    if (task.error) expect(briefRefusal(task.error).length).toBeLessThanOrEqual(1500);
  };
  fc.assert(fc.property(anyTask, keepsLimits), propertyRuns(150, 5000));
});

test('whatever its tasks hold, a wait fits on a page and shows at least one', { timeout: propertyTimeout }, () => {
  const fits = (tasks) => {
    const { text, read } = briefWait(tasks);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(PAGE_BYTES);
    const shown = tasks.map(({ task_id }) => task_id).filter((id) => text.includes(id));
    expect(shown).toEqual(expect.arrayContaining(read));
    expect([shown.length > 0, text.includes('did not fit')]).toEqual([true, shown.length < tasks.length]);
  };
  const tasks = fc.uniqueArray(anyTask, {
    minLength: 1,
    maxLength: 25,
    size: 'max',
    selector: ({ task_id }) => task_id,
  });
  fc.assert(fc.property(tasks, fits), propertyRuns(20, 500));
});
