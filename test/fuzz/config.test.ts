import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { fuzz, HEAP_CAP } from '../support/fuzz/daemon.ts';
import { damage, damaged, edit, edited, jsonOf, valid } from '../support/fuzz/values.ts';
import { propertyTimeout } from '../support/property.ts';
import { ROOT, sandbox } from '../support/sandbox.ts';

const EXAMPLE = readFileSync(join(ROOT, 'bridged.example.yaml'), 'utf8');
const SCHEMA = JSON.parse(readFileSync(join(ROOT, 'bridged.schema.json'), 'utf8'));

const laughs = Array.from({ length: 30 }, (_, at) => `k${at + 1}: &k${at + 1} [*k${at}, *k${at}, *k${at}]\n`);
const merges = Array.from({ length: 30 }, (_, at) => `  t${at + 1}: &t${at + 1} {<<: [*t${at}, *t${at}, *t${at}]}\n`);
const WHOLE = [
  `k0: &k0 x\n${laughs.join('')}`,
  `tiers:\n  t0: &t0 {model: m}\n${merges.join('')}`,
  'tiers: &a {t: *a}',
  'tiers: &a {<<: *a}',
  'tiers: {t: {command: &a [*a]}}',
  'tiers: {[a, b]: {}}',
  `tiers: ${'['.repeat(5000)}`,
  `${'- '.repeat(5000)}x`,
];
const PIECES = [
  ...['&a ', '*a', '<<: ', '? ', ': ', '- ', '[', ']', '{', '}', ', ', '"', "'", '|', '>-', '#', '~', '\\'],
  ...['\n', '\n  ', '\t', '\r', '\0', '\ufeff', '\n---\n', '\n...\n', '%YAML 1.1\n---\n', 'tiers', '__proto__'],
  ...['!x ', '!!binary ', '!!set ', '!!omap ', '!!timestamp ', '!!int ', '!!null ', '!!merge '],
];

const pieces = fc.array(fc.constantFrom(...PIECES), { maxLength: 6 }).map((some) => some.join(''));
const sections = Object.entries(SCHEMA.properties).map(([name, schema]) =>
  fc.record({ [name]: valid(schema) }, { noNullPrototype: true }),
);
const trees = fc.oneof(fc.constant(parse(EXAMPLE)), ...sections);
const nearTrees = fc.tuple(trees, fc.array(edit, { maxLength: 2 })).map(([tree, edits]) => edits.reduce(edited, tree));
const texts = fc.oneof(
  { weight: 8, arbitrary: nearTrees.map((tree) => stringify(tree)) },
  { weight: 4, arbitrary: nearTrees.map((tree) => jsonOf(tree)) },
  { weight: 4, arbitrary: fc.constant(EXAMPLE) },
  { weight: 2, arbitrary: pieces },
  { weight: 1, arbitrary: fc.constantFrom(...WHOLE) },
);
const insertion = fc.record({ at: fc.nat(), cut: fc.nat(2), put: pieces.map((some) => Buffer.from(some)) });
const files = fc.tuple(texts, fc.array(fc.oneof(insertion, insertion, damage), { maxLength: 2 }));

test('any file is read as a config, or refused by its name and with no other noise', {
  timeout: propertyTimeout,
}, async () => {
  const box = sandbox();
  const path = join(box.dir, 'f.yaml');
  const reader = fork(join(ROOT, 'test/support/fuzz/config-reader.ts'), {
    cwd: ROOT,
    env: box.env,
    execArgv: [HEAP_CAP, '--import', 'tsx'],
    silent: true,
  });
  box.onCleanup(() => reader.kill('SIGKILL'));
  let noise = '';
  reader.stderr.on('data', (data) => (noise += data));
  reader.on('exit', () => reader.emit('message', { refused: `The reader died: ${noise}` }));
  const outcomes = new Set();
  const check = async ([text, harms]) => {
    writeFileSync(path, harms.reduce(damaged, text));
    reader.send(path);
    const [{ refused }] = await once(reader, 'message');
    outcomes.add(refused ? 'refused' : 'read');
    if (refused) expect(refused.replaceAll(path, 'FILE')).toMatch(/^Error: FILE(:\d+: |: | is not UTF-8)/);
    expect(noise).toBe('');
  };
  for (const text of WHOLE) await check([text, []]);
  await fuzz(files, [400, 10_000], check);
  expect(outcomes).toEqual(new Set(['read', 'refused']));
});
