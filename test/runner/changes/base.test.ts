import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseConfig } from '../../../src/index.ts';
import { startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { applying, running, startInRepo, writing } from '../../support/folder.ts';
import { suiteNeeding, without } from '../../support/needs.ts';
import { repoIn } from '../../support/repo.ts';
import { sandbox } from '../../support/sandbox.ts';
import { script } from '../../support/texts.ts';

const COPY = running('cp a.txt seen');

function diverge({ git, write }) {
  git('checkout', '-q', '-b', 'other');
  write({ 'a.txt': 'theirs\n' });
  git('commit', '-qam', 'Theirs');
  git('checkout', '-q', 'main');
  write({ 'a.txt': 'ours\n' });
  git('commit', '-qam', 'Ours');
}

suiteNeeding(without('git'), 'where a worker starts', () => {
  test.each([
    [
      'with no commit yet',
      ({ git, box }) => {
        git('update-ref', '-d', 'HEAD');
        rmSync(join(box.project, '.git/index'));
      },
    ],
    ['on a detached HEAD', ({ git }) => git('checkout', '-q', '--detach')],
    ...['merge', 'rebase'].map((command) => [
      `in the middle of a ${command}`,
      (repo) => {
        diverge(repo);
        expect(() => repo.git(command, 'other')).toThrow();
      },
    ]),
    ['with a locked index', ({ write }) => write({ '.git/index.lock': '' })],
    ...['--assume-unchanged', '--skip-worktree'].map((flag) => [
      `with ${flag}`,
      ({ git, write }) => {
        git('update-index', flag, 'a.txt');
        write({ 'a.txt': 'hidden' });
      },
    ]),
  ])('promise 9: it gets the files on disk %s, and the index is not touched', async (_, prepare) => {
    const repo = await startInRepo();
    prepare(repo);
    const state = () =>
      ['index', 'HEAD', 'MERGE_HEAD']
        .map((name) => join(repo.box.project, '.git', name))
        .map((file) => existsSync(file) && readFileSync(file, 'hex'));
    const before = state();
    expect((await repo.delegate(COPY)).changes).toMatchObject({ state: 'applied', files: [{ path: 'seen' }] });
    expect([repo.read('seen'), state()]).toEqual([repo.read('a.txt'), before]);
  });

  test('it lacks ignored and very large files, nested repositories and the state folder', async () => {
    const box = sandbox();
    const { bridge, delegate, write, git } = await startInRepo({
      box,
      files: { '.gitignore': 'secret\n' },
      settings: { state_dir: join(box.project, 'state') },
    });
    write({ secret: '', 'large.bin': Buffer.alloc(10_000_001), draft: '' });
    git('init', '-q', 'nested');
    const { changes, warning } = await delegate(writing({ made: '' }), { apply: false });
    expect([git('ls-tree', '-r', '--name-only', changes.base), warning]).toEqual([
      '.gitignore\ndraft',
      expect.stringMatching(/over 10 MB.*large.bin/),
    ]);
    const withContext = (path) => bridge.post('/delegations', { target: 't', task: 'x', context: [{ path }] });
    for (const path of ['secret', 'large.bin'])
      expect(await withContext(path)).toEqual(refusal(400, 'invalid_request', /ignored by git or too large/));
    expect((await withContext('draft')).body.outcome).toBe('replied');
  });

  test('`base` may be head or a ref, and applying then merges with the folder', async () => {
    const repo = await startInRepo();
    diverge(repo);
    repo.write({ 'a.txt': 'draft\n' });
    for (const [base, seen, branch] of [
      ['other', 'theirs', /^bridged\//],
      [' HEAD', 'ours', /^bridged\//],
      ['Working', 'draft', /^refs\/bridged\//],
    ]) {
      const { changes } = await repo.delegate(COPY, { base, apply: false });
      expect([repo.git('show', `${changes.branch}:seen`), changes.branch]).toEqual([
        seen,
        expect.stringMatching(branch),
      ]);
    }
    const { changes } = await repo.delegate(COPY, { base: 'head' });
    expect([changes.branch, repo.read('seen'), repo.read('a.txt')]).toEqual([
      expect.stringMatching(/^refs\/bridged\//),
      'ours\n',
      'draft\n',
    ]);
  });

  test('`cwd` may be a folder of the project or of another worktree, where the change then lands', async () => {
    const { box, git, delegate, contents } = await startInRepo({ files: { 'sub/a.txt': 'main' } });
    const other = join(box.dir, 'other');
    git('worktree', 'add', '-q', other);
    writeFileSync(join(other, 'sub/a.txt'), 'other');
    const before = contents();
    expect((await delegate(COPY, { cwd: join(other, 'sub') })).changes.files).toMatchObject([{ path: 'sub/seen' }]);
    expect([readFileSync(join(other, 'sub/seen'), 'utf8'), contents()]).toEqual(['other', before]);
    await delegate(running('rm a.txt'), { cwd: 'sub' });
    expect(contents()).toEqual({ sub: 'folder' });
  });

  test('promise 9: nothing outside a project that is part of a repository is ever written', async () => {
    const box = sandbox();
    repoIn(
      { ...box, project: box.dir },
      { 'project/a.txt': '', 'sibling.txt': 'kept', '.gitignore': '/state\n/home\n/journal\n' },
    );
    const bridge = await startBridge({ tiers: { t: applying(box) } }, { box });
    const task = await bridge.delegate('t', writing({ 'a.txt': 'x', '../sibling.txt': 'x' }));
    expect(task.changes).toMatchObject({ state: 'pending', held: ['sibling.txt'] });
    expect((await bridge.post(`/tasks/${task.task_id}/apply`)).body.error).toMatchObject({
      code: 'apply_conflict',
      paths: ['sibling.txt'],
    });
    expect(['sibling.txt', 'project/a.txt'].map((name) => readFileSync(join(box.dir, name), 'utf8'))).toEqual([
      'kept',
      '',
    ]);
  });

  test('bad input gets a clear error, and makes no task', async () => {
    const box = sandbox();
    const { bridge, git } = await startInRepo({
      box,
      settings: { tiers: { plain: box.scripted('headless'), remote: { host: 'attached', delegates_to: ['t'] } } },
    });
    mkdirSync(join(box.dir, 'foreign'));
    mkdirSync(join(box.project, 'build'));
    writeFileSync(join(box.project, '.gitignore'), 'build/\n');
    git('init', '-q', join(box.dir, 'foreign'));
    for (const [input, message] of [
      [{ base: 'nowhere' }, /"nowhere" names no commit/],
      [{ base: '--all' }, /names no commit/],
      [{ base: 'HEAD:a.txt' }, /names no commit/],
      [{ cwd: box.home }, /neither in the project/],
      [{ cwd: '../foreign' }, /neither in the project/],
      [{ cwd: '.git' }, /neither in the project/],
      [{ cwd: 'build' }, /git ignores `cwd`/],
      [{ cwd: 'absent' }, /does not exist/],
      [{ target: 'plain', apply: true }, /`apply` needs a worktree/],
      [{ target: 'plain', base: 'working' }, /`base` needs a worktree/],
    ])
      expect(await bridge.post('/delegations', { target: 't', task: 'x', ...input })).toEqual(
        refusal(400, 'invalid_request', message),
      );
    expect((await bridge.get('/history')).body.tasks).toEqual([]);
    expect(() => parseConfig({ tiers: { t: { apply: true } } })).toThrow('apply needs isolation: worktree');
  });

  test("a worker may not give the owner's inputs, and neither its child nor a standing worker applies", async () => {
    const box = sandbox();
    const { bridge, contents, apply } = await startInRepo({
      box,
      settings: { tiers: { remote: { host: 'attached', delegates_to: ['t'] } } },
    });
    const worker = await bridge.attach();
    await bridge.queue(worker.name, 'x');
    await worker.inbox();
    for (const input of [{ apply: true }, { cwd: '.' }, { base: 'head' }, { unprotect: ['*'] }])
      expect(await worker.post('/delegations', { target: 't', task: 'x', ...input })).toEqual(
        refusal(403, 'forbidden'),
      );
    const child = await worker.delegate('t', writing({ made: '' }));
    const standing = await bridge.send(
      (await bridge.spawn('t')).session,
      script(['write', { made: '' }], ['reply', 'x']),
    );
    expect(standing.changes.state).toBeUndefined();
    expect(await apply(child)).toEqual(refusal(409, 'conflict', /child/));
    expect(await apply(standing)).toEqual(refusal(409, 'conflict', /standing/));
    expect([Object.keys(contents()), standing.changes.branch]).toEqual([
      ['a.txt'],
      expect.stringMatching(/^bridged\//),
    ]);
  });
});
