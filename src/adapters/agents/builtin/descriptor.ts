import type { AgentDescriptor } from '../../../core/ports/agent-descriptor.ts';
import { builtinHooks } from './hooks.ts';

export const builtin: AgentDescriptor<'builtin'> = {
  name: 'builtin',
  api: 'chat',
  headlessOnly: true,
  variables: { reserved: [/^BRIDGE_BUILTIN$/] },
  // Its first request is only 3.6 kB, but a smaller window has no room for a source file.
  minContextTokens: 8_000,
  hooks: builtinHooks,
  loadAgent: async (command) => (await import('./agent.ts')).builtinAgent(command),
};
