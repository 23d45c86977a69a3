import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { suiteNeeding, without } from '../../support/needs.ts';
import { repoIn } from '../../support/repo.ts';
import { isRunning, sandbox } from '../../support/sandbox.ts';
import { script } from '../../support/texts.ts';

const isolated = (tier) => (box) => ({
  default_tier: 't',
  tiers: {
    t: box.scripted('headless', { isolation: 'worktree', delegates_to: ['child'], ...tier }),
    child: box.scripted('headless', { isolation: 'worktree' }),
  },
});

async function start(tier = {}, files = undefined) {
  const box = sandbox();
  const git = repoIn(box, files);
  const bridge = await startBridge(isolated(tier), { box });
  const folders = () => (existsSync(join(box.state, 'worktrees')) ? readdirSync(join(box.state, 'worktrees')) : []);
  const cleared = async () => {
    await expect.poll(async () => (await bridge.get('/sessions')).body.sessions).toEqual([]);
    expect([folders(), git('worktree', 'list').split('\n').length, box.journal('started').filter(isRunning)]).toEqual([
      [],
      1,
      [],
    ]);
  };
  const holding = (count) =>
    expect.poll(() => box.journal('step').filter((step) => step === 'hold')).toHaveLength(count);
  return {
    box,
    git,
    bridge,
    cleared,
    holding,
    folders,
    branches: () => git('branch', '--list', 'bridged/*', '--format=%(refname:short)'),
  };
}

const writing = (files, ...more) => script(['write', files], ...more, ['reply', 'done']);

