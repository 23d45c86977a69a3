// Repositories as people really set them up.
import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import which from 'which';
import { startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { applying, running, sh, startInRepo, writing } from '../../support/folder.ts';
import { noSandbox, suiteNeeding, without } from '../../support/needs.ts';
import { serve, writeConfig } from '../../support/process.ts';
import { repoIn } from '../../support/repo.ts';
import { isRunning, sandbox } from '../../support/sandbox.ts';

const onBranch = (options) =>
  startInRepo({ ...options, tier: { base: undefined, apply: undefined, ...options?.tier } });
const pathsOf = ({ changes }) => changes.files.map(({ path }) => path);

function addSubmodule({ box, git }) {
  const source = join(box.dir, 'lib');
  mkdirSync(source);
  repoIn({ ...box, project: source }, { 'lib.txt': 'library' });
  git('-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', source, 'lib');
  git('config', '-f', '.gitmodules', 'submodule.lib.url', 'https://unreachable.invalid/lib');
  git('config', '-f', '.gitmodules', 'submodule.lib.ignore', 'all');
  git('commit', '-qam', 'A submodule');
  git('config', '--global', 'submodule.recurse', 'true');
  git('config', '--global', 'status.showUntrackedFiles', 'no');
}

/** Makes every checkout of a.txt hang, and returns the pids of the filters that have begun. */
function slowCheckout(box, git) {
  const file = join(box.dir, 'filters');
  writeFileSync(join(box.project, '.git/info/attributes'), 'a.txt filter=slow\n');
  git('config', 'filter.slow.smudge', `echo $$ >>${file}; exec sleep 600`);
  return () => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1).map(Number) : []);
}

