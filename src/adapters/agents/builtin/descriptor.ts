import type { AgentDescriptor } from '../../../core/ports/agent-descriptor.ts';

export const builtin: AgentDescriptor<'builtin'> = {
  name: 'builtin',
  api: 'chat',
  headlessOnly: true,
  variables: { reserved: [/^BRIDGE_BUILTIN$/] },
  loadAgent: async (command) => (await import('./agent.ts')).builtinAgent(command),
};
