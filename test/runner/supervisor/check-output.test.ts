// The fixtures are the real outputs of vitest 4, jest 29, tap 18, node:test 20, pytest 9, go test, cargo test and tsc.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { outputCollector } from '../../../src/adapters/command-output.ts';
import { redact } from '../../../src/core/policy/secrets.ts';
import { failureExcerpt } from '../../../src/core/views/check-output.ts';
import { startBridge } from '../../support/bridge.ts';
import { sh, startInRepo, writing } from '../../support/folder.ts';
import { ROOT } from '../../support/sandbox.ts';

const fixture = (tool) => join(ROOT, 'test/fixtures/check-output', `${tool}.txt`);
const NOISE = "yes 'Error: a retry failed, as its test expects' | head -n 8000";

const TOLD = {
  vitest: ['rounds the price', '-   "cents": 1050', '+   "cents": 1049'],
  jest: ['● rounds the price', 'Expected: 1050', 'Received: 1049'],
  tap: ['not ok 23 - rounds the price', '-1050', '+1049'],
  'node-test': ['not ok 36 - rounds the price', 'expected: 1050', 'actual: 1049'],
  'node-test-spec': ['✖ rounds the price', '1049 !== 1050'],
  pytest: ['test_rounds_the_price', 'E       assert 1049 == 1050'],
  go: ['--- FAIL: TestRoundsThePrice', 'Round() = 1049, want 1050'],
  'go-subtests': ['--- FAIL: TestDial/case_37', 'unexpected error: connection refused'],
  cargo: ["'rounds_the_price'", 'left: 1049', 'right: 1050'],
  tsc: ['src/price.ts(1,14)', "Type '1049' is not assignable to type '1050'"],
};

function expectTold(output, tool, most) {
  expect(output.length).toBeLessThanOrEqual(most);
  for (const words of TOLD[tool]) expect(output, tool).toContain(words);
}

test("a failing check's output keeps the test's name and its values, from the middle of a long output", async () => {
  const command = sh(`${NOISE}; cat "$(cat tool)"; ${NOISE}; exit 1`);
  const bridge = await startBridge((box) => ({
    tiers: { t: box.scripted('headless', { verify: { command, max_revisions: 0 } }) },
  }));
  for (const tool of Object.keys(TOLD)) {
    const { output } = (await bridge.send('default', writing({ tool: fixture(tool) }))).verification;
    expectTold(output, tool, 5000);
    expectTold(failureExcerpt(output, 1500), tool, 1500);
    const plain = stripVTControlCharacters(readFileSync(fixture(tool), 'utf8'));
    expectTold(failureExcerpt(plain.replaceAll('\n', '\r\n'), 1500), tool, 1500);
  }
});

test("a failed set-up's error quotes its failing lines", async () => {
  const { delegate } = await startInRepo({ tier: { setup: sh(`cat ${fixture('tsc')}; exit 2`) } });
  const { error } = await delegate('x');
  expect(error.code).toBe('setup_failed');
  expectTold(error.message, 'tsc', 1800);
});

const lines = (count, lineOf) => Array.from({ length: count }, (_, at) => `${lineOf(at)}\n`).join('');

test('of many failures, the first keeps its values, and the totals stay', () => {
  const names = lines(300, (at) => `  ✕ case ${at}`);
  const details = lines(300, (at) => `  ● case ${at}\n\n    Expected: ${at}a\n    Received: ${at}b\n`);
  expect(failureExcerpt(`${names}${details}Tests: 300 failed\n`, 1500)).toMatch(/Expected: 0a.*0b.*Tests: 300 failed/s);
});

test("an unknown tool's output keeps its start, its end and its errors, and a hung one's its last test", () => {
  const steps = lines(2000, (at) => (at === 900 ? 'the link step gave an error' : `step ${at}`));
  expect(failureExcerpt(steps, 1500)).toMatch(/^step 0\n.*gave an error.*step 1999$/s);
  expect(
    failureExcerpt(
      lines(2000, (at) => `ok ${at}`),
      1500,
    ),
  ).toMatch(/ok 1999$/);
});

test.each([0, 1, 10, 30, 200])('an excerpt of %i characters is no longer, and splits no character', (most) => {
  const excerpt = failureExcerpt(`not ok ${'😀'.repeat(5000)}\n`.repeat(3), most);
  expect([excerpt.length <= most, excerpt.isWellFormed()]).toEqual([true, true]);
});

const SECRET = 'first-half\nsecond-half';

function outputOf(...writes) {
  const keeper = outputCollector((text) => redact(text, SECRET));
  const streams = { out: keeper.stream(), err: keeper.stream() };
  for (const [name, text] of writes) streams[name](text);
  return keeper.text(false);
}

test('the streams are interleaved by whole lines, and neither splits a secret of the other', () => {
  expect(outputOf(['out', 'not o'], ['err', 'log\n'], ['out', 'k 1\nend'], ['err', 'last'])).toBe(
    'log\nnot ok 1\nend\nlast',
  );
  expect(outputOf(['out', SECRET], ['err', 'log\n'])).toBe('log\n[secret]');
});

test.each([
  ['short lines', 'ok\n'.repeat(200_000)],
  ['one line', 'x'.repeat(600_000)],
])('promise 6: after %s, a secret that arrives in pieces is redacted', (_, before) => {
  const whole = `\nnot ok ${SECRET}\n`;
  for (const at of [12, 19, 25]) {
    const output = outputOf(['out', before + whole.slice(0, at)], ['out', whole.slice(at) + before]);
    expect(output).toContain('not ok [secret]');
    expect(output).not.toMatch(/first|half/);
  }
});
