import { expect, test } from 'vitest';
import { readConfig } from '../../src/adapters/config/yaml.ts';
import { requireTier } from '../../src/core/config/lookup.ts';
import { guard } from '../../src/core/policy/guard.ts';
import { blocksOf, read } from './manual.ts';

test.each(blocksOf(read('docs/recipes.md'), 'yaml').map((block) => [/base_url: (.*)/.exec(block)[1], block]))(
  'the recipe for %s passes the guard',
  (url, block) => {
    const config = readConfig(block, 'recipe');
    const tier = requireTier(config);
    expect(guard(config, tier, { [tier.token_env]: 'dummy-key' }).gateway.url).toBe(url);
  },
);
