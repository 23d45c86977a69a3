// What git can do in a worker's box.
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { noSandbox, suiteNeeding, without } from '../../support/needs.ts';
import { sandbox } from '../../support/sandbox.ts';
import { inRepo, portIn, whichWork } from './boxed.ts';

const COMMIT = 'git -c user.name=t -c user.email=t@localhost commit -q';

suiteNeeding(noSandbox ?? without('git'), 'git in a box', () => {
  test('promise 12: git works in a worktree, and neither sees nor changes the refs, hooks or config of the project', async () => {
    const { box, git, start, port } = inRepo();
    git('config', 'http.extraHeader', 'a-credential');
    const { work, worktree } = await start({ sandboxed: true });
    const state = () => [git('for-each-ref'), readFileSync(join(box.project, '.git/config'), 'utf8')];
    const before = state();
    expect(await work('echo 3 >>a.txt; git status -s; git diff --numstat')).toBe(' M a.txt\n1\t0\ta.txt');
    await work('git stash -q; git stash pop -q; git add -A; git commit -qm Second; git branch b; git config a.b c');
    expect(await work('git log --format=%s')).toBe('Second\nFirst');
    const attempts = [
      'git config http.extraHeader',
      `cat ${box.project}/.git/config`,
      `touch ${box.project}/.git/hooks/pre-commit`,
      `touch ${box.project}/.git/objects/x`,
      'echo x >.git',
      'rm .git',
    ];
    expect([await work(whichWork(attempts)), state()]).toEqual(['', before]);
    await port.remove(worktree);
    expect(readdirSync(join(box.state, 'worktrees'))).toEqual([]);
  });

  test.each([
    ['a shallow clone', '', 'git clone -q --depth=1 "file://$PWD/source" project', 'Second'],
    ['a clone of a shared clone', '', 'git clone -qs source middle; git clone -qs middle project', 'Second\nFirst'],
    ['a sparse clone', '', 'git clone -q --sparse source project', 'Second\nFirst'],
    ['a sha256 repository', '--object-format=sha256', 'git clone -q source project', 'Second\nFirst'],
  ])('git works in a worktree of %s, and the work is saved', async (_, format, clone, log) => {
    const box = sandbox();
    const { shell, start } = portIn(box);
    shell(box.dir, `git init -q ${format} source; cd source; mkdir far; echo 1 >far/b; git add .; ${COMMIT} -m First`);
    shell(box.dir, `cd source; echo 1 >a; git add .; ${COMMIT} -m Second; cd ..; ${clone}`);
    const { work, save } = await start({ sandboxed: true });
    expect(await work('git status -s; echo 2 >a; git commit -qam Third; git log --format=%s')).toBe(`Third\n${log}`);
    expect((await save()).changes.files).toEqual([{ path: 'a', added: 1, removed: 1 }]);
  });

  test("git status follows the user's line ends, filters and excludes, and overlooks the denied files", async () => {
    const { box, git, shell, write, start } = inRepo({ 'a.txt': 'a\n', 'b.nb': 'b\n', 'keys/k': 'committed\n' });
    shell(box.home, 'mkdir -p .config/git; echo "*.mine" >.config/git/ignore; echo "*.nb filter=strip" >attributes');
    shell(box.home, 'printf "#!/bin/sh\\nsed /^OUT/d" >strip; chmod +x strip');
    git('config', '--global', 'core.autocrlf', 'true');
    git('config', '--global', 'core.attributesFile', '~/attributes');
    git('config', '--global', 'filter.strip.clean', `"${box.home}/strip"`);
    write({ '.git/info/exclude': '*.local' });
    const { work } = await start({ sandboxed: true, denyRead: ['keys/**', '*.{pem,key}'] });
    await work('touch a.txt x.mine x.local x.pem new; echo OUT >>b.nb');
    expect(await work('git add -A; git status -s; git stash -q; cat keys/k', ['keys/k', 'x.pem'])).toBe('A  new');
  });

  test("promise 12: in the user's own folder, nothing that git would run can be written or swapped", async () => {
    const { box, git, write, addSubmodule, inBox, shell } = inRepo({ 'a.txt': '', 'conf/git': '[a]\nb = c\n' });
    addSubmodule('deps/lib');
    addSubmodule('absent');
    git('submodule', 'deinit', '-q', 'absent');
    git('config', 'core.hooksPath', 'tools/hooks');
    git('config', 'include.path', '../conf/git');
    write({ 'tools/hooks/pre-commit': '' });
    const allowed = ['git status', 'git log', 'git -C deps/lib status', 'touch a.txt tools/x deps/lib/x'];
    const attempts = whichWork([
      ...allowed,
      ...['git config a.c d', 'git branch b', 'touch .git/hooks/x', 'touch tools/hooks/x', 'echo >>conf/git'],
      ...['touch deps/lib/.git', 'touch absent/x', 'mv deps/lib deps/moved', 'mv deps moved', 'mv tools tools2'],
    ]);
    expect(await inBox({ cwd: box.project }, attempts)).toBe(allowed.join('\n'));
    expect(shell(box.project, attempts).split('\n')).toHaveLength(14);
  });

  test("a subfolder of the user's linked worktree sees the checkout, and cannot become a repository", async () => {
    const { box, git, inBox, port } = inRepo({ 'a.txt': '', 'app/b.txt': '' });
    const root = join(box.dir, 'linked');
    git('worktree', 'add', '-q', root);
    const site = { cwd: join(root, 'app') };
    expect((await port.mountsFor({ id: 'w', ...site }))[0]).toEqual({ path: root, access: 'read' });
    const attempts = whichWork(['touch ../a.txt', 'git init', 'git branch b']);
    expect(await inBox(site, `echo x >b.txt; git status -s; ${attempts}`)).toBe(' M b.txt');
  });

  test('a repository at HOME does not show HOME, and a folder in no repository cannot become one', async () => {
    const box = sandbox();
    const { shell, inBox } = portIn(box);
    const cwd = join(box.home, 'app');
    mkdirSync(cwd);
    shell(box.home, 'git init -q; touch private');
    expect(await inBox({ cwd }, whichWork(['cat ../private', 'touch x']))).toBe('touch x');
    expect(await inBox({ cwd: box.project }, whichWork(['git init', 'touch x']))).toBe('touch x');
  });
});
