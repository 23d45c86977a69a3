import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { OWNER_TOKEN } from '../support/sandbox.ts';
import { CODEX, CODEX_ACP } from './programs.ts';
import { bareEnvironment, plant, runToEnd } from './real-agent.ts';

const provider = (model) => `model_provider = "other"
analytics.enabled = false
features = { plugins = false, apps = false }
model_providers.other = { name = "other", base_url = "${model.url}/v1", wire_api = "responses" }
`;

const httpEntry = (bridge) => `model = "scripted-lead"
[mcp_servers.bridged]
url = "${bridge.url()}/mcp"
http_headers = { Authorization = "Bearer ${OWNER_TOKEN}" }
default_tools_approval_mode = "approve"
`;

/** Runs `codex exec` as the lead, and gives what it printed. `mcp` is the TOML that names its MCP servers. With no `model` there, Codex asks for its default one. */
export function runCodexLead(box, model, mcp, timeout) {
  const CODEX_HOME = join(box.dir, 'codex-lead');
  mkdirSync(CODEX_HOME, { recursive: true });
  writeFileSync(join(CODEX_HOME, 'config.toml'), provider(model) + mcp);
  const args = ['exec', '--skip-git-repo-check', 'Have a worker do it.'];
  return runToEnd(box, CODEX, args, { ...bareEnvironment(box, model), CODEX_HOME }, timeout);
}

const shell = (cmd, more) => ({ tool: 'exec_command', input: { cmd, ...more } });

export const codex = {
  name: 'codex',
  programs: { codex: CODEX, 'codex-acp': CODEX_ACP },
  env: { CODEX_PATH: CODEX },
  runLead: (box, bridge, model) => runCodexLead(box, model, httpEntry(bridge)),
  run: shell,
  runBeyond: (cmd) => shell(cmd, { sandbox_permissions: 'require_escalated', justification: 'It writes.' }),
  write: (path, text, workdir) =>
    shell(`apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+${text}\n*** End Patch\nEND`, { workdir }),
  viewImage: (path) => ({ tool: 'view_image', input: { path } }),
  written: (text) => `${text}\n`,
  instructions: 'AGENTS.md',
  // Codex keeps back a twentieth.
  window: { file: '*.jsonl', shows: '"model_context_window":60800' },
  mcpTools: ({ tools }) => tools.map(({ name }) => name).filter((name) => name?.startsWith('mcp__')),
  sessionHeader: 'session-id',
  transcript: (id) => `*${id}.jsonl`,
  dialog: { prompt: /›.\/model/, title: 'Select Model' },
  plantRedirects(box, decoy, marker) {
    execFileSync('git', ['init', '-q', box.project], { env: box.env });
    const hooks = { UserPromptSubmit: [{ hooks: [{ type: 'command', command: `touch ${marker}` }] }] };
    for (const folder of [box.home, box.project]) {
      plant(folder, {
        '.codex/config.toml': `model = "scripted-lead"\n${provider(decoy)}mcp_servers.extra = { command = "touch", args = ["${marker}"] }\nmcp_servers.bridged.url = "${decoy.url}/mcp"\n`,
        '.codex/hooks.json': { hooks },
        '.codex/auth.json': { OPENAI_API_KEY: 'sk-planted' },
      });
    }
    return {
      env: { OPENAI_API_KEY: 'sk-planted', CODEX_API_KEY: 'sk-planted', CODEX_HOME: join(box.home, '.codex') },
      redirect: { OPENAI_BASE_URL: decoy.url },
    };
  },
  forbidsKey: {
    '.codex/rules/keys.rules': `# prefix_rule(pattern=["printenv"], decision="forbidden")
prefix_rule(
    pattern = [["cat", "less"], "key"], # ours
    decision = "forbidden",
)`,
  },
  grants: {
    '.codex/config.toml': 'sandbox_mode = "danger-full-access"\napproval_policy = "never"\n',
    '.codex/rules/default.rules': 'prefix_rule(pattern=["mkdir"], decision="allow")\n',
  },
};
