import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { fuzz, HEAP_CAP } from '../support/fuzz/daemon.ts';
import { propertyTimeout } from '../support/property.ts';
import { ROOT } from '../support/sandbox.ts';

const PIECES = [
  ...[
    'ls',
    ' ',
    'a',
    '*',
    '~',
    '=',
    'x=',
    '\\',
    '\n',
    '\0',
    '#',
    '"',
    "'",
    '`',
    ';',
    '&&',
    '|',
    '&',
    '!',
    '[[ ',
    ' ]]',
  ],
  ...[
    '$(',
    '$((',
    '${',
    '$[',
    '<(',
    '(',
    ')',
    '{ ',
    '}',
    '[',
    ']',
    '{a,b}',
    '{1..9}',
    '@(',
    '>',
    '<<a\n',
    '<<<',
    '2>&1',
  ],
  ...[
    'sh -c ',
    'eval ',
    'env ',
    'time ',
    'if ',
    'then ',
    'case a in ',
    'for a in ',
    'while ',
    'do ',
    'function ',
    'coproc ',
  ],
];

const pieces = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 8 }).map((some) => some.join(''));
/** Repeats find what takes more than linear time, or recurses. */
const lines = fc
  .tuple(pieces, pieces, fc.constantFrom(1, 1, 1, 60, 900, 30_000), pieces)
  .map(([start, middle, times, end]) => (start + middle.repeat(times)).slice(0, 130_000) + end);

function startReader() {
  const reader = fork(join(ROOT, 'test/support/fuzz/command-reader.ts'), { execArgv: [HEAP_CAP, '--import', 'tsx'] });
  onTestFinished(() => reader.kill('SIGKILL'));
  const died = once(reader, 'exit').then(([code, signal]) => [`The reader ended with ${signal ?? code}.`]);
  return async (line) => {
    reader.send(line);
    return (await Promise.race([once(reader, 'message'), died]))[0];
  };
}

test('any shell line is judged in bounded time and memory, and denials see every command that could run unasked', {
  timeout: propertyTimeout,
}, async () => {
  const read = startReader();
  let plainLines = 0;
  await fuzz(lines, [600, 30_000], async (line) => {
    const found = await read(line);
    expect(found).toHaveProperty('isWhole');
    if (!found.plain || !found.isWhole) return;
    plainLines++;
    const seen = new Set(found.lastWords);
    expect(found.plain.filter((argv) => !seen.has(argv.at(-1)) && !argv.at(-1).includes('='))).toEqual([]);
  });
  expect(plainLines).toBeGreaterThan(0);
});

test.each([
  ['its length', (over) => `ls ${'a'.repeat(128 * 1024 - 3 + over)}`],
  ['its nesting', (over) => `${'( '.repeat(64 + over)}ls${' )'.repeat(64 + over)}`],
  ['its here-documents', (over) => 'cat <<a\na\n'.repeat(999 + over)],
])('a line is read at the limit of %s, and not beyond', async (_, lineOf) => {
  const read = startReader();
  expect([(await read(lineOf(0))).isWhole, (await read(lineOf(1))).isWhole]).toEqual([true, false]);
});
