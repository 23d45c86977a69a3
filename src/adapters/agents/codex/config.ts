import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { hasDenials } from '../../../core/policy/permissions.ts';
import type { Launch, Mode } from '../../../core/ports/run.ts';
import { sha256 } from '../../../core/util/hashing.ts';
import { openAiBase } from '../../proxy/urls.ts';
import { shellQuote } from '../../shell.ts';
import { bundledScripts } from '../scripts/bundle.ts';
import { SETTINGS_FILE } from '../scripts/settings.ts';
import { gatewayOf, PERMISSION_TIMEOUT_S, projectInstructions, systemPrompt, writePrivateFiles } from '../setup.ts';
import { projectDenials } from './project-denials.ts';
import type { HookSettings } from './script.ts';

export const homeOf = (dir: string): string => join(dir, 'codex');
export const startedFileOf = (dir: string): string => join(dir, 'started');

const SANDBOX_RULES = `Your shell runs in a read-only sandbox with no network. Edit files with apply_patch. Run a command that must write or use the network with sandbox_permissions "require_escalated".`;

/** Codex's sandbox cannot start inside bridged's. Without it, the PreToolUse hook asks about each command and edit. */
export const hasOwnSandbox = ({ tier, run }: Launch): boolean => !run.sandbox && tier.permissions !== 'auto';

/** A profile, because codex-acp's own mode for full access never asks, and Codex then refuses any line with `rm -f`. */
const FULL_ACCESS = {
  default_permissions: 'bridged',
  permissions: { bridged: { filesystem: { ':root': 'write' }, network: { enabled: true } } },
};

const FEATURES_OFF = [
  // These use the network, or begin turns of their own.
  'plugins',
  'apps',
  'goals',
  'skill_mcp_dependency_install',
  // This would write the environment, with its tokens, to a file.
  'shell_snapshot',
];

/** A page of `bridge_status` would otherwise lose its middle. */
const STATUS_TOKENS = 200_000;

function settings(launch: Launch): object {
  const { tier, url, worker } = launch;
  const base_url = openAiBase(gatewayOf(launch).url);
  return {
    model: tier.model,
    model_context_window: tier.context_tokens,
    model_provider: 'bridged',
    model_providers: { bridged: { name: 'bridged', base_url, env_key: 'BRIDGE_TOKEN', wire_api: 'responses' } },
    // The private folder holds no login, and Codex must not look for one in the system's keyring.
    cli_auth_credentials_store: 'ephemeral',
    developer_instructions: `${systemPrompt(launch)}\n\n${hasOwnSandbox(launch) ? SANDBOX_RULES : 'Edit files with apply_patch.'}`,
    // Even with `edits`, since a sandbox that may write would also let `rm` run unasked. Each edit comes to the hook.
    ...(hasOwnSandbox(launch) ? { sandbox_mode: 'read-only' } : FULL_ACCESS),
    approval_policy: 'on-request',
    approvals_reviewer: 'user',
    allow_login_shell: false,
    // A trusted project's `.codex` could add MCP servers, hooks and rules.
    projects: { [worker.cwd]: { trust_level: 'untrusted' } },
    mcp_servers: {
      bridge: {
        url: `${url}/mcp`,
        bearer_token_env_var: 'BRIDGE_TOKEN',
        required: true,
        // With a model name from Codex's catalogue, bridge_reply would otherwise be hidden behind a search or a script.
        omit_tools_from: ['code_mode', 'deferred'],
        default_tools_approval_mode: 'approve',
        tools: { bridge_status: { output_token_limit: STATUS_TOKENS } },
      },
    },
    features: Object.fromEntries(FEATURES_OFF.map((name) => [name, false])),
    agents: { enabled: false },
    web_search: 'disabled',
    tools: { experimental_request_user_input: { enabled: false } },
    check_for_update_on_startup: false,
    analytics: { enabled: false },
    tui: {
      // Animations stay on, since herdr knows a working agent by the spinner in its title. Stars would read as a draft.
      effects: { starfield: false },
      // In a narrow pane this would wrap, and a tall footer looks like a dialog.
      status_line: [],
      show_tooltips: false,
      auto_recap: false,
    },
  };
}

/** Each event, with the seconds that its hook may take. */
const eventsOf = (mode: Mode): [string, number][] =>
  Object.entries({
    PermissionRequest: PERMISSION_TIMEOUT_S,
    PreToolUse: PERMISSION_TIMEOUT_S,
    PostToolUse: 60,
    ...(mode === 'terminal' && { UserPromptSubmit: 60, Stop: 60 }),
  });

function hooks(command: string, mode: Mode): object {
  return Object.fromEntries(
    eventsOf(mode).map(([event, timeout]) => [event, [{ hooks: [{ type: 'command', command, timeout }] }]]),
  );
}

/** What Codex saves when a person trusts the hooks. Without it, `codex resume` opens a dialog, and ACP skips them. */
function hookTrust(file: string, command: string, mode: Mode): object {
  const entries = eventsOf(mode).map(([event, timeout]) => {
    const event_name = event.replace(/\B[A-Z]/g, '_$&').toLowerCase();
    const identity = JSON.stringify({ event_name, hooks: [{ async: false, command, timeout, type: 'command' }] });
    return [`${file}:${event_name}:0:0`, { trusted_hash: `sha256:${sha256(identity)}` }];
  });
  return Object.fromEntries(entries);
}

export async function writeConfig(launch: Launch, mode: Mode): Promise<void> {
  const { dir, tier, worker } = launch;
  const home = homeOf(dir);
  const script = join(dir, 'hook.mjs');
  const command = [process.execPath, script].map(shellQuote).join(' ');
  const hooksFile = join(home, 'hooks.json');
  // Without a rule, an allowed command would first fail in the sandbox.
  const rules = tier.allow_commands.map((argv) => `prefix_rule(pattern=${JSON.stringify(argv)}, decision="allow")\n`);
  const hookSettings: HookSettings = {
    folder: worker.cwd,
    inTerminal: mode === 'terminal',
    asksBeforeTools: !hasOwnSandbox(launch),
    hasDenials: hasDenials(tier),
    allowedCallFile: join(dir, 'allowed-call'),
    patchFolderFile: join(dir, 'patch-folder'),
    newsCallFile: join(dir, 'news-call'),
  };
  await writePrivateFiles({
    [join(home, 'config.toml')]: stringify({
      ...settings(launch),
      hooks: { state: hookTrust(hooksFile, command, mode) },
    }),
    [hooksFile]: JSON.stringify({ hooks: hooks(command, mode) }),
    [join(home, 'rules/default.rules')]: [...rules, ...(await projectDenials(launch))].join(''),
    [join(home, 'AGENTS.md')]: await projectInstructions(launch, 'agents'),
    [script]: (await bundledScripts()).codex,
    [join(dir, SETTINGS_FILE)]: JSON.stringify(hookSettings),
    [startedFileOf(dir)]: new Date().toISOString(),
  });
}
