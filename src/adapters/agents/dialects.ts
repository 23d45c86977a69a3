import type { HookDialect } from '../../core/ports/hooks.ts';
import { AGENTS } from './index.ts';

/** By the agent's name in `/hooks/{agent}`. */
export const hookDialects: Record<string, HookDialect> = Object.fromEntries(
  AGENTS.flatMap(({ name, hooks }) => (hooks ? [[name, hooks]] : [])),
);
