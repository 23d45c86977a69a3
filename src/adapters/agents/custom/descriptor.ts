import type { AgentDescriptor } from '../../../core/ports/agent-descriptor.ts';

export const custom: AgentDescriptor<'custom'> = {
  name: 'custom',
  api: 'any',
  needsCommand: true,
  loadAgent: async () => (await import('./agent.ts')).customAgent,
};
