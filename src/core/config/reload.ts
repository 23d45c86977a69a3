import { canonicalJson, isJsonObject } from '../util/json.ts';
import type { Config } from './schema.ts';

/** A daemon reads these once, to open its listeners, store, log and hosts. */
const START_KEYS = [
  'server',
  'state_dir',
  'log_dir',
  'log_level',
  'storage',
  'runner.name',
  'socket.path',
  'sentinels',
  'limits.request_bytes',
  'limits.open_waits',
  'worker.placement',
  'herdr',
  'tmux',
];

/** The tier keys that a worker's program is given when it starts. The others are read for each task or call. */
const LAUNCH_KEYS = [
  ...['agent', 'command', 'host', 'env', 'pass_env', 'prompt', 'context_tokens', 'permissions', 'allow_commands'],
  ...['base_url', 'token_env', 'model', 'api', 'price', 'headers', 'headers_env', 'fallback', 'proxy'],
];

type Section = Record<string, unknown>;

const isUnder = (key: string, section: string): boolean => key === section || key.startsWith(`${section}.`);

/** The dotted paths at which two values differ. A tier that was added or removed is one path. */
function differences(before: unknown, after: unknown, path: string[] = []): string[] {
  if (!isJsonObject(before) || !isJsonObject(after))
    return canonicalJson([before]) === canonicalJson([after]) ? [] : [path.join('.')];
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...keys].flatMap((key) => differences(before[key], after[key], [...path, key]));
}

/** Returns the file's config with the running values of the keys that need a restart, and which keys differ. */
export function planReload(running: Config, read: Config): { next: Config; changed: string[]; needsRestart: string[] } {
  const next: Section = { ...read };
  for (const path of START_KEYS) {
    const [section, key] = path.split('.') as [keyof Config, string?];
    const kept = running[section];
    next[section] = key ? { ...(next[section] as Section), [key]: (kept as Section)[key] } : kept;
  }
  return { next: next as Config, changed: differences(running, next), needsRestart: differences(next, read) };
}

export const changesLaunch = (changed: string[], tier: string): boolean =>
  changed.some((path) => LAUNCH_KEYS.some((key) => isUnder(path, `tiers.${tier}.${key}`)));
