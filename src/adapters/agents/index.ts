import type { AgentName } from '../../core/config.ts';
import type { Agent } from '../../core/hosts.ts';
import { builtinAgent } from './builtin/agent.ts';
import { claudeAgent } from './claude/agent.ts';
import { customAgent } from './custom.ts';

export const allAgents = (builtinCommand: string[]): Record<AgentName, Agent> => ({
  claude: claudeAgent,
  builtin: builtinAgent(builtinCommand),
  custom: customAgent,
});
