import type { AgentDescriptor } from '../../../core/ports/agent-descriptor.ts';
import { claudeHooks } from './hooks.ts';

export const claude: AgentDescriptor<'claude'> = {
  name: 'claude',
  api: 'messages',
  variables: {
    reserved: [/^CLAUDE_(CONFIG_DIR|CODE_(OAUTH_\w+|USE_\w+|\w*_FILE_DESCRIPTOR|PROVIDER_MANAGED_BY_HOST))$/],
    login: 'CLAUDE_CODE_OAUTH_TOKEN',
  },
  tested: {
    terminal: { package: '@anthropic-ai/claude-code', version: '2.1.358' },
    acp: { package: '@agentclientprotocol/claude-agent-acp', version: '0.101.0' },
  },
  // Its first request is 61 kB.
  minContextTokens: 48_000,
  hooks: claudeHooks,
  loadAgent: async () => (await import('./agent.ts')).claudeAgent,
  loadLead: async () => (await import('./lead.ts')).claudeLead,
};
