import which from 'which';
import type { Project } from '../adapters/config/directories.ts';
import { parseConfig } from '../adapters/config/parse.ts';
import type { AgentName } from '../core/config/schema.ts';
import type { Wiring } from './wiring.ts';

export interface Installed {
  /** The programs on PATH. */
  agents: string[];
  /** The terminal hosts that can be used now. */
  hosts: string[];
  /** The host on which a tier of that agent would run here, if there is one. */
  hostFor(agent: AgentName): 'auto' | 'headless' | undefined;
}

export async function findInstalled(wiring: Wiring, project: Project): Promise<Installed> {
  const { agents, probe } = await wiring.machine(parseConfig({}), project);
  const has = (program?: { name: string }): boolean =>
    Boolean(program && which.sync(program.name, { path: project.env.PATH ?? '', nothrow: true }));
  const programs = Object.values(agents)
    .flatMap((agent) => Object.values(agent.programs ?? {}))
    .filter(has);
  const probed = (['herdr', 'tmux'] as const).map(async (host) => ((await probe(host)).available ? [host] : []));
  const hosts = (await Promise.all(probed)).flat();
  return {
    agents: [...new Set(programs.map(({ name }) => name))],
    hosts,
    hostFor(agent) {
      const { terminal, acp } = agents[agent].programs ?? {};
      if (has(terminal) && hosts.length > 0) return 'auto';
      return has(acp) ? 'headless' : undefined;
    },
  };
}
