import { tierNamed } from '../../../core/config/lookup.ts';
import { type Environment, gatewayEnv } from '../../../core/policy/guard.ts';
import type { Core } from '../../../core/ports/core.ts';
import { type Network, openNetwork } from '../network/network.ts';
import { openUpstream, type Upstream } from '../upstream.ts';

export interface Upstreams {
  of(tier: string): Promise<Upstream>;
  close(): Promise<void>;
}

/** Each tier has connections of its own, since its `env` may name another company proxy, or other certificates. */
export function openUpstreams({ config, clock }: Core, env: Environment): Upstreams {
  const opened = new Map<string, Promise<{ network: Network; upstream: Upstream }>>();

  async function open(name: string): Promise<{ network: Network; upstream: Upstream }> {
    const tier = tierNamed(config, name);
    const network = await openNetwork(tier ? gatewayEnv(config, tier, env) : env);
    return { network, upstream: openUpstream(network, clock.now) };
  }

  return {
    async of(name) {
      // A reload may change the tier's `env`, while calls are under way on its old connections.
      const key = JSON.stringify([name, tierNamed(config, name)?.env]);
      const one = opened.get(key) ?? open(name);
      opened.set(key, one);
      return (await one).upstream;
    },
    async close() {
      await Promise.allSettled([...opened.values()].map(async (one) => (await one).network.close()));
    },
  };
}
