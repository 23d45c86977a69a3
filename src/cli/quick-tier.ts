import type { Project } from '../adapters/config/directories.ts';
import { parseConfig } from '../adapters/config/parse.ts';
import { faultOf, type Gateway } from '../adapters/gateway.ts';
import { requireTier } from '../core/config/lookup.ts';
import { type Config, VARIABLE } from '../core/config/schema.ts';
import { guard, parseUrl } from '../core/policy/guard.ts';
import { findInstalled, type Installed } from './installed.ts';
import type { Wiring } from './wiring.ts';

const NAME = 'default';

export interface Endpoint {
  baseUrl: string;
  tokenEnv?: string;
}

export type QuickFlags = Endpoint & { model: string };

/** Passes an endpoint that the user has named through the guard, with its host allowed. */
export function clearEndpoint(
  config: Config,
  { env }: Project,
  { baseUrl, tokenEnv }: Endpoint,
): Gateway & { host: string } {
  const host = parseUrl(baseUrl)?.hostname;
  if (!host) throw new Error('--base-url must be an http or https URL, such as http://127.0.0.1:11434.');
  if (tokenEnv !== undefined && !VARIABLE.test(tokenEnv))
    throw new Error('--token-env must be the name of a variable, not the token.');
  const alone = parseConfig({
    guard: { ...config.guard, allowlist: [host] },
    tiers: { [NAME]: { base_url: baseUrl, token_env: tokenEnv } },
  });
  return { ...(guard(alone, requireTier(alone), env).gateway as Gateway), host };
}

export async function chooseAgent(
  installed: Installed,
  gateway: Gateway,
  model: string,
): Promise<{ agent: 'claude' | 'builtin'; host?: 'auto' | 'headless'; why: string }> {
  const host = installed.hostFor('claude');
  if (host && !(await faultOf(gateway, 'messages', model)))
    return { agent: 'claude', host, why: 'Claude Code, since the endpoint speaks its API' };
  const reason = host
    ? 'the endpoint did not answer in the Anthropic Messages API'
    : 'no host here can run Claude Code';
  return { agent: 'builtin', why: `the builtin agent, since ${reason}` };
}

/** Adds the default tier that the flags describe, and says which agent it runs and why. */
export async function withQuickTier(
  wiring: Wiring,
  config: Config,
  project: Project,
  flags: QuickFlags,
): Promise<{ config: Config; said: string }> {
  const gateway = clearEndpoint(config, project, flags);
  const { why, ...runs } = await chooseAgent(await findInstalled(wiring, project), gateway, flags.model);
  const tier = { ...runs, base_url: flags.baseUrl, model: flags.model, token_env: flags.tokenEnv };
  return {
    config: {
      ...config,
      guard: { ...config.guard, allowlist: [...config.guard.allowlist, gateway.host] },
      default_tier: NAME,
      tiers: { ...config.tiers, ...parseConfig({ tiers: { [NAME]: tier } }).tiers },
    },
    said: `Tier "${NAME}" runs ${why}.`,
  };
}
