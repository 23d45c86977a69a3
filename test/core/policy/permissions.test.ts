import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { lookUp } from '../../../src/adapters/paths.ts';
import { wildcardEntries } from '../../../src/core/policy/commands.ts';
import { decidePermission, pathsToLookUp } from '../../../src/core/policy/permissions.ts';
import { plant } from '../../contract/real-agent.ts';
import { propertyRuns, propertyTimeout } from '../../support/property.ts';
import { sandbox } from '../../support/sandbox.ts';

const TIER = { name: 't', permissions: 'edits', allow_commands: [['npm', 'test']] };

/** A project with links that stay in it and links that leave it. `judge` gives "runs", "asks", or a denial's reason. */
function project(rules = {}) {
  const box = sandbox();
  const folder = box.project;
  plant(folder, { a: 'a', '.env': 'key', 'sub/b': 'b', 'sub/deep/c': 'c', 'secrets/my key': 'key' });
  plant(box.dir, { a: 'outside', 'home/b': 'outside' });
  const links = { out: box.home, 'sub/a': join(box.dir, 'a'), in: 'sub/deep', alias: '.env', dangling: '../new' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder, name));
  const tier = { ...TIER, ...rules };
  async function judge(asked, worker = { cwd: folder }) {
    const request = typeof asked === 'string' ? { kind: 'command', command: asked, cwd: worker.cwd } : asked;
    const files = await lookUp(pathsToLookUp(tier, request, worker));
    const verdict = decidePermission(tier, { ...request, files }, worker);
    return verdict ? (verdict.reason ?? 'runs') : 'asks';
  }
  async function expectAll(lines, expected) {
    for (const line of lines) expect([line, await judge(line)]).toEqual([line, expected]);
  }
  return { box, folder, judge, expectAll };
}

test('chains and pipes of allowed and read-only commands run unasked', async () => {
  const { folder, expectAll } = project();
  await expectAll(
    [
      'npm test 2>&1 | tail -n 20',
      'npm test && npm test -- a || echo "it failed"; pwd\nls -la\n',
      'npm test >/dev/null 2>&1 </dev/null',
      'npm test 2> /dev/null >&2',
      'npm test &>/dev/null',
      'npm test \\\n  -- HEAD~1 é a\\ b # why',
      'npm test | grep -A 3 -i "fail$" | sort -rn -k 2 | uniq -c | head -5 | wc -l',
      'cd sub && npm test',
      'cd sub && cat ../a b && cd deep && cat ../../a',
      'cd sub || cat a',
      'cd sub; cat b',
      `cd ${folder}/sub && cat ${folder}/a`,
      'cat a in/c missing',
      'grep -rn /etc/passwd . --include="*.ts" -A 3',
      'grep -e x -e y a',
      'rg -n x sub',
      "sed -n '1,20p' a",
      'cut -d: -f1 -- a',
    ],
    'runs',
  );
});

test('what is not fully understood asks', async () => {
  await project().expectAll(
    [
      ...['$(id)', '`id`', '"$(id)"', '<(id)', '$X', '"$X"', '$((1))', "$'a'", '{a,b}', '~', '~/a', 'a=~/a', '*(e:id:)']
        .concat(['> f', '>> f', '< a', '>&f', '12>&1', '>/dev/null/../x', '<<< a', '<<E\na\nE', '&', '|& cat', '| sh'])
        .concat(['&>/dev/null id', '&& id', '&&', '"open', ')', ';;', '\rid', '\0', '"$\\\n(id)"', '"$[1]"'])
        .map((tail) => `npm test ${tail}`),
      ...[
        '',
        '# nothing',
        'npm test\r',
        'X=1 npm test',
        'X=1; npm test',
        '(npm test)',
        '{ npm test; }',
        '! npm test',
        '> f',
      ],
      ...['time npm test', 'if true; then npm test; fi', 'cat() { id; }; cat', './cat a', 'constructor'],
    ],
    'asks',
  );
});

test('a read-only command asks if it could write, wait, or read outside the folder', async () => {
  const { folder, expectAll } = project();
  execFileSync('mkfifo', [join(folder, 'pipe')]);
  await expectAll(
    [
      ...['sort -o a a', 'sort -ro a', 'sort --compress-program=sh', 'uniq a sub/b', 'uniq a -c', 'sed -i 1p a'],
      ...["sed -n '1w x' a", 'sed -n 1p a -i', 'rg --pre sh x', 'tail -f a', 'tail +1f a', 'cat pipe'],
      ...['grep -f /etc/passwd a', 'grep -R x .', 'grep -e x /etc/passwd', 'grep /etc/passwd -e 1', 'rg --files /etc'],
      ...['wc --files0-from=a', 'sort --files0-from a', 'head a -n /etc/passwd', 'ls -RL', 'ls ..', 'ls out'],
      ...['cat /etc/passwd', 'cat ../a', 'cat out/b', 'cat sub/a', 'cat out/../a', 'cat in/../../a', 'cat dangling'],
      ...['cat *', 'echo /etc/*', 'cat =ls', 'cat -- ../a'],
    ],
    'asks',
  );
});

