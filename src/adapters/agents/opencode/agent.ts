import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { rootsOf } from '../../../core/policy/denials.ts';
import type { Agent } from '../../../core/ports/agent.ts';
import type { Launch } from '../../../core/ports/run.ts';
import { BridgeError } from '../../../core/util/errors.ts';
import { patternsOf } from '../../../core/util/globs.ts';
import { newToken } from '../../../core/util/hashing.ts';
import { openAiBase } from '../../proxy/urls.ts';
import { bundledScripts } from '../scripts/bundle.ts';
import { SETTINGS_FILE } from '../scripts/settings.ts';
import { gatewayOf, outputLimitFor, projectInstructions, systemPrompt, writePrivateFiles } from '../setup.ts';
import { projectDenials } from './project-denials.ts';
import { refuseProjectPlugins } from './project-plugins.ts';
import type { PluginSettings } from './script.ts';

const PROGRAM = { name: 'opencode', install: 'npm install -g opencode-ai' };
/** Above the longest wait that a call of bridged's tools can ask for. */
const MCP_TIMEOUT_MS = 300_000;

/** A project's config could add MCP servers and permissions. The rest use the network, or read other agents' files. */
const DISABLED = [
  'PROJECT_CONFIG',
  'AUTOUPDATE',
  'MODELS_FETCH',
  'DEFAULT_PLUGINS',
  'LSP_DOWNLOAD',
  'CLAUDE_CODE',
  'EXTERNAL_SKILLS',
];

/** With this and a `node_modules`, OpenCode does not install its plugin library, which bridged does not need. */
const LOCK = { packages: { '': { dependencies: { '@opencode-ai/plugin': '*' } } } };

function settings(launch: Launch, plugin: string, rules: string): object {
  const { name, model, context_tokens: context } = launch.tier;
  if (!model) throw new BridgeError('invalid_request', `Tier "${name}" needs a model, since it runs OpenCode.`);
  const limit = context && { context, output: outputLimitFor(context) };
  // The proxy may queue or retry a call for long before it sends a header.
  const options = { baseURL: openAiBase(gatewayOf(launch).url), apiKey: '{env:BRIDGE_TOKEN}', headerTimeout: false };
  const headers = { Authorization: 'Bearer {env:BRIDGE_TOKEN}' };
  return {
    model: `bridged/${model}`,
    small_model: `bridged/${model}`,
    enabled_providers: ['bridged'],
    provider: { bridged: { npm: '@ai-sdk/openai-compatible', options, models: { [model]: { limit } } } },
    mcp: { bridge: { type: 'remote', url: `${launch.url}/mcp`, oauth: false, headers, timeout: MCP_TIMEOUT_MS } },
    instructions: [rules],
    plugin: [pathToFileURL(plugin).href],
    permission: { '*': 'deny', 'bridge_*': 'allow' },
    agent: { title: { disable: true } },
    share: 'disabled',
    snapshot: false,
    // These would run the project's own programs after an edit.
    formatter: false,
    lsp: false,
  };
}

export const opencodeAgent: Agent = {
  programs: { terminal: PROGRAM, acp: PROGRAM },
  async prepare(launch) {
    // In a sandbox under `auto`, a plugin can do nothing that the worker could not.
    if (launch.tier.permissions !== 'auto' || !launch.run.sandbox) await refuseProjectPlugins(launch.worker.cwd);
    const home = join(launch.dir, 'opencode');
    const [plugin, rules] = [join(home, 'plugin.mjs'), join(home, 'rules.md')];
    const xdg = Object.fromEntries(
      ['config', 'data', 'state', 'cache'].map((kind) => [`XDG_${kind.toUpperCase()}_HOME`, join(home, kind)]),
    );
    const env = {
      ...xdg,
      ...Object.fromEntries(DISABLED.map((name) => [`OPENCODE_DISABLE_${name}`, '1'])),
      // The only way to keep OpenCode from loading `~/.opencode`.
      OPENCODE_TEST_HOME: home,
      // OpenCode listens on a loopback port, which would otherwise be open to every user of the machine.
      OPENCODE_SERVER_PASSWORD: newToken(),
      OPENCODE_CONFIG_CONTENT: JSON.stringify(settings(launch, plugin, rules)),
    };
    const pluginSettings: PluginSettings = {
      folder: launch.worker.cwd,
      toolOutputFolder: join(home, 'data/opencode/tool-output'),
      privateVariables: Object.keys(xdg),
      projectPermissions: await projectDenials(launch),
      denyRead: patternsOf(launch.tier.deny_read ?? []),
      roots: rootsOf(launch.worker),
    };
    await writePrivateFiles({
      [plugin]: (await bundledScripts()).opencode,
      [join(home, SETTINGS_FILE)]: JSON.stringify(pluginSettings),
      [rules]: [await projectInstructions(launch, 'agents'), systemPrompt(launch)].join('\n\n').trim(),
      [join(home, 'config/opencode/package-lock.json')]: JSON.stringify(LOCK),
      [join(home, 'config/opencode/node_modules/.keep')]: '',
    });
    return { argv: [...launch.command, 'acp'], env };
  },
  conversation: {
    folder: 'opencode/data/opencode',
    // The latest turns are in the write-ahead log.
    includes: (name) => name === 'opencode.db' || name === 'opencode.db-wal',
    needsSameCwd: true,
  },
  terminal: { interruptKey: 'escape' },
  acp: { session: () => ({}), callsPerTurn: 1, carries: () => true },
};
