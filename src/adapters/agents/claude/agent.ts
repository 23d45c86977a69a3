import type { Agent } from '../../../core/ports/agent.ts';
import type { Launch } from '../../../core/ports/run.ts';
import { anthropicBase } from '../../proxy/urls.ts';
import { gatewayOf, outputLimitFor, systemPrompt } from '../setup.ts';
import { AUTHORIZATION, configDirOf, mcpConfigOf, writeConfig } from './config.ts';
import { inputBox, isHint, isIdle } from './observe.ts';

const DAY_MS = 86_400_000;

function environment(launch: Launch): Record<string, string> {
  const { tier, dir } = launch;
  const gateway = gatewayOf(launch);
  const env: Record<string, string> = {
    CLAUDE_CONFIG_DIR: configDirOf(dir),
    ANTHROPIC_BASE_URL: anthropicBase(gateway.url),
    ANTHROPIC_AUTH_TOKEN: gateway.token,
    // With this, no settings file can change the provider, and no stored login is used.
    CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: '1',
    // A turn would end while a subagent or a command was still at work, and that would look like a missing reply.
    CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1',
    CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS: '0',
    // A suggestion in the input box would look like a person's draft.
    CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: 'false',
    // The proxy may queue or retry a call for long, and the task's deadline is the only limit.
    API_TIMEOUT_MS: String(DAY_MS),
    API_FORCE_IDLE_TIMEOUT: '0',
    // It goes on trying while the daemon is down.
    CLAUDE_CODE_RETRY_WATCHDOG: '1',
    // After a broken stream it would ask for a whole answer, which the proxy would have to hold.
    CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK: '1',
    ENABLE_TOOL_SEARCH: 'false',
    DISABLE_AUTOUPDATER: '1',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
  };
  if (tier.context_tokens) {
    env.CLAUDE_CODE_MAX_CONTEXT_TOKENS = String(tier.context_tokens);
    env.CLAUDE_CODE_MAX_OUTPUT_TOKENS = String(outputLimitFor(tier.context_tokens));
  }
  if (tier.model) {
    env.ANTHROPIC_MODEL = tier.model;
    // Subagents and background calls ask for these by name, and a gateway may have only the tier's model.
    for (const size of ['HAIKU', 'SONNET', 'OPUS']) env[`ANTHROPIC_DEFAULT_${size}_MODEL`] = tier.model;
  }
  return env;
}

function terminalArguments(launch: Launch): string[] {
  const { conversation } = launch.worker;
  return [
    // A project's settings could grant permissions, run hooks or set a proxy. "user" is the worker's private folder.
    ...['--setting-sources', 'user'],
    ...['--mcp-config', mcpConfigOf(launch.dir), '--strict-mcp-config'],
    ...['--permission-mode', 'manual'],
    ...['--append-system-prompt', systemPrompt(launch)],
    ...(conversation ? [conversation.resumable ? '--resume' : '--session-id', conversation.id] : []),
  ];
}

export const claudeAgent: Agent = {
  programs: {
    terminal: { name: 'claude', install: 'npm install -g @anthropic-ai/claude-code' },
    acp: { name: 'claude-agent-acp', install: 'npm install -g @agentclientprotocol/claude-agent-acp' },
  },
  programVariables: ['CLAUDE_CODE_EXECUTABLE'],
  async prepare(launch, mode) {
    const env = environment(launch);
    await writeConfig(launch, mode);
    return { argv: [...launch.command, ...(mode === 'terminal' ? terminalArguments(launch) : [])], env };
  },
  conversation: { folder: 'claude/projects', includes: (name, id) => name === `${id}.jsonl` },
  terminal: {
    interruptKey: 'escape',
    observer: { inputBox, isHint, watch: (dir) => async () => ({ idle: await isIdle(dir) }) },
  },
  acp: {
    session: (launch) => ({
      authorization: AUTHORIZATION,
      mode: 'default',
      meta: {
        systemPrompt: { append: systemPrompt(launch) },
        claudeCode: {
          options: { settingSources: ['user'], strictMcpConfig: true },
        },
      },
    }),
    hookSettlesPermissions: true,
    callsPerTurn: 1,
    // Claude Code would insert the file that an `@path` names, without asking permission.
    carries: (text) => !text.includes('@'),
  },
};
