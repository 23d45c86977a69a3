import type { AgentName } from '../../core/config/agents.ts';
import type { AgentDescriptor } from '../../core/ports/agent-descriptor.ts';
import { builtin } from './builtin/descriptor.ts';
import { claude } from './claude/descriptor.ts';
import { codex } from './codex/descriptor.ts';
import { custom } from './custom/descriptor.ts';
import { opencode } from './opencode/descriptor.ts';

/** Every agent. The first is a tier's default. */
export const AGENTS = [claude, codex, opencode, builtin, custom];

declare module '../../core/config/agents.ts' {
  interface AgentNames extends Record<(typeof AGENTS)[number]['name'], true> {}
}

export const byAgent = <Value>(pick: (agent: AgentDescriptor) => Value): Record<AgentName, Value> =>
  Object.fromEntries(AGENTS.map((agent) => [agent.name, pick(agent)])) as Record<AgentName, Value>;

export const DESCRIPTORS = byAgent((agent) => agent);
