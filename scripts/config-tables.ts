// Writes the tables of docs/configuration.md from the config's schema.
import * as v from 'valibot';
import { AGENTS } from '../src/adapters/agents/index.ts';
import { DAEMON_KEYS, WORKER_KEYS } from '../src/core/config/daemon.ts';
import { tierKeys } from '../src/core/config/tier.ts';

type Keys = Record<string, v.GenericSchema & { wrapped?: { type: string; entries?: Keys } }>;

const TABLES: Record<string, Keys> = {
  daemon: DAEMON_KEYS,
  workers: WORKER_KEYS,
  tiers: tierKeys(AGENTS.map(({ name }) => name)),
};

function defaultOf(schema: v.GenericSchema): string {
  const value: unknown = v.getDefault(schema);
  if (value === undefined) return '';
  return typeof value === 'object' ? 'none' : `\`${value}\``;
}

const rowsOf = (keys: Keys, prefix = ''): string[] =>
  Object.entries(keys).flatMap(([key, schema]) => {
    if (schema.wrapped?.entries) return rowsOf(schema.wrapped.entries, `${prefix}${key}.`);
    const [meaning, worded] = (v.getDescription(schema) ?? '').split(/ Default: (.*)\.$/);
    return `| \`${prefix}${key}\` | ${worded ?? defaultOf(schema)} | ${meaning} |`.replace('|  |', '| |');
  });

/** Replaces the table under each `<!-- keys: NAME … -->` line of the page. */
export const withKeyTables = (page: string): string =>
  page.replace(/^(<!-- keys: (\w+).*-->)\n\n(\|.*\n)+/gm, (_, marker, name) =>
    [marker, '', '| Key | Default | Meaning |', '|---|---|---|', ...rowsOf(TABLES[name] ?? {}), ''].join('\n'),
  );
