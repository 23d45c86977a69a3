import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { refusal } from '../../support/client.ts';
import { contentsOf, LINES, running, startInRepo, writing } from '../../support/folder.ts';
import { suiteNeeding, without } from '../../support/needs.ts';
import { sandbox } from '../../support/sandbox.ts';

const pending = (options) => startInRepo({ ...options, tier: { apply: false, ...options?.tier } });
const conflict = (...paths) => ({
  status: 409,
  body: { error: expect.objectContaining({ code: 'apply_conflict', paths }) },
});

const EVERY_KIND = String.raw`
  printf 'new' >added; rm deleted; mv renamed elsewhere; printf '\0\1\377' >binary; chmod +x script; chmod -x tool
  ln -s added link; rm was-link; echo file >was-link; printf 'one\r\n2\r\n' >crlf; printf 'caf\351!\n' >latin1
  rm -r folder; echo file >folder; rm file; mkdir -p file/deep; echo inside >file/deep/inner; : >empty
  echo odd >' é "*"
-x'; echo bytes >"$(printf 'b\377')"; echo dash >./--force; echo magic >':(top)x'; echo more >>private`;

suiteNeeding(without('git'), 'diff, apply, undo and discard', () => {
  test('promise 9: every kind of change is applied as the worker made it, as `git apply` of the diff does, and is undone exactly', async () => {
    const names = ['deleted', 'renamed', 'binary', 'script', 'tool', 'folder/deep/inner', 'file', 'private'];
    const files = {
      ...Object.fromEntries(names.map((name) => [name, `${name}\n`])),
      '.gitattributes': 'latin1 diff=cpp\n',
      crlf: 'one\r\ntwo\r\n',
      latin1: Buffer.from('caf\xe9\n', 'latin1'),
    };
    const { box, delegate, apply, undo, diff, contents } = await pending({ files });
    symlinkSync('tool', join(box.project, 'was-link'));
    for (const [name, mode] of [
      ['tool', 0o755],
      ['private', 0o600],
      ['deleted', 0o640],
    ])
      chmodSync(join(box.project, name), mode);
    const before = contents();
    const [byHand, byGit] = ['by-hand', 'by-git'].map((name) => join(box.dir, name));
    for (const copy of [byHand, byGit]) execFileSync('cp', ['-a', box.project, copy]);
    execFileSync('sh', ['-ec', EVERY_KIND], { cwd: byHand });

    const task = await delegate(running(EVERY_KIND));
    expect(contents()).toEqual(before);
    execFileSync('git', ['apply'], { cwd: byGit, env: box.env, input: await diff(task), stdio: 'pipe' });
    expect({ ...contentsOf(byGit), private: '' }).toEqual({ ...contentsOf(byHand), private: '' });
    for (const _ of [1, 2]) {
      for (const _ of [1, 2]) expect((await apply(task)).body.changes.state).toBe('applied');
      expect(contents()).toEqual(contentsOf(byHand));
      for (const _ of [1, 2]) expect((await undo(task)).body.changes.state).toBe('pending');
      expect(contents()).toEqual(before);
    }
  });

  test.each([
    ['true', '\r\n'],
    ['true', '\n'],
    ['input', '\r\n'],
  ])('with core.autocrlf=%s, a file keeps its line ends of %j', async (autocrlf, end) => {
    const { git, write, read, delegate, undo } = await startInRepo({ files: { 'a.txt': LINES } });
    git('config', 'core.autocrlf', autocrlf);
    git('config', 'core.safecrlf', 'true');
    write({ 'a.txt': LINES.replaceAll('\n', end) });
    const task = await delegate(running('sed -i.bak s/5/five/ a.txt; rm a.txt.bak'));
    expect([task.changes.files, read('a.txt')]).toEqual([
      [{ path: 'a.txt', added: 1, removed: 1 }],
      LINES.replace('5', 'five').replaceAll('\n', end),
    ]);
    await undo(task);
    expect(read('a.txt')).toBe(LINES.replaceAll('\n', end));
  });

  test('promise 9: a conflict names its paths and writes nothing, whether an edit, an ignored file or a symlink is in the way', async () => {
    const { box, delegate, write, apply, contents } = await pending({
      files: { 'a.txt': LINES, 'lib/b.txt': '', '.gitignore': '' },
    });
    const task = await delegate(
      running(
        'echo worker >a.txt; echo x >local.env; mkdir out; echo x >out/file; echo x >lib/b.txt; echo x >harmless',
      ),
    );
    mkdirSync(join(box.dir, 'outside'));
    write({ 'a.txt': 'lead', '.gitignore': 'local.env\nout\n', 'local.env': 'precious' });
    rmSync(join(box.project, 'lib'), { recursive: true });
    for (const name of ['out', 'lib']) symlinkSync(join(box.dir, 'outside'), join(box.project, name));
    const before = contents();
    const { status, body } = await apply(task, { force: true });
    expect([status, body.error.code, body.error.paths.toSorted()]).toEqual([
      409,
      'apply_conflict',
      ['a.txt', 'lib', 'lib/b.txt', 'local.env', 'out/file'],
    ]);
    expect([contents(), readdirSync(join(box.dir, 'outside'))]).toEqual([before, []]);
  });

  test('promise 9: undo keeps later edits, or conflicts and writes nothing', async () => {
    const { delegate, write, read, undo, contents } = await startInRepo({ files: { 'a.txt': LINES } });
    const task = await delegate(writing({ 'a.txt': LINES.replace('5', 'worker'), made: 'new' }));
    write({ 'a.txt': LINES.replace('5', 'both'), made: 'edited' });
    const edited = contents();
    expect(await undo(task)).toEqual(conflict('a.txt', 'made'));
    expect(contents()).toEqual(edited);
    write({ 'a.txt': LINES.replace('5', 'worker').replace('1', 'later'), made: 'new' });
    await undo(task);
    expect([read('a.txt'), contents().made]).toEqual([LINES.replace('1', 'later'), undefined]);
  });

  test('promise 10: a manual apply is stale once the folder differs from what was checked', async () => {
    const { delegate, write, apply, undo } = await pending({ tier: { verify: { command: ['true'] } } });
    const task = await delegate(writing({ made: '' }));
    expect((await apply(task)).body.verification.stale).toBeUndefined();
    await undo(task);
    write({ 'a.txt': 'since' });
    expect((await apply(task)).body.verification.stale).toBe(true);
    expect((await undo(task)).body.verification.stale).toBeUndefined();
  });

  test('discard deletes the branch, but not one that is applied or that the user has taken up', async () => {
    const { git, delegate, apply, undo, discard, idle } = await pending({ tier: { base: 'head' } });
    const [task, taken] = [await delegate(writing({ made: '' })), await delegate(writing({ other: '' }))];
    await apply(task);
    expect(await discard(task)).toEqual(refusal(409, 'conflict', /applied/));
    await undo(task);
    for (const _ of [1, 2]) expect((await discard(task)).body.changes.state).toBe('discarded');
    expect(await apply(task)).toEqual(refusal(409, 'conflict', /discarded/));
    git('checkout', '-q', taken.changes.branch);
    expect(await discard(taken)).toEqual(refusal(409, 'conflict', /checked out/));
    await idle();
    expect(git('for-each-ref', '--format=%(refname:short)')).toBe(`${taken.changes.branch}\nmain`);
  });

  test('they work after the task has expired and after a restart, for as long as its history lasts', async () => {
    const { box, bridge, delegate, apply, undo, diff, contents } = await startInRepo();
    const task = await delegate(writing({ made: 'x\n' }));
    await bridge.restart();
    bridge.clock.jump(16 * 60_000);
    await expect.poll(() => bridge.store.get(`task:${task.task_id}`)).toBeUndefined();
    expect((await bridge.get(`/tasks/${task.task_id}`)).status).toBe(404);
    expect(await diff(task)).toContain('+x\n');
    expect([(await undo(task)).body.changes.state, contents().made]).toEqual(['pending', undefined]);
    expect((await apply(task)).body).toMatchObject({ result: 'done', changes: { state: 'applied' } });
    bridge.clock.jump(7 * 86_400_000);
    await expect.poll(async () => (await undo(task)).status).toBe(404);
    bridge.clock.jump(3_600_000);
    await expect.poll(() => readdirSync(join(box.state, 'applied'))).toEqual([]);
  });

  test('a task that has not ended, one with no worktree and a folder that is not here are refused', async () => {
    const box = sandbox();
    const { bridge, delegate, apply, idle } = await pending({
      box,
      settings: { tiers: { plain: box.scripted('headless') } },
    });
    const open = await delegate('hold', { wait_s: 0 });
    expect(await apply(open, { force: true })).toEqual(refusal(409, 'conflict', /not ended/));
    await bridge.cancel(open.task_id);
    expect(await apply(await bridge.delegate('plain', 'x'))).toEqual(refusal(409, 'conflict', /no worktree/));
    const task = await delegate(writing({ made: '' }));
    await idle();
    renameSync(box.project, `${box.project}-moved`);
    expect(await apply(task)).toEqual(refusal(400, 'invalid_request', /this machine does not have/));
    expect(existsSync(box.project)).toBe(false);
  });

  test('over MCP a long diff comes in pages, and a secret in it is redacted', async () => {
    const { bridge, delegate, diff } = await pending({
      tier: { pass_env: ['API_KEY'] },
      env: { API_KEY: 'a-passed-secret' },
    });
    const task = await delegate(running('seq 6000 >long; echo $API_KEY >>long'));
    const client = await bridge.mcp();
    const pages = [];
    for (let offset = 0; offset !== undefined; offset = pages.at(-1).next_offset)
      pages.push(
        (await client.callTool({ name: 'bridge_status', arguments: { task_id: task.task_id, diff: true, offset } }))
          .structuredContent,
      );
    expect([pages.length > 2, pages.map((page) => page.diff).join('')]).toEqual([true, await diff(task)]);
    expect(await diff(task)).toMatch(/\+6000\n\+\[secret\]\n$/);
  });
});

