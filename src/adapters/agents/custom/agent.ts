import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Agent } from '../../../core/ports/agent.ts';
import { anthropicBase, openAiBase } from '../../proxy/urls.ts';

/** Any program: one that reads lines in a terminal, or one that speaks ACP. */
export const customAgent: Agent = {
  async prepare({ command, dir, tier, clearance: { gateway } }) {
    // It may wrap a stock agent, which must find no stored login.
    const config = join(dir, 'config');
    await mkdir(config, { recursive: true, mode: 0o700 });
    const env: Record<string, string> = { CLAUDE_CONFIG_DIR: config, CODEX_HOME: config };
    if (gateway) {
      Object.assign(env, {
        ANTHROPIC_BASE_URL: anthropicBase(gateway.url),
        ANTHROPIC_AUTH_TOKEN: gateway.token,
        OPENAI_BASE_URL: openAiBase(gateway.url),
        OPENAI_API_KEY: gateway.token,
        CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: '1',
      });
    }
    if (tier.model) env.BRIDGE_MODEL = tier.model;
    if (tier.context_tokens) env.BRIDGE_CONTEXT_TOKENS = String(tier.context_tokens);
    if (tier.prompt) env.BRIDGE_PROMPT = tier.prompt;
    return { argv: command, env };
  },
  terminal: { interruptKey: 'ctrl+c' },
  acp: {
    session: ({ token, tier }) => ({ authorization: `Bearer ${token}`, introduction: tier.prompt }),
    carries: () => true,
  },
};