suiteNeeding(without('git'), 'worktrees', () => {
  test("the result names the branch, the commit and the files, and the user's tree, index and hooks are left alone", async () => {
    const { box, git, bridge, cleared } = await start();
    writeFileSync(join(box.project, 'a.txt'), 'my draft');
    writeFileSync(join(box.project, 'staged.txt'), 'x');
    git('add', 'staged.txt');
    for (const hook of ['post-checkout', 'pre-commit', 'reference-transaction']) {
      writeFileSync(join(box.project, '.git/hooks', hook), `#!/bin/sh\ntouch ${box.dir}/hooked\nexit 1\n`, {
        mode: 0o755,
      });
    }
    const state = () => [
      git('status', '--porcelain'),
      git('rev-parse', 'HEAD'),
      readFileSync(join(box.project, '.git/index'), 'hex'),
    ];
    const before = state();
    const { changes, warning } = await bridge.delegate('t', writing({ 'a.txt': 'one\n2\n3\n', 'é "x"\n.bin': '\0' }));
    expect(changes.files).toEqual([
      { path: 'a.txt', added: 2, removed: 1 },
      { path: 'é "x"\n.bin', added: 0, removed: 0, binary: true },
    ]);
    expect(warning).toBe('You have uncommitted changes that the worker will not see: a.txt, staged.txt.');
    await cleared();
    expect([git('rev-parse', changes.branch), git('show', `${changes.branch}:a.txt`)]).toEqual([
      changes.commit,
      'one\n2\n3',
    ]);
    expect([state(), existsSync(join(box.dir, 'hooked'))]).toEqual([before, false]);
  });

  test('setup prepares it, and a branch on which only setup wrote is deleted', async () => {
    const setup = ['sh', '-c', 'ln -s "$BRIDGE_PROJECT/vendor" vendor; echo more >>a.txt'];
    const { box, bridge, cleared, branches } = await start(
      { setup, verify: { command: ['cat', 'vendor/lib'] } },
      { 'a.txt': '', '.gitignore': 'vendor/\n', 'vendor/lib': 'local' },
    );
    const task = await bridge.delegate('t', 'nothing to change');
    expect(task).toMatchObject({ verification: { output: 'local' }, changes: { files: [] } });
    expect(task.warning).toBe('The worker changed nothing.');
    await cleared();
    expect([branches(), readFileSync(join(box.project, 'vendor/lib'), 'utf8')]).toEqual(['', 'local']);
  });

  test('promise 7: a setup that fails, or is cancelled, leaves nothing', async () => {
    const setup = [
      'sh',
      '-c',
      'touch junk; test -e "$BRIDGE_PROJECT/slow" && echo $$ >"$BRIDGE_PROJECT/slow" && exec sleep 600; echo no network; exit 7',
    ];
    const { box, bridge, cleared, branches } = await start({ setup });
    expect((await bridge.delegate('t', 'x')).error).toEqual({
      code: 'setup_failed',
      message: expect.stringMatching(/exited with 7. no network/),
    });
    const slow = join(box.project, 'slow');
    writeFileSync(slow, '');
    const { task_id } = await bridge.delegate('t', 'x', { wait_s: 0 });
    await expect.poll(() => readFileSync(slow, 'utf8')).toMatch(/\n/);
    await bridge.cancel(task_id);
    await cleared();
    expect([branches(), isRunning(Number(readFileSync(slow, 'utf8'))), box.journal('started')]).toEqual([
      '',
      false,
      [],
    ]);
  });

  test('outside a repository, or with no commit, it is a clear error', async () => {
    const bridge = await startBridge(isolated());
    expect(await bridge.post('/delegations', { target: 't', task: 'x' })).toEqual(
      refusal(400, 'invalid_request', /needs a git repository/),
    );
    expect(await bridge.post('/workers', { tier: 't' })).toEqual(
      refusal(400, 'invalid_request', /needs a git repository/),
    );
    repoIn(bridge.box)('update-ref', '-d', 'HEAD');
    expect(await bridge.post('/delegations', { target: 't', task: 'x' })).toEqual(
      refusal(400, 'invalid_request', /needs a commit/),
    );
  });

  test('eight delegations run side by side, and one wait collects them', async () => {
    const { box, git, bridge, cleared, holding } = await start();
    const tasks = await Promise.all(
      Array.from({ length: 8 }, (_, at) =>
        bridge.delegate('t', writing({ 'a.txt': `by ${at}` }, ['hold']), { wait_s: 0 }),
      ),
    );
    await holding(8);
    for (const pid of box.journal('started')) process.kill(pid, 'SIGUSR2');
    const { body } = await bridge.post('/tasks/wait', { task_ids: tasks.map(({ task_id }) => task_id), mode: 'all' });
    expect(body.tasks.map(({ changes }) => git('show', `${changes.branch}:a.txt`))).toEqual(
      tasks.map((_, at) => `by ${at}`),
    );
    await cleared();
    expect(git('status', '--porcelain')).toBe('');
  });

  test.each(['cancel', 'deadline', 'death', 'restart'])(
    "a %s loses no edit, neither the parent's nor its child's",
    async (end) => {
      const { box, git, bridge, cleared, holding, branches } = await start();
      const child = ['delegate', { target: 'child', task: script(['write', { child: 'c\n' }], ['hold']), wait_s: 0 }];
      const { task_id } = await bridge.delegate('t', script(['write', { parent: 'p\n' }], child, ['hold']), {
        wait_s: 0,
        timeout_s: 100,
      });
      await holding(2);
      if (end === 'cancel') await bridge.cancel(task_id);
      if (end === 'deadline') bridge.clock.jump(100_000);
      if (end === 'death') process.kill(box.journal('started')[0], 'SIGKILL');
      if (end === 'restart') await bridge.restart();
      const { changes, status } = await bridge.end(task_id);
      expect([status, changes.files.map(({ path }) => path)]).toEqual([
        end === 'cancel' ? 'cancelled' : 'error',
        ['child', 'parent'],
      ]);
      await cleared();
      expect([branches(), git('rev-parse', changes.branch)]).toEqual([changes.branch, changes.commit]);
    },
  );

  test("the worker's own commits are kept, even off its branch and behind a stale lock", async () => {
    const { git, bridge, cleared } = await start();
    const commit = 'git add -A; git -c user.name=w -c user.email=w@localhost commit -qm';
    const steps = `echo 1 >on; ${commit} on; git checkout -q --detach HEAD~; echo 2 >off; ${commit} off; touch "$(git rev-parse --git-path index.lock)"`;
    const { changes } = await bridge.delegate('t', writing({}, ['sh', steps], ['write', { loose: '3' }]));
    await cleared();
    expect(changes.files.map(({ path }) => path)).toEqual(['loose', 'off']);
    expect(git('log', '--format=%s', changes.branch).split('\n')).toEqual(expect.arrayContaining(['on', 'off']));
  });

  test('a worktree that cannot be committed is kept, and the result says where', async () => {
    const { box, bridge, folders } = await start();
    const { warning, status } = await bridge.delegate('t', writing({ precious: 'x' }, ['sh', 'rm .git']));
    await expect.poll(async () => (await bridge.get('/sessions')).body.sessions).toEqual([]);
    const kept = join(box.state, 'worktrees', folders()[0]);
    expect([status, warning.includes(kept), existsSync(join(kept, 'precious'))]).toEqual(['done', true, true]);
  });

  test('a standing worker keeps its worktree from task to task, in the folder that it was given', async () => {
    const { box, git, bridge, cleared } = await start();
    mkdirSync(join(box.project, 'sub'));
    const { session } = await bridge.spawn('t', { cwd: 'sub' });
    await bridge.send(session, writing({ first: '1\n' }));
    await bridge.restart();
    const { changes } = await bridge.send(session, writing({ second: '2\n' }));
    expect(changes.files.map(({ path }) => path)).toEqual(['sub/first', 'sub/second']);
    await bridge.stop(session);
    await cleared();
    expect(git('rev-list', '--count', changes.branch)).toBe('3');
  });
});

