import { findConfig } from '../adapters/config/directories.ts';
import { loadConfigFile } from '../adapters/config/file.ts';
import { STORE_FORMAT } from '../core/state/keys.ts';
import { type JsonFlag, print, printJson } from './output.ts';
import { here } from './project.ts';
import type { Wiring } from './wiring.ts';

export async function migrate(wiring: Wiring, flags: JsonFlag & { config?: string }): Promise<void> {
  const project = here();
  const file = flags.config ?? findConfig(project);
  if (file === undefined)
    throw new Error('There is no config here to name the store and its tiers. Give one with --config.');
  const from = await (await wiring.machine(loadConfigFile(file).config, project)).migrate();
  if (flags.json) printJson({ from, format: STORE_FORMAT });
  else print(`The store is in format ${STORE_FORMAT}${from < STORE_FORMAT ? `, migrated from format ${from}` : ''}.`);
}