suiteNeeding(without('git-lfs'), 'with git LFS', () => {
  test('the worker and the folder get the content, and git the pointer', async () => {
    const { git, write, read, delegate, undo } = await startInRepo();
    git('lfs', 'install', '--local');
    write({ '.gitattributes': '*.bin filter=lfs diff=lfs merge=lfs -text\n', 'a.bin': 'committed' });
    git('add', '-A');
    git('commit', '-qm', 'Large');
    write({ 'b.bin': 'draft' });
    const task = await delegate(running('cat b.bin >>a.bin'));
    expect([read('a.bin'), git('show', `${task.changes.commit}:a.bin`)]).toEqual([
      'committeddraft',
      expect.stringContaining('oid sha256:'),
    ]);
    await undo(task);
    expect(read('a.bin')).toBe('committed');
  });
});

test('a secret of several lines is redacted in a diff, which keeps its lines', async () => {
  const key = `-----BEGIN KEY-----\n${'Ab1+'.repeat(16)}\n${'Cd2/'.repeat(16)}\n-----END KEY-----`;
  const { delegate, diff } = await startInRepo({ tier: { pass_env: ['SIGNING_KEY'] }, env: { SIGNING_KEY: key } });
  const text = await diff(await delegate(running('echo "$SIGNING_KEY" >key')));
  expect(text).toContain('+-----BEGIN KEY-----\n+[secret]\n+[secret]\n+-----END KEY-----\n');
});