test('the commit that is reported is the one that was checked, and what comes later has a branch of its own', async () => {
  const verify = { command: ['sh', '-c', 'grep -q good a.txt && echo broken > a.txt'] };
  const { git, bridge, cleared } = await start({ verify });
  const { changes, warning } = await bridge.delegate('t', script(['write', { 'a.txt': 'good' }], ['reply', 'x']));
  git('checkout', '-q', changes.branch);
  await cleared();
  expect([git('rev-parse', changes.branch), git('show', `${changes.commit}:a.txt`)]).toEqual([changes.commit, 'good']);
  expect(git('show', `${changes.branch}-late:a.txt`)).toBe('broken');
  expect(warning).toMatch(/changed during the check.*a\.txt.*-late/);
});

test('work in a submodule that was never checked out is kept, and the result says where', async () => {
  const { box, git, bridge, folders } = await start();
  git('update-index', '--add', '--cacheinfo', `160000,${git('rev-parse', 'HEAD')},lib`);
  git('commit', '-q', '-m', 'A submodule');
  const { warning } = await bridge.delegate('t', script(['write', { 'lib/new.txt': 'work' }], ['reply', 'x']));
  await expect.poll(async () => (await bridge.get('/sessions')).body.sessions).toEqual([]);
  const kept = join(box.state, 'worktrees', folders()[0]);
  expect([readFileSync(join(kept, 'lib/new.txt'), 'utf8'), warning]).toEqual(['work', expect.stringContaining(kept)]);
});

test('context that the worktree would not have is refused', async () => {
  const { box, bridge } = await start({}, { '.gitignore': 'notes.md\n' });
  writeFileSync(join(box.project, 'notes.md'), 'the plan');
  const delegation = (path) => bridge.post('/delegations', { target: 't', task: 'x', context: [{ path }] });
  expect(await delegation('notes.md')).toEqual(refusal(400, 'invalid_request', /notes.md" is not committed/));
  expect((await delegation('.gitignore')).body.outcome).toBe('replied');
});

test("a standing worker's every result warns of the user's uncommitted changes", async () => {
  const { box, bridge } = await start();
  expect((await bridge.send('default', 'x')).warning).toBeUndefined();
  writeFileSync(join(box.project, 'a.txt'), 'a draft');
  expect((await bridge.send('default', 'y')).warning).toMatch(/uncommitted.*a\.txt/);
});

test("a child's own branch is left for the owner to read when its parent is cancelled", async () => {
  const { bridge, cleared, holding } = await start({ isolation: 'none' });
  const task = script(['delegate', { target: 'child', task: script(['write', { b: 'work' }], ['hold']) }]);
  const { task_id } = await bridge.delegate('t', task, { wait_s: 0 });
  await holding(1);
  await bridge.cancel(task_id);
  await cleared();
  const [child] = (await bridge.get('/tasks')).body.tasks;
  expect((await bridge.task(child.task_id)).changes.files).toMatchObject([{ path: 'b' }]);
  expect((await bridge.get('/tasks')).body.tasks).toEqual([]);
});
