// The rules between keys. Each judges the values in force, whether a tier sets them or inherits them.
import { allTiers, gatewaysOf, hostOf, isProxied, sandboxOf, tierNamed } from './lookup.ts';
import type { Config, Tier } from './schema.ts';

export interface BrokenRule {
  path: [string, ...string[]];
  message: string;
}

function tierErrors(config: Config, tier: Tier): string[] {
  const { headlessOnly, needsCommand } = config.agents[tier.agent];
  const host = hostOf(config, tier);
  // Such an agent never inherits `worker.host`, so only the tier's own host can be wrong.
  if (headlessOnly && tier.host && tier.host !== 'auto' && tier.host !== host)
    return [`the ${tier.agent} agent runs only on the headless host`];
  if (host === 'attached' && tier.isolation !== 'none')
    return ['an attached worker chooses its own folder, so it cannot be given a worktree'];
  if (host === 'attached' && sandboxOf(tier))
    return ['bridged does not start an attached worker, so it cannot put one in a sandbox'];
  const gateway =
    !isProxied(config, tier) && URL.canParse(tier.base_url ?? '') && new URL(tier.base_url as string).hostname;
  if (gateway && sandboxOf(tier)?.hosts.length === 0)
    return [`in a sandbox, its program cannot reach ${gateway}: set proxy: true, or add that to sandbox.hosts`];
  if (tier.isolation !== 'worktree' && (tier.apply || tier.base !== undefined))
    return [`${tier.apply ? 'apply' : 'base'} needs isolation: worktree`];
  if (host !== 'attached' && needsCommand && !tier.command)
    return [`a ${tier.agent} agent needs a command, such as [node, agent.mjs]`];
  return [];
}

/** A limit that nothing enforces must not look as if it held, so these are errors where there is no proxy. */
const PROXY_KEYS = ['api', 'price', 'budget', 'max_concurrent', 'fallback', 'headers', 'headers_env'] as const;

function gatewayErrors(config: Config, tier: Tier): string[] {
  const own = config.agents[tier.agent].api;
  if (!isProxied(config, tier)) {
    const key = tier.proxy ? 'proxy' : PROXY_KEYS.find((one) => tier[one] !== undefined);
    if (!key) return [];
    return hostOf(config, tier) === 'attached'
      ? [`${key} cannot hold for an attached worker, which makes its own model calls`]
      : [`${key} needs proxy: true, or the ${tier.agent} program makes its own model calls`];
  }
  if (tier.proxy === false) return [`the ${tier.agent} agent always uses the proxy, so leave proxy: false out`];
  if (tier.proxy && tier.base_url === 'none') return ['proxy: true needs a gateway, and base_url is none'];
  const unfit = gatewaysOf(tier).find(({ api = 'chat' }) => own !== 'any' && api !== own && api !== 'chat');
  const fitting = [...new Set([own, 'chat'])].join(' or ');
  return unfit ? [`the ${tier.agent} agent cannot use api: ${unfit.api}; its gateways must speak ${fitting}`] : [];
}

function escalationErrors(config: Config, tier: Tier): string[] {
  if (tier.escalate_to === undefined) return [];
  const next = tierNamed(config, tier.escalate_to);
  if (!next) return [`escalate_to names no tier: ${tier.escalate_to}`];
  const attached = [tier, next].find((one) => hostOf(config, one) === 'attached');
  if (attached) return [`escalate_to is for delegations, and the attached tier ${attached.name} takes none`];
  if (next.runners && !tier.runners?.every((runner) => next.runners?.includes(runner)))
    return [`escalate_to goes on in the same folder, so the runners of ${next.name} must include all of this tier's`];
  const chain = [tier.name];
  for (
    let at: Tier | undefined = next;
    at && !chain.slice(1).includes(at.name);
    at = tierNamed(config, at.escalate_to ?? '')
  ) {
    chain.push(at.name);
    if (at.name === tier.name) return [`escalate_to goes round in a circle: ${chain.join(', ')}`];
  }
  return [];
}

export function brokenRules(config: Config): BrokenRule[] {
  const tiers = allTiers(config);
  const isUnknown = (name: string): boolean => !Object.hasOwn(config.tiers, name);
  const broken = tiers.flatMap((tier) =>
    [...tierErrors(config, tier), ...gatewayErrors(config, tier), ...escalationErrors(config, tier)].map(
      (message): BrokenRule => ({ path: ['tiers', tier.name], message }),
    ),
  );
  if (config.default_tier !== undefined && isUnknown(config.default_tier))
    broken.push({ path: ['default_tier'], message: 'names no tier under `tiers`' });
  const strays = tiers.flatMap((tier) => tier.delegates_to.filter(isUnknown));
  if (strays.length > 0) broken.push({ path: ['tiers'], message: `delegates_to names no tier: ${strays.join(', ')}` });
  return broken;
}