test('a command is judged from every folder that a cd may have left the shell in', async () => {
  const { box, folder, judge, expectAll } = project();
  await expectAll(
    [
      ...['cd', 'cd -', 'cd ..', 'cd out', 'cd in', 'cd -P sub', 'cd s*', 'cd sub && cat a', 'cd sub; cat ../a'],
      ...['cd sub || cat ../a', 'cd sub || true && cat a', 'false && cd sub; cat ../a', 'true | cd sub && cat ../a'],
    ],
    'asks',
  );
  const from = (cwd, command) => judge({ kind: 'command', command, cwd });
  expect(await from(join(folder, 'sub'), 'cat a')).toBe('asks');
  expect(await from(join(folder, 'sub'), 'cat ../a')).toBe('runs');
  expect(await from(box.home, 'ls')).toBe('asks');
  expect(await from(undefined, 'cat a')).toBe('asks');
  expect(await from(undefined, `cd ${folder} && cat a`)).toBe('runs');
  await project({ allow_commands: [['cd'], ['source']] }).expectAll(['cd .. && cat a', 'source x; cat a'], 'asks');
});

test('with no facts about files, as from an older hook, only what needs none runs unasked', () => {
  const judge = (command) => decidePermission(TIER, { kind: 'command', command, cwd: '/p' }, { cwd: '/p' });
  expect(['npm test | tail', 'cat a', 'cd sub'].map(judge)).toEqual([{ allow: true }, undefined, undefined]);
});

test('an entry matches word for word, be that an assignment, `time` or a star', async () => {
  const lines = ['CI=1 make', 'time make', 'prettier *.ts', 'export A=b', 'cd /etc'];
  const { expectAll } = project({ allow_commands: lines.map((line) => line.split(' ')) });
  await expectAll(lines, 'runs');
  await expectAll(['CI=2 make', 'time id', 'prettier a.ts'], 'asks');
});

test("other tools' wildcards are found, and globs of files are not", () => {
  const wild = [['*'], ['npm:*'], ['Bash(*)'], ['Bash(npm', 'test:*)'], ['npm', '*'], ['npm', 'run', 'test:*']];
  expect(wildcardEntries([...wild, ['prettier', '*.ts'], ['ls', 'src/*'], ['make']])).toEqual(wild);
});

test('huge and deeply nested lines ask, and are denied under auto with deny_commands', async () => {
  const lines = [
    ...['$(', '(', '"$(', '{ ', '${a:-', '$((', '`"'].map((open) => `npm test ${open.repeat(20_000)}`),
    `npm test ${'a '.repeat(500_000)}`,
    `cat ${'<<a '.repeat(20_000)}`,
    `${'eval '.repeat(20_000)}id`,
    'npm test "open',
  ];
  await project({ deny_read: ['.env'] }).expectAll(lines, 'asks');
  await project({ permissions: 'auto' }).expectAll(lines, 'runs');
  await project({ permissions: 'auto', deny_commands: [['curl']] }).expectAll(
    lines,
    expect.stringMatching(/cannot be parsed.*deny_commands/),
  );
});

test.each(['auto', 'edits', 'ask', 'read_only'])(
  'deny_commands wins under %s, wherever it is seen',
  async (permissions) => {
    const deny_commands = [['git', 'push'], ['curl'], ['npm', 'install', '--global']];
    const { expectAll } = project({ permissions, deny_commands, allow_commands: [['git'], ['npm']] });
    await expectAll(
      [
        ...['git push', '/usr/bin/git push', 'git -C x -c a=b --no-pager push -f', "g'i't \\push", 'X=1 git push'],
        ...[
          'true && git push',
          'echo "$(curl x)"',
          'echo `curl x`',
          'cat <(curl x)',
          '(curl x) &',
          'cat <<E\n$(curl x)\nE',
        ],
        ...['for a in b; do git push; done', 'sh -c "git push"', 'bash -lc \'sh -c "a; curl x"\'', 'eval git push'],
        ...['bash -c -o pipefail "curl x"', 'sh <<E\ngit push\nE', 'env -i A=b git push', "env -S 'git push'"],
        ...['command git push', 'ls | xargs -n 1 curl', 'timeout 5 nice sh -c "git push"', 'find . -exec curl {} +'],
        ...['time git push', 'npm install x --global'],
      ],
      expect.stringContaining('deny_commands forbids'),
    );
    await expectAll(['git stash push', 'git commit -m push', 'echo git push', 'npm install x', 'git'], 'runs');
    if (permissions === 'auto') await expectAll(['command -v curl', 'command -V curl'], 'runs');
  },
);

