import { allTiers, hostOf, requireTier, tierNamed } from '../config/lookup.ts';
import type { Config, Tier } from '../config/schema.ts';
import { BridgeError } from '../util/errors.ts';
import type { Caller } from './access.ts';

/** Why this caller may not delegate to that tier, if there is a reason. */
function refusalOf(config: Config, caller: Caller, tier: Tier): BridgeError | undefined {
  if (hostOf(config, tier) === 'attached') {
    const message = `Tier "${tier.name}" is attached, so bridged cannot start a child of it.`;
    return new BridgeError('invalid_request', message, 'Spawn its worker, and use bridge_send.');
  }
  if (caller.role === 'owner') return undefined;
  const { tier: own, job } = caller.worker;
  if (!tierNamed(config, own)?.delegates_to.includes(tier.name)) {
    return new BridgeError('forbidden', `Tier "${tier.name}" is not in the delegates_to of tier "${own}".`);
  }
  if (tier.name === own || job?.above.includes(tier.name)) {
    return new BridgeError('forbidden', `Tier "${tier.name}" is this worker's own, or above it in its chain.`);
  }
  const most = config.limits.delegation_depth;
  if ((job?.depth ?? 0) < most) return undefined;
  return new BridgeError('depth_exceeded', `Delegation goes only ${most} deep.`, 'Do the work yourself.');
}

export const targetsFor = (config: Config, caller: Caller): Tier[] =>
  allTiers(config).filter((tier) => !refusalOf(config, caller, tier));

export function requireTarget(config: Config, caller: Caller, name: string, hasContext: boolean): Tier {
  const tier = requireTier(config, name);
  const refusal = refusalOf(config, caller, tier);
  if (refusal) throw refusal;
  if (!tier.requires_context || hasContext) return tier;
  const message = `Tier "${name}" requires context. Send \`context\` with at least one file, such as [{"path": "src/app.ts", "lines": "10-40", "note": "why it matters"}].`;
  throw new BridgeError('requires_context', message);
}
