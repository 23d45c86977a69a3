// The files under deny_read.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { refusal } from '../../support/client.ts';
import { running, startInRepo } from '../../support/folder.ts';
import { noSandbox, suiteNeeding, without } from '../../support/needs.ts';
import { inRepo, pathsOf, portIn } from './boxed.ts';

const denyRead = ['.env*', 'keys/**'];
const FILES = { 'a.txt': 'a\n', '.env': 'committed\n', 'keys/old': 'committed\n' };
const isStored = (git, name) =>
  git('cat-file', '--batch-all-objects', '--batch-check').includes(git('hash-object', name));

async function neverAChange(sandboxed) {
  const { box, git, write, start, port } = inRepo(FILES);
  write({ '.env': 'edited\n', 'sub/.env.local': 'untracked\n', 'keys/staged': 'staged\n', draft: '' });
  git('add', 'keys/staged');
  const { work, save, worktree } = await start({ sandboxed, denyRead });
  expect([git('diff', '--name-only', 'HEAD', worktree.base), await work('cat .env')]).toEqual(['draft', 'committed']);

  await work('echo worker | tee a.txt .env .env.new; git add -f .env.new; rm keys/old');
  const saved = await save();
  expect(pathsOf(saved)).toEqual(['a.txt']);
  write({ 'keys/old': 'committed again\n', draft: 'later\n' });
  git('commit', '-qm', 'Second', 'keys/old');
  const merged = await port.mergeOrigin(worktree, saved.changes.commit, true);
  const { changes } = await port.save(merged.worktree, 'Again');
  expect([merged.conflicts, pathsOf({ changes }), await work('cat draft')]).toEqual([[], ['a.txt'], 'later']);

  write({ '.env': 'edited again\n', 'keys/old': 'a third time\n' });
  git('commit', '-qm', 'Third', 'keys/old');
  expect(await port.planApply('t', box.project, changes, denyRead)).toEqual({ conflicts: [], stale: undefined });
  await port.write('t', 'apply', false);
  const read = (name) => readFileSync(join(box.project, name), 'utf8');
  expect(['a.txt', '.env', 'keys/old'].map(read)).toEqual(['worker\n', 'edited again\n', 'a third time\n']);
  expect(['.env', 'sub/.env.local', 'draft'].map((name) => isStored(git, name))).toEqual([false, false, true]);
}

suiteNeeding(noSandbox ?? without('git'), 'deny_read in a sandbox', () => {
  test('a denied file is in no snapshot, change, merge or apply', () => neverAChange(true));
});

suiteNeeding(without('git'), 'deny_read', () => {
  test('a denied file is in no snapshot, change, merge or apply', () => neverAChange(undefined));

  test("a glob with a slash is meant from the root and from the project's folder", async () => {
    const { box } = inRepo({ 'keys/a': '', 'app (1)/keys/b': '', 'other/keys/c': '', 'other/.env': '' });
    const folder = join(box.project, 'app (1)');
    const committed = await portIn(box, folder).port.filesMatching(folder, 'HEAD', denyRead);
    expect(committed.map(({ path }) => path)).toEqual(['app (1)/keys/b', 'keys/a', 'other/.env']);
  });

  test('an edit to a file that the user has since renamed to a denied name is a conflict', async () => {
    const { box, git, start, port } = inRepo(FILES);
    const { work, save } = await start({ denyRead });
    await work('echo worker >>a.txt');
    git('mv', 'a.txt', 'keys/a');
    git('commit', '-qm', 'Moved');
    expect(await port.planApply('t', box.project, (await save()).changes, denyRead)).toEqual({ conflicts: ['keys/a'] });
  });

  test('a delegation neither sees nor changes a denied file, through a later apply and undo too', async () => {
    const { git, delegate, write, read, apply, undo, idle } = await startInRepo({
      files: FILES,
      tier: { deny_read: denyRead, apply: false },
    });
    write({ '.env': 'edited\n', '.env.local': 'untracked\n' });
    const task = await delegate(running('cat .env* >seen; echo worker >.env; rm keys/old'));
    await idle();
    expect(pathsOf(task)).toEqual(['seen']);
    expect((await apply(task)).body.changes.state).toBe('applied');
    expect(['seen', '.env', 'keys/old'].map(read)).toEqual(['committed\n', 'edited\n', 'committed\n']);
    expect((await undo(task)).body.changes.state).toBe('pending');
    expect(['.env', '.env.local'].map((name) => isStored(git, name))).toEqual([false, false]);
  });

  test("the user's edits to denied files do not make an automatic apply stale", async () => {
    const { git, delegate, write } = await startInRepo({
      files: FILES,
      tier: { deny_read: denyRead, verify: { command: ['true'] } },
    });
    write({ '.env': 'edited\n', '.env.local': 'untracked\n' });
    const { changes, verification } = await delegate(running('touch made; echo worker >.env'));
    expect([changes.state, verification.stale, isStored(git, '.env.local')]).toEqual(['applied', undefined, false]);
  });

  test('a denied file is named in no warning, and is refused as context', async () => {
    const { bridge, delegate, write } = await startInRepo({
      files: FILES,
      tier: { deny_read: denyRead, apply: false, base: 'head' },
    });
    write({ '.env': 'edited\n', 'keys/new': '', draft: '' });
    expect((await delegate(running('touch made'))).warning).toMatch(/will not see: draft\.$/);
    expect(await bridge.post('/delegations', { target: 't', task: 'x', context: [{ path: 'keys/old' }] })).toEqual(
      refusal(400, 'invalid_request', /"keys\/old" is under the tier's deny_read/),
    );
  });
});
