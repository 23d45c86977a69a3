import type { AgentDescriptor } from '../../../core/ports/agent-descriptor.ts';
import { opencodeHooks } from './hooks.ts';

export const opencode: AgentDescriptor<'opencode'> = {
  name: 'opencode',
  api: 'chat',
  headlessOnly: true,
  variables: {
    reserved: [
      /^OPENCODE_(CONFIG\w*|DISABLE_PROJECT_CONFIG|PERMISSION|PURE|DB|TEST_\w+|MODELS_(URL|PATH))$/,
      /^OPENCODE_(API_KEY|AUTH_CONTENT|CONSOLE_TOKEN|SERVER_\w+)$/,
    ],
    reservedInOwnTiers: [/^XDG_(CONFIG|DATA|STATE|CACHE)_HOME$/],
  },
  tested: { acp: { package: 'opencode-linux-x64', version: '1.19.5' } },
  // Its first request is 29 kB.
  minContextTokens: 24_000,
  hooks: opencodeHooks,
  loadAgent: async () => (await import('./agent.ts')).opencodeAgent,
  loadLead: async () => (await import('./lead.ts')).opencodeLead,
};
