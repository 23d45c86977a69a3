import type { AgentDescriptor } from '../../../core/ports/agent-descriptor.ts';
import { codexHooks } from './hooks.ts';

export const codex: AgentDescriptor<'codex'> = {
  name: 'codex',
  api: 'responses',
  variables: {
    reserved: [/^CODEX_((SQLITE_)?HOME|API_KEY|ACCESS_TOKEN|CONFIG|URL|OSS_\w+|EXEC_SERVER_\w+)$/],
    reservedInOwnTiers: [/^(MODEL_PROVIDER|DEFAULT_AUTH_REQUEST|INITIAL_AGENT_MODE)$/],
  },
  tested: {
    terminal: { package: '@openai/codex', version: '0.177.3' },
    acp: { package: '@agentclientprotocol/codex-acp', version: '2.13.0' },
  },
  // Its first request is 31 kB.
  minContextTokens: 24_000,
  hooks: codexHooks,
  loadAgent: async () => (await import('./agent.ts')).codexAgent,
  loadLead: async () => (await import('./lead.ts')).codexLead,
};
