import type { Project } from '../adapters/config/directories.ts';
import { parseConfig } from '../adapters/config/parse.ts';
import { openNetwork } from '../adapters/proxy/network/network.ts';
import { gatewaysOf, requireTier } from '../core/config/lookup.ts';
import { type AgentName, type Config, VARIABLE } from '../core/config/schema.ts';
import { clearGateways, type Gateway, guard, parseUrl } from '../core/policy/guard.ts';
import { messageOf } from '../core/util/errors.ts';
import { type Choice, chooseAgent } from './choose-agent.ts';
import { findInstalled, type Installed } from './installed.ts';
import type { Wiring } from './wiring.ts';

const NAME = 'default';
/** With no file to record the choice in, installing another agent must not change what a script's flags start. */
const AGENTS: AgentName[] = ['claude', 'builtin'];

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
  const tier = requireTier(alone);
  guard(alone, tier, env);
  return { ...(clearGateways(alone, tier, gatewaysOf(tier), env)[0] as Gateway), host };
}

/** The daemon starts all the same, since the gateway may be mended before the first task. */
const untested = (error: unknown): Choice => ({
  keys: { agent: 'builtin' },
  why: 'the builtin agent, since no test call worked',
  warnings: [messageOf(error)],
});

/** Makes the default tier that the flags describe, and says which agent it runs and why. */
export async function quickTier(
  wiring: Wiring,
  config: Config,
  project: Project,
  flags: QuickFlags,
): Promise<{ addTo(config: Config): Config; said: string }> {
  const gateway = { ...clearEndpoint(config, project, flags), model: flags.model };
  const installed = await findInstalled(wiring, project);
  const hostFor: Installed['hostFor'] = (agent) => (AGENTS.includes(agent) ? installed.hostFor(agent) : undefined);
  const network = await openNetwork(project.env);
  const { keys, why, warnings } = await chooseAgent(network, { ...installed, hostFor }, gateway)
    .catch(untested)
    .finally(() => network.close());
  const tier = { ...keys, base_url: flags.baseUrl, model: flags.model, token_env: flags.tokenEnv };
  return {
    addTo: (base) => ({
      ...base,
      guard: { ...base.guard, allowlist: [...base.guard.allowlist, gateway.host] },
      default_tier: NAME,
      tiers: { ...base.tiers, ...parseConfig({ tiers: { [NAME]: tier } }).tiers },
    }),
    said: [`Tier "${NAME}" runs ${why}.`, ...warnings].join('\n'),
  };
}
