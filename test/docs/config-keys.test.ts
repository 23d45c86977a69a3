import { expect, test } from 'vitest';
import { withKeyTables } from '../../scripts/config-tables.ts';
import { configJsonSchema } from '../../src/adapters/config/json-schema.ts';
import { read } from './manual.ts';

const keysOf = (schema, prefix = '') =>
  Object.entries(schema.properties ?? schema.additionalProperties?.properties ?? {}).flatMap(([key, inner]) => [
    { key: prefix + key, description: inner.description },
    ...keysOf(inner, `${prefix}${key}.`),
  ]);

test('every config key has a description for editors, with no link into the manual', () => {
  const keys = keysOf(configJsonSchema());
  expect(keys).toContainEqual({ key: 'tiers.verify.timeout', description: 'How long one check may take.' });
  expect(keys.filter(({ description }) => !description || description.includes('.md'))).toEqual([]);
});

test('the tables of config keys are current; `npm run schemas` writes them', () => {
  const page = read('docs/configuration.md');
  expect(withKeyTables(page)).toBe(page);
  expect(withKeyTables(page.replace(/^(\| `[\w.]+` \|).*/gm, '$1 stale | stale |'))).toBe(page);
});