suiteNeeding(without('git'), 'git settings', () => {
  test("a submodule is there with no network, and is no part of the worker's changes", async () => {
    const repo = await startInRepo();
    addSubmodule(repo);
    const task = await repo.delegate(running('cp lib/lib.txt seen'));
    expect([pathsOf(task), repo.read('seen')]).toEqual([['seen'], 'library']);
    await repo.idle();
    expect(repo.git('worktree', 'list').split('\n')).toHaveLength(1);
    repo.write({ 'lib/lib.txt': 'draft' });
    expect((await repo.delegate('x')).warning).toMatch(
      /lacks these submodules, or your uncommitted changes in them: lib/,
    );
  });

  test.each([
    ['an edit', 'echo work >lib/lib.txt', 'lib/lib.txt'],
    ['a new file', 'echo work >lib/new.txt', 'lib/new.txt'],
    ['a hidden edit', 'git -C lib update-index --assume-unchanged lib.txt; echo work >lib/lib.txt', 'lib/lib.txt'],
    ['a new repository', 'git init -q inner; echo work >inner/a', 'inner/a'],
  ])(
    'promise 9: %s in a nested repository keeps the folder and holds the change, whatever git is told to ignore',
    async (_, edit, file) => {
      const repo = await startInRepo();
      addSubmodule(repo);
      const { warning, changes } = await repo.delegate(running(`${edit}; touch made`));
      await repo.idle();
      const kept = /It stays in (\S+)\./.exec(warning)[1];
      expect([readFileSync(join(kept, file), 'utf8'), changes.state]).toEqual(['work\n', 'pending']);
    },
  );

  test('promise 9: edits outside a sparse checkout reach the branch and the folder, and the rest is not deleted', async () => {
    const { git, delegate, read, write, holding, release, bridge } = await startInRepo({
      files: { 'src/a.txt': '', 'docs/b.txt': 'old', 'docs/c.txt': '' },
    });
    git('sparse-checkout', 'set', 'src');
    const { task_id } = await delegate(running('mkdir docs; echo new >docs/b.txt; echo new >docs/d.txt', ['hold']), {
      wait_s: 0,
    });
    await holding();
    write({ 'src/a.txt': 'meanwhile' });
    release();
    expect(pathsOf(await bridge.end(task_id))).toEqual(['docs/b.txt', 'docs/d.txt']);
    expect([read('docs/b.txt'), read('docs/d.txt')]).toEqual(['new\n', 'new\n']);
  });

  test('promise 9: settings that hide or block changes do neither', async () => {
    const { box, git, delegate, idle } = await onBranch({ files: { 'a.txt': '', 'b.txt': '', 'c.txt': '', run: '' } });
    const settings = {
      'core.ignoreStat': true,
      'core.fileMode': false,
      'core.splitIndex': true,
      'commit.gpgSign': true,
      'color.ui': 'always',
      'diff.noprefix': true,
      'branch.autoSetupMerge': 'always',
      'user.useConfigOnly': true,
    };
    for (const [key, value] of Object.entries(settings)) git('config', key, String(value));
    git('branch', 'bridged');
    const config = readFileSync(join(box.project, '.git/config'), 'utf8');
    const task = await delegate(
      running(
        'git update-index --skip-worktree b.txt; git update-index --assume-unchanged c.txt; for f in *.txt; do echo x >$f; done; chmod +x run',
      ),
    );
    await idle();
    expect(pathsOf(task)).toEqual(['a.txt', 'b.txt', 'c.txt', 'run']);
    expect([
      git('rev-parse', task.changes.branch, 'bridged'),
      readFileSync(join(box.project, '.git/config'), 'utf8'),
    ]).toEqual([`${task.changes.commit}\n${git('rev-parse', 'HEAD')}`, config]);
  });

  test('promise 9: git gc during a task takes nothing that is needed', async () => {
    const { git, bridge, delegate, write, holding, release, read } = await startInRepo({
      tier: { setup: sh('echo generated >made-by-setup') },
    });
    write({ draft: 'uncommitted' });
    const { task_id } = await delegate(running('cp draft seen', ['hold']), { wait_s: 0 });
    await holding();
    git('gc', '-q', '--prune=now');
    release();
    expect([pathsOf(await bridge.end(task_id)), read('seen')]).toEqual([['seen'], 'uncommitted']);
  });

  test("promise 9: a shared core.worktree never sends a worker's git to the user's folder", async () => {
    const { box, git, delegate, write, read } = await onBranch();
    git('config', 'core.worktree', box.project);
    git('config', 'extensions.worktreeConfig', 'true');
    write({ 'a.txt': 'uncommitted' });
    expect([pathsOf(await delegate(writing({ made: '' }))), read('a.txt')]).toEqual([['made'], 'uncommitted']);
  });

  test('promise 9: a file that the worker only untracks, or adds in another case, is not lost', async () => {
    const { git, delegate, write, read } = await startInRepo({ files: { 'local.env': '', 'a.txt': '' } });
    git('config', 'core.ignoreCase', 'true');
    write({ 'local.env': 'KEY=mine' });
    const task = await delegate(running('echo local.env >.gitignore; git rm -q --cached local.env; touch A.txt'));
    expect([pathsOf(task), read('local.env')]).toEqual([['.gitignore', 'A.txt'], 'KEY=mine']);
  });

  test('promise 9: what a clean filter hides from git stays in the file, and a folder keeps its mode', async () => {
    const { box, git, delegate, write, read } = await startInRepo({
      files: { '.gitattributes': '*.nb filter=strip\n', 'a.nb': '1\n2\n3\n4\n', 'keys/a': '' },
    });
    git('config', 'filter.strip.clean', 'sed /^OUT/d');
    write({ 'a.nb': '1\nOUT precious\n2\n3\n4\n' });
    chmodSync(join(box.project, 'keys'), 0o700);
    await delegate(running('echo 5 >>a.nb; mv keys/a keys/b'));
    expect([read('a.nb'), statSync(join(box.project, 'keys')).mode & 0o777]).toEqual([
      '1\nOUT precious\n2\n3\n4\n5\n',
      0o700,
    ]);
  });

  test("git's settings and credentials in the daemon's environment reach its filters", async () => {
    const env = {
      GIT_CONFIG_COUNT: '1',
      GIT_CONFIG_KEY_0: 'filter.fetch.smudge',
      GIT_CONFIG_VALUE_0: 'echo "$GIT_LFS_SKIP_SMUDGE $GIT_SSH_COMMAND $BRIDGED_TOKEN."',
      GIT_LFS_SKIP_SMUDGE: '1',
      GIT_SSH_COMMAND: 'ssh -i key',
    };
    const { delegate, read } = await startInRepo({ env, files: { '.gitattributes': 'big filter=fetch\n', big: '' } });
    await delegate(running('cp big seen; : >big'));
    expect(read('seen')).toBe('1 ssh -i key .\n');
  });

  test('a sparse partial clone is merged with no network', async () => {
    const box = sandbox();
    const source = join(box.dir, 'source');
    mkdirSync(source);
    const git = repoIn({ ...box, project: source }, { 'a.txt': '', 'far/b.txt': 'never fetched' });
    git('config', 'uploadpack.allowFilter', 'true');
    git('clone', '-q', '--filter=blob:none', '--sparse', `file://${source}`, box.project);
    rmSync(source, { recursive: true });
    writeFileSync(join(box.project, 'draft'), '');
    const bridge = await startBridge({ tiers: { t: applying(box, { setup: ['touch', 'built'] }) } }, { box });
    expect((await bridge.delegate('t', writing({ made: '' }), { base: 'head' })).changes.state).toBe('applied');
  });

  test("a task outlives the lead's own worktree", async () => {
    const { box, git, bridge, delegate, holding, release, diff, discard } = await startInRepo();
    const other = join(box.dir, 'other');
    git('worktree', 'add', '-q', other);
    const { task_id } = await delegate(writing({ made: 'work\n' }, ['hold']), { cwd: other, wait_s: 0 });
    await holding();
    git('worktree', 'remove', other);
    release();
    const task = await bridge.end(task_id);
    expect([task.warning, await diff(task)]).toEqual([
      expect.stringContaining('could not be applied'),
      expect.stringContaining('+work'),
    ]);
    expect((await discard(task)).body.changes.state).toBe('discarded');
  });

  test('a worktree that has gone is reported', async () => {
    const { delegate } = await onBranch();
    expect((await delegate(writing({ made: '' }, ['sh', 'rm -r "$PWD"']))).warning).toMatch(
      /had been deleted, and any uncommitted work with it/,
    );
  });

  test.each([
    ['Correct the rounding of prices. They are off by a cent.\n\nMore detail.', 'Correct the rounding of prices'],
    ['\n## Use \x1b[31ma-passed-secret\there\r\nSecond line', 'Use [31m[secret] here'],
    [`Make ${'very '.repeat(30)}long`, `Make${' very'.repeat(13)}…`],
  ])('the commit of %j has a clean subject', async (task, subject) => {
    const box = sandbox();
    // The scripted worker only echoes such a task, so its shell makes the change.
    const tier = { pass_env: ['API_KEY'], command: sh(`touch made; exec ${applying(box).command.join(' ')}`) };
    const { git, delegate } = await onBranch({ box, tier, env: { API_KEY: 'a-passed-secret' } });
    const { changes, task_id } = await delegate(task, { context: [{ path: 'a.txt' }] });
    expect(git('log', '-1', '--format=%B', changes.commit)).toBe(`${subject}\n\nTier: t\nTask: ${task_id}`);
  });

  test('the advice depends on what is wrong', async () => {
    const box = sandbox();
    const bridge = await startBridge({ tiers: { t: applying(box) } }, { box });
    const hint = async () => (await bridge.post('/delegations', { target: 't', task: 'x' })).body.error.hint;
    expect(await hint()).toMatch(/git init/);
    repoIn(box);
    writeFileSync(join(box.project, '.git/config'), '[broken\n', { flag: 'a' });
    expect(await bridge.post('/delegations', { target: 't', task: 'x' })).toEqual(
      refusal(400, 'invalid_request', /bad config line/),
    );
    expect(await hint()).toMatch(/^Run `git status`/);
    await bridge.restart({ environment: { PATH: box.home } });
    expect(await hint()).toMatch(/^Install git/);
  });

  test('apply is refused with a git that is too old for it', async () => {
    const box = sandbox();
    const real = which.sync('git');
    writeFileSync(
      join(box.home, 'git'),
      `#!/bin/sh\ncase "$*" in *' version') echo git version 2.34.1;; *) exec ${real} "$@";; esac\n`,
      { mode: 0o755 },
    );
    const { bridge } = await startInRepo({ box, env: { PATH: `${box.home}:${box.env.PATH}` } });
    expect(await bridge.post('/delegations', { target: 't', task: 'x' })).toEqual(
      refusal(400, 'invalid_request', /needs git 2.38 or later, and this is 2.34.1/),
    );
  });

  test('promise 7: a cancel ends git and its filters', async () => {
    const { box, git, bridge, delegate, idle } = await onBranch();
    const filters = slowCheckout(box, git);
    const { task_id } = await delegate('x', { wait_s: 0 });
    await expect.poll(filters).toHaveLength(1);
    await bridge.cancel(task_id);
    await idle();
    expect([filters().filter(isRunning), git('for-each-ref', '--format=%(refname)')]).toEqual([[], 'refs/heads/main']);
  });

  test('promise 7: the next start ends the git of a daemon that was killed', async () => {
    const box = sandbox();
    const filters = slowCheckout(box, repoIn(box));
    writeConfig(box, { tiers: { t: applying(box) } });
    const first = await serve(box);
    await first.delegate('t', 'x', { wait_s: 0 });
    await expect.poll(filters).toHaveLength(1);
    await first.kill('SIGKILL');
    const [orphan] = filters();
    expect(isRunning(orphan)).toBe(true);
    await serve(box);
    expect(isRunning(orphan)).toBe(false);
  });
});

suiteNeeding(without('git-crypt'), 'git-crypt', () => {
  test('a worker edits an encrypted file, which stays encrypted in its commit, and a sandboxed tier is told why it cannot', async () => {
    const box = sandbox();
    const settings = { tiers: { boxed: applying(box, { sandbox: true }) } };
    const { bridge, git, delegate, write, read, idle } = await startInRepo({ box, settings });
    git('crypt', 'init');
    write({ '.gitattributes': 'secret filter=git-crypt diff=git-crypt\n', secret: 'one\n' });
    git('add', '-A');
    git('commit', '-qm', 'A secret');
    const { error, changes } = await delegate(running('echo two >>secret'));
    expect([error, read('secret')]).toEqual([undefined, 'one\ntwo\n']);
    expect(git('cat-file', 'blob', `${changes.commit}:secret`)).toMatch(/^\0GITCRYPT/);
    await idle();
    expect(existsSync(join(box.project, '.git/git-crypt/keys/default'))).toBe(true);
    if (!noSandbox)
      expect((await bridge.delegate('boxed', 'x')).error.message).toContain("A sandbox is not given git-crypt's key");
  });
});
