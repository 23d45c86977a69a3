import type { HookDialect } from '../../core/ports/hooks.ts';
import { claudeHooks } from './claude/hooks.ts';
import { codexHooks } from './codex/hooks.ts';
import { opencodeHooks } from './opencode/hooks.ts';

/** By the agent's name in `/hooks/{agent}`. The handlers run these, so they keep to web-standard APIs. */
export const hookDialects: Record<string, HookDialect> = {
  claude: claudeHooks,
  codex: codexHooks,
  opencode: opencodeHooks,
};
