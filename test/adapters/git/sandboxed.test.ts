// What bridged's own git does with the files of a sandboxed worker.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LINES } from '../../support/folder.ts';
import { noSandbox, suiteNeeding, without } from '../../support/needs.ts';
import { sandbox } from '../../support/sandbox.ts';
import { inRepo, pathsOf, portIn } from './boxed.ts';

const COMMIT = 'git -c user.name=t -c user.email=t@localhost commit -q';

/** The user's config has a clean filter, for `*.nb`, that runs a script in the tree. */
function withScriptFilter(files) {
  const repo = inRepo({ '.gitattributes': '*.nb filter=strip\n', 'strip.sh': 'sed /^OUT/d\n', ...files });
  repo.git('config', 'filter.strip.clean', 'sh strip.sh');
  return repo;
}

suiteNeeding(noSandbox ?? without('git'), 'a sandboxed worktree', () => {
  const plantFilter = (marker) =>
    `git config filter.x.clean 'touch ${marker} ../ran; cat'; echo '* filter=x' >.gitattributes; touch -d 2001-01-01 lib.txt`;

  test.each([
    [
      'a nested repository',
      (marker) => `git init -q new; cd new; echo 1 >lib.txt; git add .; ${COMMIT} -m 1; ${plantFilter(marker)}`,
    ],
    ['a submodule', (marker) => `cd lib; ${plantFilter(marker)}`],
    ["a script that the user's filter runs", (marker) => `echo 'touch ${marker}; cat' >strip.sh; echo 1 >a.nb`],
  ])('promise 12: what a worker puts in %s is run outside only if there is no sandbox', async (name, plant) => {
    for (const sandboxed of [true, undefined]) {
      const { box, start, addSubmodule } = withScriptFilter();
      if (name === 'a submodule') addSubmodule('lib');
      const marker = join(box.dir, 'ran');
      const { work, save } = await start({ sandboxed });
      await work(plant(marker));
      await save();
      await save();
      expect(existsSync(marker)).toBe(!sandboxed);
    }
  });

  test("promise 12: the worker's own git dir is not used outside, even by a record from before the sandbox", async () => {
    const { box, start, inBox } = withScriptFilter();
    const { worktree, work, save } = await start();
    await work(`echo 1 >by-parent; git add .; ${COMMIT} -m Parent`);
    const [marker, victim] = [join(box.dir, 'ran'), join(box.dir, 'victim')];
    writeFileSync(victim, 'mine');
    await inBox(
      { cwd: worktree.path, worktree: { ...worktree, sandboxed: true } },
      `test "$(git status -s; git log -1 --format=%s)" = Parent
       echo 'touch ${marker}; cat' >strip.sh; echo 1 >a.nb
       cd "$(git rev-parse --git-dir)"; ln -sf ${victim} index; echo broken >config`,
    );
    expect(pathsOf(await save())).toEqual(['a.nb', 'by-parent', 'strip.sh']);
    expect([existsSync(marker), readFileSync(victim, 'utf8')]).toEqual([false, 'mine']);
  });

  test("promise 12: a filter that the worker wrote reaches neither the project's git dir nor a denied file", async () => {
    for (const sandboxed of [true, undefined]) {
      const { box, git, start } = withScriptFilter({ '.env': 'a-secret\n' });
      git('config', 'http.extraHeader', 'a-credential');
      const { work, save } = await start({ sandboxed, denyRead: ['.env'] });
      const dir = join(box.project, '.git');
      await work(`echo 'touch ${dir}/objects/x ${dir}/x; cat .env ${dir}/config; :' >strip.sh; echo 1 >a.nb`);
      const saved = git('show', `${(await save()).changes.commit}:a.nb`);
      const reached = [
        /a-secret/.test(saved),
        /a-credential/.test(saved),
        ...['objects/x', 'x'].map((name) => existsSync(join(dir, name))),
      ];
      expect(reached).toEqual(Array(4).fill(!sandboxed));
    }
  });

  test('promise 12: a tree with .git in it does not reach the project', async () => {
    const { box, git, start } = withScriptFilter();
    const { work, save, worktree } = await start({ sandboxed: true });
    // The filter puts an index of its own in the place of the one that git is writing.
    const script = `export GIT_INDEX_FILE=/tmp/i; blob=$(echo x | git hash-object -w --stdin)
      git update-index --add --cacheinfo 100644,$blob,Xgit/config
      head -c -20 /tmp/i | sed s/Xgit/.git/ >/tmp/j; sha1sum /tmp/j | perl -ne 'print pack "H40", $_' >>/tmp/j
      lock=$(git rev-parse --git-dir)/index.lock; rm $lock; cp /tmp/j $lock; cat`;
    writeFileSync(join(worktree.path, 'strip.sh'), script);
    await work('echo 1 >a.nb');
    await expect(save()).rejects.toThrow(/\.git/);
    expect([git('rev-parse', worktree.branch), existsSync(join(box.state, 'worktrees/w/a.nb'))]).toEqual([
      worktree.base,
      true,
    ]);
  });

  test('promise 12: a folder that becomes a symlink during a merge leads nowhere', async () => {
    for (const sandboxed of [true, undefined]) {
      const { box, git, write, start, port } = inRepo({
        '.gitattributes': '*.nb filter=swap\n',
        'swap.sh': 'cat',
        'd/keep': '',
      });
      git('config', 'filter.swap.smudge', 'sh swap.sh');
      const outside = join(box.dir, 'outside');
      mkdirSync(outside);
      const { work, save, worktree } = await start({ sandboxed });
      // git runs the filter after it has checked the folder, just as a live worker could act.
      await work(`echo 'mv d moved; ln -s ${outside} d; cat' >swap.sh`);
      const { changes } = await save();
      write({ 'd/new.nb': '1' });
      await port.mergeOrigin(worktree, changes.commit, true).catch(() => {});
      expect(readdirSync(outside)).toEqual(sandboxed ? [] : ['new.nb']);
    }
  });

  test("promise 9: what the worker committed or force-added is saved, through the user's filter", async () => {
    const { git, start, port } = withScriptFilter({ '.gitignore': '*.log\n', gone: '' });
    const { work, save, worktree } = await start({ sandboxed: true });
    await work('touch a.log b.log c.log; git add -f a.log; git rm -q gone; git commit -qm Mine; git add -f b.log');
    await work('printf "1\\nOUT\\n" >a.nb');
    const saved = await save();
    expect([pathsOf(saved), saved.warning]).toEqual([['a.log', 'a.nb', 'b.log', 'gone'], undefined]);
    expect(git('show', `${saved.changes.commit}:a.nb`)).toBe('1');
    await work('echo 2 >a.log');
    expect(await port.changedSince(worktree, saved.changes.commit)).toMatch(/not in its commit: a\.log\./);
  });

  test('promise 9: a stash, or a hidden edit in a submodule, keeps the worktree', async () => {
    const { start, port, addSubmodule } = inRepo();
    addSubmodule('lib');
    const { work, save, worktree } = await start({ sandboxed: true });
    await work('echo 3 >>a.txt; git stash -q');
    expect(await save()).toMatchObject({
      warning: expect.stringMatching(/^The worker's own stash/),
      changes: { files: [] },
    });
    await expect(port.remove(worktree)).rejects.toThrow(/stash/);
    await work('git stash drop -q; cd lib; git update-index --assume-unchanged lib.txt; echo work >lib.txt');
    expect((await save()).missing).toEqual(['lib']);
  });

  test("after a merge the worker's git status is right, and its submodule has moved", async () => {
    const { box, shell, write, start, port, addSubmodule } = inRepo({ 'a.txt': LINES, 'b.txt': '' });
    addSubmodule('lib');
    const { work, save, worktree } = await start({ sandboxed: true });
    const object = shell(worktree.path, 'find lib/.git/objects -type f | head -1');
    expect(statSync(join(worktree.path, object)).nlink).toBe(1);
    await work('sed -i s/5/worker/ a.txt; git commit -qam Mine');
    const { changes } = await save();
    write({ 'a.txt': LINES.replace('5', 'lead'), 'b.txt': 'lead\n', 'lib/lib.txt': 'newer\n' });
    shell(join(box.project, 'lib'), `${COMMIT} -am Newer`);
    const merged = await port.mergeOrigin(worktree, changes.commit, true);
    expect(merged.conflicts).toEqual(['a.txt']);
    expect(await work('git status -s; grep -c "^<<<" a.txt; cat b.txt lib/lib.txt')).toBe('1\nlead\nnewer');
    expect(await work('seq 9 | sed s/5/both/ >a.txt; git status -s')).toBe(' M a.txt');
    const saved = await port.save(merged.worktree, 'Resolved');
    expect([pathsOf(saved), saved.missing]).toEqual([['a.txt'], undefined]);
  });

  test('promise 9: a sparse partial clone is saved and merged with no network, and loses no file', async () => {
    const { box, git } = inRepo({ 'a.txt': '', 'far/b.txt': 'never fetched' });
    git('config', 'uploadpack.allowFilter', 'true');
    const clone = join(box.dir, 'clone');
    git('clone', '-q', '--filter=blob:none', '--sparse', `file://${box.project}`, clone);
    const { start, port, shell } = portIn(box, clone);
    shell(box.dir, 'rm -r project');
    const { work, save, worktree } = await start({ sandboxed: true });
    await work('echo 1 >made');
    const { changes } = await save();
    shell(clone, 'echo lead >a.txt');
    const merged = await port.mergeOrigin(worktree, changes.commit, true);
    expect([pathsOf(await port.save(merged.worktree, 'Again')), await work('git status -s')]).toEqual([['made'], '']);
  });
});

suiteNeeding(
  noSandbox ?? without('git-lfs'),
  'LFS in a sandboxed worktree',
  () => {
    test('its files are saved, merged and applied, and a link or a false object is not taken', async () => {
      const { box, git, write, start, port } = withScriptFilter();
      git('lfs', 'install', '--skip-repo');
      git('lfs', 'track', '*.bin');
      write({ 'a.bin': 'old' });
      const idOf = (text) => createHash('sha256').update(text).digest('hex');
      const stored = (id) => `lfs/objects/${id.slice(0, 2)}/${id.slice(2, 4)}/${id}`;
      const [linked, forged] = [stored(idOf('private')), stored(idOf('other'))];
      writeFileSync(join(box.dir, 'private'), 'private');
      const { work, save, worktree } = await start({ sandboxed: true });
      expect(await work('touch a.bin; git status -s; cat a.bin; echo new >a.bin; echo 1 >a.nb')).toBe('old');
      const plant = `cd $(git rev-parse --git-dir); mkdir -p $(dirname ${linked} ${forged}); ln -sf ${box.dir}/private ${linked}; echo x >${forged}; cat`;
      writeFileSync(join(worktree.path, 'strip.sh'), plant);
      const { changes } = await save();
      expect(git('show', `${changes.commit}:a.bin`)).toContain(idOf('new\n'));
      expect([linked, forged].filter((name) => existsSync(join(box.project, '.git', name)))).toEqual([]);

      write({ 'b.bin': 'lead' });
      const merged = await port.mergeOrigin(worktree, changes.commit, true);
      expect(await work('cat b.bin')).toBe('lead');
      await port.planApply('t', box.project, (await port.save(merged.worktree, 'Again')).changes);
      await port.write('t', 'apply', false);
      expect(readFileSync(join(box.project, 'a.bin'), 'utf8')).toBe('new\n');
    });
  },
  { optional: true },
);

suiteNeeding(without('git'), 'the git that bridged runs', () => {
  test('is not one in the project, although PATH has that first', async () => {
    const box = sandbox();
    const bin = join(box.project, 'node_modules/.bin');
    portIn(box).shell(box.project, `git init -q; mkdir -p ${bin}`);
    writeFileSync(join(bin, 'git'), '#!/bin/sh\necho planted\n', { mode: 0o755 });
    const { port, shell } = portIn({ ...box, env: { ...box.env, PATH: `${bin}:${box.env.PATH}` } });
    expect([shell(box.project, 'git'), (await port.locate(box.project)).root]).toEqual(['planted', box.project]);
  });
});
