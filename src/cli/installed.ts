import which from 'which';
import type { Project } from '../adapters/config/places.ts';
import { findSocket, herdrClient } from '../adapters/hosts/herdr/client.ts';

const AGENTS = ['claude', 'claude-agent-acp', 'codex', 'codex-acp', 'opencode'];

export interface Installed {
  agents: string[];
  /** The terminal hosts that can be used now. */
  hosts: string[];
}

export async function findInstalled({ env }: Project): Promise<Installed> {
  const has = (program: string): boolean => Boolean(which.sync(program, { path: env.PATH ?? '', nothrow: true }));
  const herdr = await herdrClient(findSocket(env))
    .call('ping')
    .then(
      () => ['herdr'],
      () => [],
    );
  return { agents: AGENTS.filter(has), hosts: [...herdr, ...['tmux'].filter(has)] };
}

/** The host on which a tier of that agent would run here, if there is one. */
export function hostFor({ agents, hosts }: Installed, agent: 'claude' | 'codex'): 'auto' | 'headless' | undefined {
  if (agents.includes(agent) && hosts.length > 0) return 'auto';
  return agents.includes(agent === 'claude' ? 'claude-agent-acp' : 'codex-acp') ? 'headless' : undefined;
}
