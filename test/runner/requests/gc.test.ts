import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { INDEXES } from '../../../src/core/state/keys.ts';
import { startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { jumpingClock } from '../../support/clock.ts';
import { applying, running, sh, startInRepo, writing } from '../../support/folder.ts';
import { runBridged } from '../../support/process.ts';
import { sandbox } from '../../support/sandbox.ts';

const PENDING = { apply: false };
const ON_A_BRANCH = { apply: false, base: 'head' };
const EVERYTHING = { pending: true, unknown: true };

async function start(options) {
  const repo = await startInRepo(options);
  async function gc(flags, after) {
    const { artifacts, next } = (await repo.bridge.post('/gc', { ...flags, after })).body;
    return next ? [...artifacts, ...(await gc(flags, next))] : artifacts;
  }
  return {
    ...repo,
    gc,
    refs: () => repo.git('for-each-ref', '--format=%(refname)').replaceAll('refs/heads/', '').split('\n'),
    cli: (...args) => runBridged(repo.box, args, { env: { BRIDGED_URL: repo.bridge.url() } }).ended,
  };
}

/** What gc did with each of a task's artifacts. */
const fateOf = (artifacts, { task_id }) =>
  artifacts
    .filter((one) => one.task_id === task_id)
    .map(({ kind, state, removed, kept }) => `${kind} ${state}: ${removed ? 'removed' : kept}`);

test('gc removes what is applied or discarded, says what is lost, and takes pending work only when asked', async () => {
  const { box, bridge, delegate, discard, undo, idle, gc, refs, cli, contents } = await start();
  const applied = await delegate(running('seq 10000 >applied'));
  const pending = await delegate(writing({ pending: '' }), PENDING);
  const discarded = await delegate(writing({ discarded: '' }), PENDING);
  await discard(discarded);
  await idle();
  const before = [refs(), contents()];

  const dry = await cli('gc', '--dry-run');
  expect(dry.stdout).toMatch(
    /^Would remove 4 items, [\d.]+ kB:\nKIND .*\nundo +\w{8} +applied +49\.\d kB +undo\nbranch .* [\d.]+ kB +refs\/bridged\/t-\w{8} +the diff\n.*follow-up's memory\n.*\n\nWould keep 2 items.*it is pending\n$/s,
  );
  expect([dry.stderr, refs()]).toEqual([expect.stringContaining('`bridged gc --pending`'), before[0]]);

  const { artifacts } = JSON.parse((await cli('gc', '--json')).stdout);
  expect([applied, pending, discarded].map((task) => fateOf(artifacts, task))).toEqual([
    ['undo applied: removed', 'branch applied: removed', 'conversation applied: removed'],
    ['branch pending: it is pending', 'conversation pending: it is pending'],
    ['conversation discarded: removed'],
  ]);
  expect([refs(), readdirSync(join(box.state, 'conversations'))]).toEqual([
    [pending.changes.branch, 'main'],
    [pending.task_id],
  ]);
  expect((await undo(applied)).body.error.hint).toContain('bridged gc');
  const followUp = await delegate('again', { continue: applied.task_id });
  expect(followUp).toMatchObject({ status: 'done', resumed: false });
  await idle();

  expect(fateOf(await gc({ pending: true }), followUp)).toEqual([
    'branch empty: removed',
    'conversation empty: removed',
  ]);
  expect([(await bridge.task(pending.task_id)).changes.state, refs()]).toEqual(['discarded', ['main']]);
  expect([await gc(), contents()]).toEqual([[], before[1]]);
});

test("promise 9: gc leaves the user's branches, and those that the user has checked out, is rebasing or has committed to", async () => {
  const { box, git, bridge, delegate, idle, gc, refs } = await start();
  const tasks = await Promise.all(['a', 'b', 'c', 'd'].map((name) => delegate(writing({ [name]: '' }), ON_A_BRANCH)));
  await idle();
  const [out, committed, rebased, merged] = tasks.map(({ changes }) => changes.branch);
  git('worktree', 'add', '-q', join(box.dir, 'out'), out);
  git('checkout', '-q', committed);
  git('commit', '-q', '--allow-empty', '-m', 'Mine');
  git('checkout', '-q', 'main');
  git('merge', '-q', merged);
  git('worktree', 'add', '-q', join(box.dir, 'rebase'), rebased);
  git('-C', join(box.dir, 'rebase'), '-c', 'sequence.editor=echo break >', 'rebase', '-q', '-i', 'main~');
  for (const name of ['bridged/notes', 'bridged-fix-20240101']) git('branch', name);
  const before = refs();

  const artifacts = await gc(EVERYTHING);
  expect(tasks.map((task) => fateOf(artifacts, task)[0])).toEqual([
    `branch pending: it is checked out in ${box.dir}/out`,
    'branch pending: it has commits that no task made',
    expect.stringContaining('could not be deleted'),
    'branch merged: removed',
  ]);
  expect(refs()).toEqual(before.filter((name) => name !== merged));
  const stateOf = async ({ task_id }) => (await bridge.task(task_id)).changes.state;
  expect([await stateOf(tasks[2]), await stateOf(tasks[3])]).toEqual(['pending', 'applied']);
});

test('promise 9: gc leaves what a running task, a queued follow-up or an unread result needs, even of another daemon', async () => {
  const { box, bridge, delegate, holding, release, idle, gc, refs, read } = await start();
  const first = await delegate(writing({ first: 'kept' }), PENDING);
  await idle();
  const busy = await delegate(writing({ busy: '' }, ['hold']), { wait_s: 0 });
  await holding();
  const links = { continue: first.task_id, after: [busy.task_id], apply: true, wait_s: 0 };
  const followUp = await delegate(writing({ second: '' }), links);
  const before = refs();
  const other = await startBridge({}, { box: { ...sandbox(), project: box.project } });
  await other.post('/gc');
  expect([(await gc(EVERYTHING)).filter(({ removed }) => removed), refs()]).toEqual([[], before]);

  release();
  expect(await bridge.end(followUp.task_id)).toMatchObject({ resumed: true, changes: { state: 'applied' } });
  expect(read('first')).toBe('kept');
  await idle();
  const artifacts = await gc();
  expect([fateOf(artifacts, first)[0], fateOf(artifacts, busy)[0]]).toEqual([
    'branch applied: removed',
    "undo applied: the task's result is unread",
  ]);
});

test("an attempt's branch shares its task's fate, even once the task has left the history, a page at a time", async () => {
  const [box, clock] = [sandbox(), jumpingClock()];
  const verify = { command: sh('test -e right'), max_revisions: 0 };
  const strong = applying(box, { env: { DOES: writing({ right: '' }) } });
  const { git, bridge, delegate, idle, gc, refs, cli } = await start({
    box,
    clock,
    tier: { verify, escalate_to: 'strong' },
    settings: { tiers: { strong } },
  });
  const pending = await delegate(writing({ wrong: '' }), PENDING);
  const applied = await delegate(writing({ wrong: '' }));
  await idle();
  await expect
    .poll(async () => {
      clock.jump(86_400_000);
      return (await bridge.get('/history')).body.tasks;
    })
    .toEqual([]);
  const stranger = 'refs/bridged/old-0123abcd';
  git('update-ref', stranger, pending.changes.commit);

  const artifacts = (await gc()).filter(({ kind }) => kind === 'branch');
  expect(fateOf(artifacts, applied)).toEqual(['branch applied: removed', 'branch applied: removed']);
  expect(refs()).toEqual([stranger, pending.changes.branch, pending.attempts[0].changes.branch, 'main']);

  // The first removal takes as long as a page may.
  vi.spyOn(bridge.logs, 'push').mockImplementationOnce(() => clock.jump(10_000));
  const { next } = (await bridge.post('/gc', { pending: true })).body;
  expect(refs()).toEqual([stranger, pending.attempts[0].changes.branch, 'main']);
  expect((await gc({ pending: true }, next))[0].name).toBe(pending.attempts[0].changes.branch);
  expect([refs(), await bridge.store.list(INDEXES.pastBranches('local'), 9)]).toEqual([[stranger, 'main'], []]);
  expect((await cli('gc', '--unknown')).stdout).toMatch(/^Removed .*unknown .*old-0123abcd +the work on it/s);
  expect(refs()).toEqual(['main']);
});

test('promise 9: a kept worktree is pending work, and stays while it is locked', async () => {
  const { box, git, delegate, discard, idle, gc, refs } = await start();
  const nested = running('git init -q inner; seq 1000 >inner/work');
  const tasks = await Promise.all([delegate(nested, PENDING), delegate(nested, PENDING)]);
  await idle();
  const [kept, deleted] = tasks.map(({ warning }) => /It stays in (\S+)\./.exec(warning)[1]);
  await discard(tasks[0]);
  rmSync(deleted, { recursive: true });
  writeFileSync(join(box.state, 'worktrees', 'notes.txt'), '');

  const artifacts = await gc();
  expect(artifacts.filter(({ kind }) => kind === 'worktree').sort((a, b) => b.bytes - a.bytes)).toMatchObject([
    { name: kept, task_id: tasks[0].task_id, kept: 'it is pending', bytes: expect.toSatisfy((bytes) => bytes > 3893) },
    { name: deleted, state: 'empty', removed: true },
  ]);
  git('worktree', 'lock', kept);
  expect([(await gc(EVERYTHING))[0].kept, existsSync(join(kept, 'inner/work'))]).toEqual(['it is locked', true]);
  git('worktree', 'unlock', kept);
  await gc({ pending: true });
  expect([readdirSync(join(box.state, 'worktrees')), refs(), git('worktree', 'list').split('\n').length]).toEqual([
    ['notes.txt'],
    ['main'],
    1,
  ]);
});

test("gc works with no repository, and is not open to a worker's token", async () => {
  const box = sandbox();
  const bridge = await startBridge({ tiers: { t: box.scripted('headless'), remote: { host: 'attached' } } }, { box });
  await bridge.delegate('t', 'x');
  await expect.poll(async () => (await bridge.get('/workers')).body.sessions).toEqual([]);
  expect(await (await bridge.attach()).post('/gc')).toEqual(refusal(403, 'forbidden'));
  expect((await bridge.post('/gc')).body.artifacts).toMatchObject([{ kind: 'conversation', removed: true }]);
});
