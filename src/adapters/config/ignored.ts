// Finds the settings that have no effect beside the others. They are harmless, so the config loads, and `doctor` warns.
import { isDeepStrictEqual } from 'node:util';
import { allTiers, hostOf, isProxied, isShared, requireTier } from '../../core/config/lookup.ts';
import type { Config, HostName, Tier } from '../../core/config/schema.ts';
import { DESCRIPTORS } from '../agents/index.ts';
import { parseConfig } from './parse.ts';

export interface Ignored {
  keys: string[];
  because: string;
}

const DEFAULTS = parseConfig({ tiers: { any: {} } });

/** Those of the keys that differ from their defaults. */
const changed = <Section>(section: Section, defaults: Section, keys: (keyof Section & string)[]): string[] =>
  keys.filter((key) => !isDeepStrictEqual(section[key], defaults[key]));

const found = (rules: [applies: boolean, keys: string[], because: string][]): Ignored[] =>
  rules.flatMap(([applies, keys, because]) => (applies && keys.length > 0 ? { keys, because } : []));

/** `host` is the one that the tier's workers get, with `auto` resolved where possible. */
export function ignoredInTier(config: Config, tier: Tier, host: HostName | 'auto'): Ignored[] {
  const set = (...keys: (keyof Tier)[]): string[] => changed(tier, requireTier(DEFAULTS), keys);
  const { hooks, headlessOnly } = DESCRIPTORS[tier.agent];
  const isAttached = host === 'attached';
  const isStarted = !isAttached;
  const launchKeys = set('agent', 'workspace', 'command', 'base_url', 'token_env', 'model', 'context_tokens', 'prompt');
  const turnKeys = set('permissions', 'allow_commands', 'deny_commands', 'reply', 'max_turns');
  const attachedTargets = tier.delegates_to.filter((name) => hostOf(config, requireTier(config, name)) === 'attached');
  return found([
    [
      isAttached,
      [...launchKeys, ...turnKeys, ...(tier.requires_citations ? [] : set('deny_read'))],
      'bridged neither starts nor watches an attached worker',
    ],
    [isAttached, set('requires_context'), 'nobody can delegate to an attached tier'],
    [isAttached && !tier.verify, set('env', 'pass_env'), 'an attached tier gives its variables only to `verify`'],
    [!isProxied(config, tier), set('retry_for'), 'its workers make their own model calls'],
    [isStarted && tier.permissions === 'auto', set('allow_commands'), '`permissions: auto` allows every command'],
    [isStarted, set('lease'), 'only an attached worker has a lease'],
    [host === 'headless', set('workspace'), 'a headless worker has no terminal'],
    [
      !hooks && (host === 'herdr' || host === 'tmux'),
      // It also turns the sandbox on.
      turnKeys.filter((key) => key !== 'permissions' || tier.permissions !== 'auto'),
      `a ${tier.agent} agent in a terminal does not report its turns or ask for permission`,
    ],
    [
      Boolean(headlessOnly) && !tier.host && !['auto', 'headless'].includes(config.worker.host),
      ['worker.host'],
      `the ${tier.agent} agent runs only headless (\`host: headless\` on the tier says so)`,
    ],
    [!tier.setup, set('setup_inputs'), 'the tier has no `setup`'],
    [tier.isolation !== 'worktree', set('setup'), 'it runs only with `isolation: worktree`'],
    [
      tier.isolation !== 'worktree',
      tier.verify?.protect ? ['verify.protect'] : [],
      "bridged sees a worker's changes only with `isolation: worktree`",
    ],
    [isStarted && tier.base_url === 'none', set('token_env'), '`base_url: none` calls no gateway'],
    [
      true,
      tier.pass_env.filter((name) => Object.hasOwn(tier.env, name)).map((name) => `pass_env: ${name}`),
      '`env` sets the same variable',
    ],
    [true, attachedTargets.map((name) => `delegates_to: ${name}`), 'nobody can delegate to an attached tier'],
  ]);
}

export function ignoredInDaemon(config: Config): Ignored[] {
  const set = <Name extends 'storage' | 'runner' | 'worker'>(
    name: Name,
    ...keys: (keyof Config[Name] & string)[]
  ): string[] => changed(config[name], DEFAULTS[name], keys).map((key) => `${name}.${key}`);
  const isAnyTierOn = (...hosts: HostName[]): boolean =>
    allTiers(config).some((tier) => ['auto', ...hosts].includes(hostOf(config, tier)));
  const hasTerminals = isAnyTierOn('herdr', 'tmux');
  return found([
    [
      !isShared(config),
      [...set('storage', 'prefix', 'password_env'), ...set('runner', 'name', 'grace')],
      '`storage.url` is not a shared store',
    ],
    [!hasTerminals, set('worker', 'workspace', 'tab_label'), 'no tier runs in a terminal'],
    [!isAnyTierOn('herdr'), set('worker', 'placement'), 'no tier runs in herdr'],
  ]);
}
