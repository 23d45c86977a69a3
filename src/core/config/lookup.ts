import { BridgeError } from '../util/errors.ts';
import type { GatewaySettings } from './gateway.ts';
import type { Reach } from './sandbox.ts';
import type { Config, HostName, Tier } from './schema.ts';

export const allTiers = (config: Config): Tier[] =>
  Object.entries(config.tiers).map(([name, tier]) => ({ ...tier, name }));

export const tierNamed = (config: Config, name: string): Tier | undefined =>
  Object.hasOwn(config.tiers, name) ? { ...(config.tiers[name] as Omit<Tier, 'name'>), name } : undefined;

/** Who is paid for a tier's work, and for which model. */
export function providerOf({ base_url = '', model }: Pick<Tier, 'base_url' | 'model'>): {
  gateway?: string;
  model?: string;
} {
  return { gateway: URL.canParse(base_url) ? new URL(base_url).host : undefined, model };
}

export const hostOf = (config: Config, tier: Tier): HostName | 'auto' =>
  config.agents[tier.agent].headlessOnly ? 'headless' : (tier.host ?? config.worker.host);

/** Whether the model calls of the tier's workers go through the proxy. */
export const isProxied = (config: Config, tier: Tier): boolean =>
  hostOf(config, tier) !== 'attached' && (config.agents[tier.agent].api !== 'any' || tier.proxy === true);

/** The tier's own gateway, and then its fallbacks. One that names no model is asked for the tier's. */
export function gatewaysOf(tier: Tier): GatewaySettings[] {
  const { base_url = '', token_env, model, api, price, headers, headers_env, fallback = [] } = tier;
  return [
    { base_url, token_env, model, api, price, headers, headers_env },
    ...fallback.map((one) => ({ model, ...one })),
  ];
}

/** What the tier's sandbox lets through, if it has one. */
export function sandboxOf({ permissions, sandbox = permissions === 'auto' }: Tier): Reach | undefined {
  return sandbox === true ? { hosts: [], read: [], write: [] } : sandbox || undefined;
}

export function defaultTierName(config: Config): string | undefined {
  const names = Object.keys(config.tiers);
  return config.default_tier ?? (names.length === 1 ? names[0] : undefined);
}

/** The named tier, or the default one. */
export function requireTier(config: Config, name: string | undefined = defaultTierName(config)): Tier {
  const tier = name === undefined ? undefined : tierNamed(config, name);
  if (tier) return tier;
  const names = Object.keys(config.tiers);
  const message = name === undefined ? 'There is no default tier.' : `There is no tier ${JSON.stringify(name)}.`;
  const hint = names.length
    ? `The tiers are: ${names.join(', ')}.${name === undefined ? ' Set default_tier, or spawn a worker.' : ''}`
    : 'Add one under `tiers` in bridged.yaml, and run `bridged init`.';
  throw new BridgeError('unknown_tier', message, hint);
}

/** The path that the routes are served under, with no slash at its end. */
export const basePathOf = ({ server }: Config): string =>
  server.base_path ?? new URL(server.public_url ?? 'http://localhost').pathname.replace(/\/$/, '');

/** Where the outside world reaches the daemon, if the config says. */
export function publicUrlOf(config: Config): string | undefined {
  const { public_url } = config.server;
  if (public_url === undefined) return undefined;
  return new URL(public_url).pathname === '/' ? public_url + basePathOf(config) : public_url;
}

/** Whether other processes may be working on the same store. */
export const isShared = ({ storage }: Config): boolean => storage.url.startsWith('redis');
