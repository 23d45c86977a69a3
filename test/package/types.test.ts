import { spawnSync } from 'node:child_process';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, sandbox } from '../support/sandbox.ts';

test('the published types know the agents by name', () => {
  const { dir } = sandbox();
  const tsc = (...args) => spawnSync(join(ROOT, 'node_modules/.bin/tsc'), args, { cwd: dir, encoding: 'utf8' });
  symlinkSync(join(ROOT, 'node_modules'), join(dir, 'node_modules'));
  writeFileSync(join(dir, 'package.json'), '{"type": "module"}');
  writeFileSync(
    join(dir, 'user.ts'),
    `import { parseConfig, type SessionView } from './types/index.js';
    export const agent: SessionView['agent'] = parseConfig({ tiers: { t: { agent: 'codex' } } }).tiers.t.agent;
    // @ts-expect-error
    export const unknown: SessionView['agent'] = 'nobody';`,
  );
  const clean = { status: 0, stdout: '' };
  expect(tsc('-p', join(ROOT, 'tsconfig.build.json'), '--outDir', 'types')).toMatchObject(clean);
  expect(tsc('--noEmit', '--strict', '--module', 'nodenext', '--types', 'node', 'user.ts')).toMatchObject(clean);
});
