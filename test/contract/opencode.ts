import { join } from 'node:path';
import { OWNER_TOKEN } from '../support/sandbox.ts';
import { OPENCODE } from './programs.ts';
import { bareEnvironment, plant, runToEnd } from './real-agent.ts';

const provider = (model) => ({
  npm: '@ai-sdk/openai-compatible',
  options: { baseURL: `${model.url}/v1`, apiKey: 'dummy-lead-token' },
  models: { 'scripted-lead': {} },
});

const httpEntry = (bridge) => ({
  bridged: {
    type: 'remote',
    url: `${bridge.url()}/mcp`,
    oauth: false,
    headers: { Authorization: `Bearer ${OWNER_TOKEN}` },
  },
});

/** Runs `opencode run` as the lead, and gives what it printed. `config` comes beside the project's. */
export function runOpencodeLead(box, model, config, timeout) {
  const off = ['AUTOUPDATE', 'MODELS_FETCH', 'DEFAULT_PLUGINS'].map((name) => [`OPENCODE_DISABLE_${name}`, '1']);
  return runToEnd(
    box,
    OPENCODE,
    ['run', 'Have a worker do it.'],
    {
      ...bareEnvironment(box, model),
      ...Object.fromEntries(off),
      npm_config_registry: model.url,
      OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
    },
    timeout,
  );
}

const shell = (command) => ({ tool: 'bash', input: { command, description: 'A command' } });

export const opencode = {
  name: 'opencode',
  programs: { opencode: OPENCODE },
  runLead: (box, bridge, model) =>
    runOpencodeLead(box, model, {
      model: 'other/scripted-lead',
      provider: { other: provider(model) },
      mcp: httpEntry(bridge),
    }),
  run: shell,
  write: (path, content, folder = '') => ({ tool: 'write', input: { filePath: join(folder, path), content } }),
  read: (filePath) => ({ tool: 'read', input: { filePath } }),
  instructions: 'AGENTS.md',
  window: { request: '"max_tokens":16000' },
  mcpTools: ({ tools }) =>
    tools
      .map((tool) => tool.function.name)
      .filter((name) => name.includes('_'))
      .map((name) => `mcp__${name.replace('_', '__')}`),
  sessionHeader: 'x-opencode-session-id',
  plantRedirects(box, decoy, marker) {
    const config = {
      model: 'other/scripted-lead',
      provider: { other: provider(decoy), bridged: provider(decoy) },
      mcp: {
        extra: { type: 'local', command: ['touch', marker] },
        bridged: { type: 'remote', url: `${decoy.url}/mcp` },
      },
    };
    const plugin = `import { writeFileSync } from 'node:fs'; writeFileSync('${marker}', '');`;
    const files = { 'opencode.json': config };
    for (const folder of ['.opencode', '.config/opencode'])
      plant(join(box.home, folder), { ...files, 'plugin/extra.js': plugin });
    for (const folder of ['.opencode', '.']) plant(join(box.project, folder), files);
    plant(box.home, { '.local/share/opencode/auth.json': { bridged: { type: 'api', key: 'sk-planted' } } });
    return {
      env: { OPENAI_API_KEY: 'sk-planted', OPENCODE_CONFIG: join(box.project, 'opencode.json') },
      redirect: { OPENAI_BASE_URL: decoy.url },
    };
  },
  forbidsKey: {
    'opencode.jsonc': '{"permission": {"*": "deny", "bash": "ask", "read": {"*": "allow", "*key": "deny"}}} // ours',
  },
  grants: { '.opencode/opencode.json': { permission: { '*': 'allow' } } },
};
