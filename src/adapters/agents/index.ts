import type { AgentName } from '../../core/config/schema.ts';
import type { Agent } from '../../core/ports/agent.ts';
import { builtinAgent } from './builtin/agent.ts';
import { claudeAgent } from './claude/agent.ts';
import { codexAgent } from './codex/agent.ts';
import { customAgent } from './custom/agent.ts';
import { opencodeAgent } from './opencode/agent.ts';

export const allAgents = (builtinCommand: string[]): Record<AgentName, Agent> => ({
  claude: claudeAgent,
  codex: codexAgent,
  opencode: opencodeAgent,
  builtin: builtinAgent(builtinCommand),
  custom: customAgent,
});
