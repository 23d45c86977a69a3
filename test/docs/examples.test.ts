import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { startBridge } from '../support/bridge.ts';
import { ROOT, sandbox } from '../support/sandbox.ts';

test('the demo goes from uncommitted work to a checked fix in the folder, undoes it, and cleans up', async () => {
  const box = sandbox();
  const env = { ...box.env, TMPDIR: box.project };
  const { stdout } = await promisify(execFile)('npm', ['run', '--silent', 'demo'], { cwd: ROOT, env });
  const [before, call, answer, fixed, diff, undone] = stdout.split(/^\d\. .*\n/m).slice(1);
  expect(before).toMatch(/ M rate.mjs\n +\?\? rate.test.mjs\n.*LIMIT = 20.*count <= LIMIT.*The test fails/s);
  expect(call.match(/bridge_\w+/g)).toEqual(['bridge_delegate']);
  for (const told of [/now stops at the limit/, /passed/, /applied/i]) expect(answer).toMatch(told);
  expect(fixed).toBe(before.replace('<=', '<').replace('fails', 'passes'));
  expect(diff.match(/[+-]export .*/g)).toEqual([
    '-export const allow = (count) => count <= LIMIT;',
    '+export const allow = (count) => count < LIMIT;',
  ]);
  expect(undone).toBe(before);
  expect(readdirSync(box.project).filter((name) => name.startsWith('bridged'))).toEqual([]);
});

test('the example of a custom worker does a task', async () => {
  const command = [process.execPath, join(ROOT, 'examples/word-counter.mjs')];
  const bridge = await startBridge({ tiers: { t: { agent: 'custom', host: 'headless', command, base_url: 'none' } } });
  expect((await bridge.delegate('t', 'Count these four words.')).result).toBe('4 words');
});
