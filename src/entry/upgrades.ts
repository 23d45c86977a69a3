// What a running daemon needs from its package, taken at the start, since an upgrade replaces the package's files.

import { copyFileSync, mkdirSync, renameSync } from 'node:fs';
import { extname, join } from 'node:path';
import { loadJsonc } from '../adapters/agents/jsonc.ts';
import { loadClient } from '../adapters/proxy/network/network.ts';
import { preloadPrices } from '../adapters/proxy/prices.ts';
import { allTiers, gatewaysOf, isProxied } from '../core/config/lookup.ts';
import type { Config } from '../core/config/schema.ts';
import { entryPath } from './entry-command.ts';

/** Returns the path of a copy of the builtin agent. Its source is many files, and is run where it lies. */
export function keepBuiltinAgent(stateDir: string, runner: string): string {
  const entry = entryPath('builtin');
  if (extname(entry) === '.ts') return entry;
  const copy = join(stateDir, 'programs', `builtin-${runner}.mjs`);
  mkdirSync(join(stateDir, 'programs'), { recursive: true, mode: 0o700 });
  copyFileSync(entry, `${copy}.new`);
  renameSync(`${copy}.new`, copy);
  return copy;
}

/** Loads what a runner would otherwise import on first use. The price table is large, so only a gateway that needs it loads it. */
export async function preloadModules(config: Config): Promise<void> {
  const gateways = allTiers(config)
    .filter((tier) => isProxied(config, tier))
    .flatMap(gatewaysOf)
    .filter(({ base_url }) => URL.canParse(base_url));
  await Promise.all([
    loadJsonc(),
    loadClient(),
    preloadPrices(gateways.map(({ base_url: url, model, price }) => ({ url, model, price }))),
  ]);
}
