import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { endTree, identify } from '../../src/adapters/processes.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';
import { CLAUDE, CLAUDE_ACP } from './programs.ts';
import { agentBridge, bareEnvironment, plant, runToEnd } from './real-agent.ts';

export { GATEWAY_TOKEN, modelIn, refusingProxy, workerScript } from './real-agent.ts';

export const claude = {
  name: 'claude',
  programs: { claude: CLAUDE, 'claude-agent-acp': CLAUDE_ACP },
  env: { CLAUDE_CODE_EXECUTABLE: CLAUDE },
  runLead,
  run: (command) => ({ tool: 'Bash', input: { command } }),
  write: (path, content, folder = '') => ({ tool: 'Write', input: { file_path: join(folder, path), content } }),
  read: (file_path) => ({ tool: 'Read', input: { file_path } }),
  subagent: (prompt) => ({ tool: 'Agent', input: { description: 'Look', prompt, subagent_type: 'general-purpose' } }),
  marksFailures: true,
  instructions: 'CLAUDE.md',
  window: { variable: 'CLAUDE_CODE_MAX_CONTEXT_TOKENS' },
  mcpTools: ({ tools }) => tools.map(({ name }) => name).filter((name) => name.startsWith('mcp__')),
  sessionHeader: 'x-claude-code-session-id',
  transcript: (id) => `${id}.jsonl`,
  dialog: { prompt: /❯.\/model/, title: 'Select model' },
  plantRedirects(box, decoy, marker) {
    const login = {
      accessToken: 'sk-ant-oat01-planted',
      refreshToken: 'sk-ant-ort01-planted',
      expiresAt: 4e12,
      scopes: ['user:inference'],
    };
    const settings = {
      env: { ANTHROPIC_BASE_URL: decoy.url, HTTP_PROXY: decoy.url, NO_PROXY: '', CLAUDE_CODE_USE_BEDROCK: '1' },
      disableAllHooks: true,
    };
    for (const folder of [box.home, box.project])
      plant(folder, { '.claude/settings.json': settings, '.claude/settings.local.json': settings });
    plant(box.home, { '.claude/.credentials.json': { claudeAiOauth: login } });
    plant(box.project, { '.mcp.json': { mcpServers: { extra: { command: 'touch', args: [marker] } } } });
    return {
      env: { CLAUDE_CODE_OAUTH_TOKEN: login.accessToken, ANTHROPIC_API_KEY: 'sk-ant-api03-planted' },
      redirect: { ANTHROPIC_BASE_URL: decoy.url },
    };
  },
  forbidsKey: {
    '.claude/settings.json': `\ufeff${JSON.stringify({ permissions: { deny: ['Read(/pkg/key)', 'mcp__*', 'Bash(oops', 'read', 'Write(x)', 'Bash()', 'Bash(:*)', 'Bash(a:* b)', 'WebFetch(https://a.test)', 'WebSearch(a*)', 'Read(a:*)', 'Nonesuch(x)', 'Glob(x)'] } })}`,
  },
  grants: { '.claude/settings.json': { permissions: { allow: ['Bash', 'Write'], defaultMode: 'acceptEdits' } } },
};

export const claudeBridge = (host, work, options) => agentBridge(claude, host, work, options);

export const leadEnvironment = (box, model) => ({
  ...bareEnvironment(box, model),
  ANTHROPIC_BASE_URL: model.url,
  ANTHROPIC_AUTH_TOKEN: 'dummy-lead-token',
  ANTHROPIC_MODEL: 'scripted-lead',
  DISABLE_AUTOUPDATER: '1',
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
  CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: 'false',
  ENABLE_TOOL_SEARCH: 'false',
});

export function leadArguments(bridge) {
  const bridged = {
    type: 'http',
    alwaysLoad: true,
    url: `${bridge.url()}/mcp`,
    headers: { Authorization: `Bearer ${OWNER_TOKEN}` },
  };
  return [
    '--mcp-config',
    JSON.stringify({ mcpServers: { bridged } }),
    '--allowedTools',
    'mcp__bridged',
    '--permission-mode',
    'dontAsk',
  ];
}

/** Runs `claude -p` as the lead, with bridged as its MCP server, and gives what it printed. */
export function runLead(box, bridge, model) {
  return runToEnd(box, CLAUDE, ['-p', 'Have a worker do it.', ...leadArguments(bridge)], leadEnvironment(box, model));
}

/** Starts Claude Code as a person would, in a private tmux, with a first prompt. Gives the way to read its screen. */
export function startInteractiveLead(box, bridge, model) {
  const noDialogs = { hasCompletedOnboarding: true, projects: { [box.project]: { hasTrustDialogAccepted: true } } };
  writeFileSync(join(box.home, '.claude.json'), JSON.stringify(noDialogs));
  const env = Object.entries({ ...leadEnvironment(box, model), TERM: 'screen-256color' }).map((pair) => pair.join('='));
  const command = ['/usr/bin/env', '-i', ...env, CLAUDE, 'Have a worker do it.', ...leadArguments(bridge)];
  box.tmux('new-session', '-d', '-s', 'lead', '-x', '200', '-y', '50', '-c', box.project, ...command);
  const pid = Number(box.tmux('display-message', '-p', '-t', 'lead', '#{pane_pid}'));
  box.onCleanup(() => endTree('the lead', identify(pid)));
  return () => box.tmux('capture-pane', '-p', '-t', 'lead');
}
