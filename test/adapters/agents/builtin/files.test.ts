import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { chatModelIn, replying } from '../../../support/chat-model.ts';
import { repoIn } from '../../../support/repo.ts';
import { sandbox } from '../../../support/sandbox.ts';
import { startBuiltin } from './start.ts';

function write(box, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(box.project, name)), { recursive: true });
    writeFileSync(join(box.project, name), content);
  }
}

/** Has a model make these calls, and returns what it was told of each. */
async function run(box, calls, tier) {
  const results = [];
  const model = await chatModelIn(box, function* () {
    for (const [tool, input] of calls) results.push(yield { tool, input });
    yield replying('done');
  });
  const bridge = await startBuiltin(box, model.url, tier);
  expect(await bridge.send('default', 'go')).toMatchObject({ result: 'done' });
  return results;
}

const searching = (pattern, path) => ['search', { pattern, path }];
const latin1 = (text) => Buffer.from(text, 'latin1');
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

test("an edit keeps the file's line endings, byte order mark, encoding and mode", async () => {
  const cases = [
    ['one\r\ntwo\r\n', { old: 'one\ntwo', new: 'one\nnew\n2' }, 'one\r\nnew\r\n2\r\n'],
    ['one\r\ntwo', { old: 'two', new: 'two\nthree' }, 'one\r\ntwo\r\nthree'],
    ['one\r\ntwo\r\n', { old: '\ntwo', new: '' }, 'one\r\n'],
    ['one\ntwo\n', { old: 'one\r\ntwo', new: '1\r\n2' }, '1\n2\n'],
    ['a\nb\r\nc\nd\r\n', { old: 'b\nc\nd', new: 'b\nnew\nc\nD' }, 'a\nb\r\nnew\r\nc\nD\r\n'],
    ['\ufeffé (a)\r\n', { old: 'é (a)', new: 'ü\n$&' }, '\ufeffü\r\n$&\r\n'],
    [latin1('café\none\n'), { old: 'one', new: 'two' }, latin1('café\ntwo\n')],
    ['\ufeffone\r\n', { content: 'é\ntwo\n' }, '\ufeffé\r\ntwo\r\n'],
    ['a\nb\r\n', { content: 'a\nb\nc\n' }, 'a\nb\r\nc\r\n'],
    ['\ufeffone\r\n', { content: 'one\n', exact: true }, 'one\n'],
    ['a\nb a\r\nb', { old: 'a\nb', new: '' }, /2 times/],
    [latin1('café\none\n'), { old: 'one', new: 'é' }, /not UTF-8/],
    [latin1('café\n'), { content: 'caf\ufffd\nmore\n' }, /not UTF-8/],
    [utf16('one\n'), { old: 'o', new: 'xy' }, /UTF-16/],
    [utf16('one\n'), { content: 'two\n' }, /UTF-16/],
  ];
  const box = sandbox();
  write(box, { ...cases.map(([before]) => before) });
  chmodSync(join(box.project, '0'), 0o751);
  const calls = cases.map(([, input], at) => [input.old ? 'edit_file' : 'write_file', { path: `${at}`, ...input }]);
  const results = await run(box, calls);
  for (const [at, [before, , after]] of cases.entries()) {
    const isRefused = after instanceof RegExp;
    expect(results[at]).toMatch(isRefused ? after : /^Wrote/);
    expect(readFileSync(join(box.project, `${at}`), 'latin1')).toBe(
      Buffer.from(isRefused ? before : after).toString('latin1'),
    );
  }
  expect(statSync(join(box.project, '0')).mode & 0o777).toBe(0o751);
});

