import { spawnSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { ROOT, sandbox } from '../support/sandbox.ts';
import { put } from '../support/sandboxed.ts';

/** Type-checks a program of test/fixtures against today's declarations, in `types`, and the last release's, in `old`. */
function check(program) {
  const { dir } = sandbox();
  const tsc = (...args) => spawnSync(join(ROOT, 'node_modules/.bin/tsc'), args, { cwd: dir, encoding: 'utf8' }).stdout;
  const fixture = (name) => readFileSync(join(ROOT, 'test/fixtures', name));
  symlinkSync(join(ROOT, 'node_modules'), join(dir, 'node_modules'));
  put(dir, { 'package.json': '{"type": "module"}', 'user.ts': fixture(`programs/${program}.ts`) });
  put(join(dir, 'old'), JSON.parse(gunzipSync(fixture('last-release/types.json.gz'))));
  return (
    tsc('-p', join(ROOT, 'tsconfig.build.json'), '--outDir', 'types') +
    tsc('--noEmit', '--strict', '--module', 'nodenext', '--types', 'node', 'user.ts')
  );
}

test('the published types know the agents by name', () => expect(check('agent-names')).toBe(''));

test("a program written against the last release's types still compiles", () => expect(check('last-release')).toBe(''));
