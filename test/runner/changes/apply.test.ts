import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { memoryStore } from '../../../src/adapters/storage/memory.ts';
import { BridgeError } from '../../../src/index.ts';
import { refusal } from '../../support/client.ts';
import { applying, edit, LINES, running, sh, startInRepo, writing } from '../../support/folder.ts';
import { suiteNeeding, without } from '../../support/needs.ts';
import { sandbox } from '../../support/sandbox.ts';
import { script } from '../../support/texts.ts';

const gate = (name) =>
  `touch "$BRIDGE_PROJECT/../${name}-began"; until test -e "$BRIDGE_PROJECT/../${name}"; do sleep 0.02; done`;
const began = (box, name) => expect.poll(() => existsSync(join(box.dir, `${name}-began`))).toBe(true);
const open = (box, name) => writeFileSync(join(box.dir, name), '');

suiteNeeding(without('git'), 'applying', () => {
  test('edits that the lead makes meanwhile are merged in before the check, and are no part of the changes', async () => {
    const verify = { command: sh('grep -q mine a.txt && test -e later.txt && test ! -e gone.txt && test -e built') };
    const { bridge, box, delegate, read, write, holding, release, git } = await startInRepo({
      tier: { verify, setup: ['touch', 'built'] },
      files: { 'a.txt': LINES, 'gone.txt': '' },
    });
    const { task_id } = await delegate(running(edit(9, 'fixed'), ['hold']), { wait_s: 0 });
    await holding();
    write({ 'a.txt': LINES.replace('1', 'mine'), 'later.txt': '' });
    git('rm', '-q', 'gone.txt');
    release();
    const { changes, verification, warning } = await bridge.end(task_id);
    expect([changes.state, changes.files, verification.passed, verification.stale, warning]).toEqual([
      'applied',
      [{ path: 'a.txt', added: 1, removed: 1 }],
      true,
      undefined,
      undefined,
    ]);
    expect(git('show', `${changes.base}:a.txt`)).toContain('mine');
    expect([read('a.txt'), existsSync(join(box.project, 'built'))]).toEqual([
      LINES.replace('1', 'mine').replace('9', 'fixed'),
      false,
    ]);
  });

  test('promise 10: an edit during the check makes it stale, and one of the same lines goes back to the worker', async () => {
    const { bridge, box, delegate, read, write } = await startInRepo({
      tier: { verify: { command: sh(gate('check')) } },
      files: { 'a.txt': LINES },
    });
    const first = await delegate(running(edit(9, 'fixed')), { wait_s: 0 });
    await began(box, 'check');
    write({ 'a.txt': LINES.replace('1', 'mine') });
    open(box, 'check');
    expect(await bridge.end(first.task_id)).toMatchObject({
      changes: { state: 'applied' },
      verification: { passed: true, stale: true },
    });

    for (const name of ['check', 'check-began']) rmSync(join(box.dir, name));
    const second = await delegate(
      script(['sh', edit(5, 'worker')], ['reply', 'x'], ['write', { 'a.txt': 'both\n' }], ['reply']),
      { wait_s: 0 },
    );
    await began(box, 'check');
    write({ 'a.txt': read('a.txt').replace('5', 'lead') });
    open(box, 'check');
    const task = await bridge.end(second.task_id);
    expect([task.result, task.verification.stale, read('a.txt')]).toEqual([
      expect.stringMatching(/conflict.*\na.txt\n/s),
      undefined,
      'both\n',
    ]);
  });

  test('eight parallel delegations, two of which edit the same lines, all land, each checked on top of the last', async () => {
    const verify = { command: sh('! grep -q "<<<" a.txt && ls *.txt | wc -l >>"$BRIDGE_PROJECT/../checked"') };
    const { bridge, box, delegate, read, holding, release, contents } = await startInRepo({
      tier: { verify },
      files: { 'a.txt': LINES },
    });
    const resolve = ['sh', "sed -i.bak '/^[<=>]\\{7\\}/d' a.txt; rm a.txt.bak"];
    const tasks = await Promise.all(
      Array.from({ length: 8 }, (_, at) => {
        const steps = [['write', { [`${at}.txt`]: '' }], ...(at < 2 ? [['sh', edit(5, `by ${at}`)]] : [])];
        return delegate(script(...steps, ['hold'], ['reply', 'first go'], resolve, ['reply', 'resolved']), {
          wait_s: 0,
        });
      }),
    );
    await holding(8);
    release();
    const ended = (await bridge.post('/tasks/wait', { task_ids: tasks.map(({ task_id }) => task_id), mode: 'all' }))
      .body.tasks;
    expect(
      ended.map(({ changes, verification }) => [
        changes.state,
        verification.passed,
        verification.stale,
        verification.revisions,
      ]),
    ).toEqual(Array(8).fill(['applied', true, undefined, 0]));
    expect(ended.filter(({ result }) => result === 'resolved')).toHaveLength(1);
    expect(read('a.txt')).toMatch(/^1\n2\n3\n4\n(by 0\nby 1|by 1\nby 0)\n6\n7\n8\n9\n$/);
    expect(Object.keys(contents())).toHaveLength(9);
    expect(read('../checked').trim().split(/\s+/).map(Number)).toEqual([2, 3, 4, 5, 6, 7, 8, 9]);
    expect(box.journal('started')).toHaveLength(8);
  });

  test('a conflict goes back three times, apart from max_revisions, and its markers are never applied', async () => {
    const { bridge, box, delegate, read, write, holding, release, apply } = await startInRepo({
      tier: { verify: { command: ['true'], max_revisions: 0 } },
      files: { 'a.txt': LINES },
    });
    const replies = Array(5).fill(['reply', 'not resolved']);
    const { task_id } = await delegate(script(['sh', edit(5, 'worker')], ['hold'], ...replies), { wait_s: 0 });
    await holding();
    write({ 'a.txt': LINES.replace('5', 'lead') });
    release();
    const task = await bridge.end(task_id);
    expect(task).toMatchObject({ error: { code: 'apply_conflict', paths: ['a.txt'] }, changes: { state: 'pending' } });
    expect(box.journal('did_reply')).toHaveLength(4);
    expect((await apply(task, { force: true })).body.error).toMatchObject({ code: 'apply_conflict', paths: ['a.txt'] });
    expect(read('a.txt')).toBe(LINES.replace('5', 'lead'));
  });

  test("promise 6: a secret in a file's name is redacted in files, held paths, warnings and conflicts", async () => {
    const { bridge, delegate, write, holding, release, apply } = await startInRepo({
      tier: { pass_env: ['API_KEY'] },
      env: { API_KEY: 'a-passed-secret' },
    });
    const named = (path) => `mkdir -p .ci; echo worker >"${path}"`;
    const held = await delegate(running(named('.ci/$API_KEY')));
    expect(held.changes).toMatchObject({ files: [{ path: '.ci/[secret]' }], held: ['.ci/[secret]'] });
    expect(held.warning).toContain('(.ci/[secret])');

    const replies = Array(5).fill(['reply', 'not resolved']);
    const { task_id } = await delegate(script(['sh', named('$API_KEY')], ['hold'], ...replies), { wait_s: 0 });
    await holding();
    write({ 'a-passed-secret': 'lead\n' });
    release();
    const failed = await bridge.end(task_id);
    const refused = (await apply(failed, { force: true })).body;
    expect([failed.error.paths, refused.error.paths]).toEqual([['[secret]'], ['[secret]']]);
    expect(JSON.stringify([held, failed, refused])).not.toContain('a-passed-secret');
  });

  test("waiting for the folder's turn pauses the deadline, and a cancel ends the wait", async () => {
    const { bridge, box, delegate, contents } = await startInRepo({ tier: { verify: { command: sh(gate('check')) } } });
    const first = await delegate(writing({ first: '' }), { wait_s: 0 });
    await began(box, 'check');
    const [second, third] = await Promise.all(
      ['second', 'third'].map((name) => delegate(writing({ [name]: '' }), { wait_s: 0, timeout_s: 60 })),
    );
    for (const { task_id } of [second, third]) await bridge.reachesPhase(task_id, 'validating');
    bridge.clock.jump(120_000);
    await bridge.cancel(third.task_id);
    expect(await bridge.end(third.task_id)).toMatchObject({
      phase: 'cancelled',
      changes: { state: 'pending', files: [{ path: 'third' }] },
    });
    open(box, 'check');
    for (const { task_id } of [first, second]) expect((await bridge.end(task_id)).changes.state).toBe('applied');
    expect(Object.keys(contents()).sort()).toEqual(['a.txt', 'first', 'second']);
  });

  test.each([
    ['a cancel', (bridge, task) => bridge.cancel(task.task_id)],
    ['a stop', (bridge, task) => bridge.stop(task.session)],
  ])(
    'promise 4: once the intent is committed, %s is too late, and the task is done only when its files are there',
    async (_, end) => {
      const inner = memoryStore();
      const [intent, ended] = [0, 1].map(() => {
        const one = {};
        one.promise = new Promise((resolve) => {
          one.resolve = resolve;
        });
        return one;
      });
      let reads = 0;
      // The writer reads its intent back before the first file, so holding that read holds the apply.
      const get = async (key) => {
        const value = await inner.get(key);
        if (key.startsWith('delegation:') && value?.includes('"writing"') && !reads++) {
          intent.resolve();
          await ended.promise;
        }
        return value;
      };
      // A cancel that has come too late waits for the task's end.
      let isWaiting = false;
      const watch = (key, wake) => {
        isWaiting ||= key.startsWith('task:');
        return inner.watch(key, wake);
      };
      const { bridge, delegate, contents } = await startInRepo({ store: { ...inner, get, watch } });
      const task = await delegate(writing({ made: '' }), { wait_s: 0 });
      await intent.promise;
      const ending = end(bridge, task);
      await expect.poll(async () => isWaiting || (await bridge.session(task.session)).state === 'gone').toBe(true);
      expect((await bridge.task(task.task_id)).status).toBe('running');
      expect(contents().made).toBeUndefined();
      ended.resolve();
      await ending;
      expect(await bridge.end(task.task_id)).toMatchObject({ phase: 'done', changes: { state: 'applied' } });
      expect(contents().made).toBeDefined();
    },
  );

  test('with no check it is applied and says so, and a failed check or reply is not applied', async () => {
    const settings = (box) => ({
      tiers: { checked: applying(box, { verify: { command: sh('test ! -e bad'), max_revisions: 0 } }) },
    });
    const box = sandbox();
    const { bridge, delegate, contents, apply } = await startInRepo({ box, settings: settings(box) });
    expect(await delegate(writing({ good: '' }))).toMatchObject({
      changes: { state: 'applied' },
      warning: expect.stringContaining('Nothing checked'),
    });
    const failed = await bridge.delegate('checked', writing({ bad: '' }));
    expect(failed).toMatchObject({
      error: { code: 'verification_failed' },
      verification: { base_passed: true },
      changes: { state: 'pending' },
    });
    expect(await apply(failed)).toEqual(refusal(409, 'conflict', /failed, not done/));
    expect(contents().bad).toBeUndefined();
    expect((await apply(failed, { force: true })).body).toMatchObject({
      phase: 'failed',
      changes: { state: 'applied' },
    });
    expect((await bridge.delegate('checked', writing({ other: '' }))).verification).toMatchObject({
      passed: false,
      base_passed: false,
    });
  });

  test('a task that changed nothing says so, and names a ref that exists', async () => {
    const { delegate, git, idle, diff } = await startInRepo({ tier: { verify: { command: ['true'] } } });
    for (const more of [{}, { base: 'head', apply: false }]) {
      const task = await delegate('nothing', more);
      await idle();
      expect([task.warning, git('rev-parse', task.changes.branch), await diff(task)]).toEqual([
        'The worker changed nothing.',
        task.changes.commit,
        '',
      ]);
    }
    expect(git('branch', '--format=%(refname:short)')).toBe('main');
  });

  test('a folder that has been moved keeps the task from being applied, and its work is kept', async () => {
    const { bridge, box, delegate, holding, release } = await startInRepo();
    const { task_id } = await delegate(writing({ made: 'work' }, ['hold']), { wait_s: 0 });
    await holding();
    renameSync(box.project, `${box.project}-moved`);
    release();
    const { warning, changes } = await bridge.end(task_id);
    const kept = /are in (\S+):/.exec(warning)[1];
    expect([changes, readFileSync(join(kept, 'made'), 'utf8'), existsSync(box.project)]).toEqual([
      undefined,
      'work',
      false,
    ]);
  });

  test.each([
    [
      'longer markers',
      { '.gitattributes': '* conflict-marker-size=32\n' },
      edit(5, 'worker'),
      { 'a.txt': LINES.replace('5', 'lead') },
    ],
    [
      'markers in a file that is not diffed, as a lock file often is',
      { '.gitattributes': 'a.txt -diff\n' },
      edit(5, 'worker'),
      { 'a.txt': LINES.replace('5', 'lead') },
    ],
    ['a file that git has renamed', {}, 'mkdir x; touch x/y', { x: 'mine' }],
  ])('promise 9: a conflict that leaves %s is not applied unresolved', async (_, files, work, mine) => {
    const { bridge, delegate, write, holding, release, contents } = await startInRepo({
      files: { 'a.txt': LINES, ...files },
    });
    const { task_id } = await delegate(script(['sh', work], ['hold'], ...Array(4).fill(['reply', 'x'])), { wait_s: 0 });
    await holding();
    write(mine);
    const before = contents();
    release();
    expect([(await bridge.end(task_id)).error.code, contents()]).toEqual(['apply_conflict', before]);
  });

  test('promise 9: markers are not applied after a restart that came before their conflict was recorded', async () => {
    const inner = memoryStore();
    let isCut;
    const commit = (change) => {
      isCut ??= [...change.writes.values()].some((value) => value?.includes('"conflicts"')) || undefined;
      return isCut ? Promise.reject(new BridgeError('storage_unavailable', 'cut off')) : inner.commit(change);
    };
    const { bridge, delegate, write, read, holding, release } = await startInRepo({
      files: { 'a.txt': LINES },
      store: { ...inner, commit, close: async () => {} },
    });
    const { task_id } = await delegate(running(edit(5, 'worker'), ['hold']), { wait_s: 0 });
    await holding();
    write({ 'a.txt': LINES.replace('5', 'lead') });
    release();
    await expect.poll(() => isCut).toBe(true);
    await bridge.restart({
      meanwhile() {
        isCut = false;
        bridge.clock.jump(20_000);
      },
    });
    expect([(await bridge.end(task_id)).error.code, read('a.txt')]).toEqual([
      'apply_conflict',
      LINES.replace('5', 'lead'),
    ]);
  });

  test('promise 10: what a check writes is not applied after a revision, and a check that rewrites a file makes it stale', async () => {
    const verify = { command: sh('echo run >>report.log; echo more >>b.txt; test -e fixed') };
    const { delegate, git, idle, contents } = await startInRepo({ tier: { verify }, files: { 'b.txt': '' } });
    const task = await delegate(
      script(['write', { first: '' }], ['reply', 'x'], ['write', { fixed: '' }], ['reply', 'y']),
    );
    expect(task).toMatchObject({
      verification: { revisions: 1, stale: true },
      changes: { state: 'applied', files: [{ path: 'first' }, { path: 'fixed' }] },
    });
    await idle();
    expect([contents()['b.txt'], git('show', `${task.changes.branch}-late:report.log`)]).toEqual(['644 ', 'run\nrun']);
  });

  test("a binary file that both sides changed stays the lead's, and the answer says so", async () => {
    const { bridge, delegate, write, read, holding, release } = await startInRepo({ files: { 'a.bin': '\0old' } });
    const { task_id } = await delegate(writing({ 'a.bin': '\0worker', made: '' }, ['hold'], ['reply', 'x']), {
      wait_s: 0,
    });
    await holding();
    write({ 'a.bin': '\0lead' });
    release();
    expect([(await bridge.end(task_id)).warning, read('a.bin')]).toEqual([
      expect.stringContaining('kept your own version of a.bin'),
      '\0lead',
    ]);
  });
});