test.each(['auto', 'edits'])('deny_read wins under %s, among any words of a command', async (permissions) => {
  const allow_commands = [['git'], ['cat']];
  const { folder, expectAll } = project({ permissions, deny_read: ['.env*', 'secrets/**'], allow_commands });
  await expectAll(
    [
      ...['cat .env', 'cat sub/.env.local', 'cat alias', 'cat .env*', `cat ${folder}/.env`, 'cat "secrets/my key"'],
      ...['wc < .env', 'echo x > .env', 'node --env-file=.env', 'git show HEAD:.env', 'curl -d @.env', 'ls secrets'],
      ...[
        'cd sub && cat ../secrets/x',
        'git -C sub diff ../secrets',
        'sh -c "cat .env"',
        'echo $(cat .env)',
        'X=.env y',
      ],
      ...['read', 'edit'].map((kind) => ({ kind, insideFolder: true, what: '', paths: ['a', 'alias'] })),
    ],
    expect.stringContaining('deny_read covers'),
  );
  await expectAll(['git commit -m ".env is ignored"', 'grep x a', 'ls -R', 'cat sub/secrets/x'], 'runs');
  await expectAll(['grep -r key', 'grep -r key sub', 'rg key'], permissions === 'auto' ? 'runs' : 'asks');
});

test('deny_read covers both spellings of an accent, which name one file on macOS', async () => {
  const spellings = ['NFC', 'NFD'].map((form) => 'clés'.normalize(form));
  for (const glob of spellings)
    await project({ permissions: 'auto', deny_read: [glob] }).expectAll(
      spellings.map((name) => `cat ${name}/a`),
      expect.stringContaining('deny_read covers'),
    );
});

test("deny_read starts from the worker's folder, its worktree's root, and the folder that it was copied from", async () => {
  const { box, folder, judge } = project({ permissions: 'auto', deny_read: ['secrets/**'] });
  const worker = { cwd: join(folder, 'sub'), worktree: { path: folder, origin: box.home } };
  for (const path of ['secrets/x', '../secrets/x', join(box.home, 'secrets/x')])
    expect(await judge(`cat ${path}`, worker)).toContain('deny_read');
  expect(await judge('cat deep/secrets/x', worker)).toBe('runs');
});

test(
  'in real shells, a line that runs unasked runs only what is allowed, writes nothing, and reads nothing outside',
  async () => {
    const { box, folder, judge } = project();
    const [bin, log] = [join(box.dir, 'stubs'), join(box.dir, 'log')];
    mkdirSync(bin);
    for (const name of ['npm', 'evil'])
      writeFileSync(join(bin, name), `#!/bin/sh\necho "${name} $1" >> ${log}\n`, { mode: 0o755 });
    const rarely = (usual, odd) =>
      fc.oneof({ weight: 9, arbitrary: fc.constantFrom(...usual) }, { weight: 1, arbitrary: fc.constantFrom(...odd) });
    const command = rarely(
      ['npm test', 'cat a', 'cat b', 'cat ../a', 'cd sub', 'cd deep', 'cd ..', 'cd none', 'false', 'echo', 'grep -r o'],
      ['evil', 'npm', 'cd in', 'cd out', 'cat out/b', 'cat *', 'X=1 npm test', 'n"p"m te\\st'],
    );
    const tail = rarely(
      ['', '', '', ' 2>&1', ' >/dev/null', " 'a;evil'", ' "a\\";evil"', ' a\\;evil', ' #;evil'],
      [
        ...'\'"\\#`$(){}<>&!~\r',
        ' $(evil)',
        ' "`evil`"',
        ' &>/dev/null',
        ' &>/dev/null evil',
        ' >f',
        ' #\\\nevil',
        '\\\n',
      ],
    );
    const step = fc.tuple(rarely([' && ', ' || ', '; ', ' | ', '\n'], [' & ', ' |& ', ' ', '']), command, tail, tail);
    const lines = fc.array(step, { minLength: 1, maxLength: 4 }).map((steps) => steps.flat().slice(1).join(''));
    const listing = () => ['.', 'sub', 'sub/deep'].flatMap((name) => readdirSync(join(folder, name)));
    const before = listing();
    let unasked = 0;
    await fc.assert(
      fc.asyncProperty(lines, async (line) => {
        if ((await judge(line)) !== 'runs') return;
        unasked++;
        for (const shell of ['/bin/sh', '/bin/bash']) {
          const env = { PATH: `${bin}:/usr/bin:/bin` };
          const { stdout } = spawnSync(shell, ['-c', line], { cwd: folder, env, stdio: ['ignore', 'pipe', 'pipe'] });
          expect(String(stdout)).not.toContain('outside');
        }
        expect(existsSync(log) ? readFileSync(log, 'utf8') : '').toMatch(/^(npm test\n)*$/);
        expect(listing()).toEqual(before);
        rmSync(log, { force: true });
      }),
      propertyRuns(600, 20_000),
    );
    expect(unasked).toBeGreaterThan(50);
  },
  propertyTimeout,
);