test("search skips what git ignores, unless asked, and runs nothing from the project's config", async () => {
  const box = sandbox();
  const git = repoIn(box, { '.gitignore': 'env\n*.log\n', 'src/a': 'needle\r\n', deleted: 'needle', 'moved/f': '' });
  write(box, { 'env/lib': 'needle\n'.repeat(300), 'src/x.log': 'needle', 'kept.log': 'needle', new: '\ufeffneedle' });
  git('add', '-f', 'kept.log');
  write(box, { 'inner/own': 'needle', 'inner/.gitignore': 'out', 'inner/out': 'needle', '../home/f': 'needle' });
  git('init', '-q', 'inner');
  for (const name of ['deleted', 'moved']) rmSync(join(box.project, name), { recursive: true });
  symlinkSync(box.home, join(box.project, 'moved'));
  const ran = join(box.dir, 'ran');
  for (const folder of ['.', 'inner']) git('-C', folder, 'config', 'core.fsmonitor', `touch ${ran}; false`);

  const [all, inSrc, ignored] = await run(box, [
    searching('^needle$'),
    searching('needle', 'src'),
    searching('needle', 'env'),
  ]);
  expect(all).toBe('inner/own:1: needle\nkept.log:1: needle\nnew:1: needle\nsrc/a:1: needle\r');
  expect(inSrc).toBe('src/a:1: needle\r');
  expect(ignored).toMatch(/^(env\/lib:\d+: needle\n){200}\[Cut: /);
  expect(existsSync(ran)).toBe(false);
});

test('outside a repository, search reads large files and names what it leaves out', async () => {
  const box = sandbox();
  write(box, {
    'big.txt': `${'some text\n'.repeat(900_000)}needle\n`,
    'image.png': 'needle\0',
    'latin.txt': latin1('é needle'),
    'min.js': `${'x'.repeat(9_000_000)}needle;`,
    'node_modules/a': 'needle',
    'py/pyvenv.cfg': 'needle',
    'wide.txt': utf16('needle'),
  });
  expect((await run(box, [searching('needle')]))[0].split('\n')).toEqual([
    'big.txt:900001: needle',
    'latin.txt:1: \ufffd needle',
    `min.js:1: …${'x'.repeat(100)}needle;`,
    'wide.txt:1: needle',
    '[Not searched (not a text file): image.png.]',
    '[Not searched (generated): node_modules, py.]',
  ]);
});

test('a pattern that backtracks without end costs only that file', async () => {
  const box = sandbox();
  write(box, { a: 'a'.repeat(500), b: 'aab' });
  expect(await run(box, [searching(`${'a*'.repeat(8)}[bc]`)])).toEqual([
    'b:1: aab\n[Not searched (the pattern is too slow): a.]',
  ]);
});

test('in a small window, each tool says what it cut and how to go on', async () => {
  const box = sandbox();
  const names = Array.from({ length: 400 }, (_, at) => `many/file-number-${1000 + at}`);
  write(box, Object.fromEntries(names.map((name) => [name, 'needle'])));
  write(box, { big: `${'some text\n'.repeat(900_000)}last\n`, long: `${'x'.repeat(9000)}\nnext\n`, 'a.bin': '\0' });
  execFileSync('mkfifo', [join(box.project, 'pipe')]);
  const steps = [
    ['read_file', { path: 'big' }, /^(some text\n)+\[Cut: \d+ more lines. Go on with from_line \d+.]$/],
    ['list_files', { path: 'many' }, /^file-number-1000\n.*\n\[Cut: \d+ more lines. Go on with from_line \d+.]$/s],
    ['list_files', { path: 'many', from_line: 400 }, /^file-number-1399$/],
    ['read_file', { path: 'big', from_line: 900_001 }, /^last\n$/],
    ['read_file', { path: 'big', from_line: 900_002 }, /only 900001 lines/],
    ['read_file', { path: 'long' }, /^x+\n\[Cut: \d+ more characters of line 1.*\n.*from_line 2.]$/],
    ['read_file', { path: 'a.bin' }, /not a text file/],
    ['read_file', { path: 'pipe' }, /not a file/],
    ['write_file', { path: 'pipe', content: '' }, /not a file/],
    ['search', { pattern: 'needle' }, /needle\n\[Not searched.*a.bin.]\n\[Cut: there may be more matches.*]$/],
  ];
  const results = await run(box, steps, { context_tokens: 4096 });
  expect(results).toEqual(steps.map(([, , result]) => expect.stringMatching(result)));
  const shown = results[0].split('\n').length - 1;
  expect(results[0]).toContain(`${900_001 - shown} more lines. Go on with from_line ${shown + 1}.`);
});
