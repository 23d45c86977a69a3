import { expect, test } from 'vitest';
import { AGENTS } from '../../../src/adapters/agents/index.ts';
import { requireTier } from '../../../src/core/config/lookup.ts';
import { guard } from '../../../src/core/policy/guard.ts';
import { parseConfig } from '../../../src/index.ts';

function judge(tier, env = {}) {
  const config = parseConfig({ tiers: { t: { base_url: 'http://127.0.0.1:9', command: ['x'], ...tier } } });
  return guard(config, requireTier(config), env);
}

test.each([
  ['BRIDGED_TOKEN', /owner's token/],
  ['CLAUDE_CODE_OAUTH_TOKEN', /subscription login/],
])('promise 6: a value that contains %s is refused, however the tier asks for it', (name, cause) => {
  const env = { [name]: ' 8-letter\n', HEADER: 'Bearer 8-letter' };
  for (const tier of [{ pass_env: ['HEADER'] }, { token_env: 'HEADER' }, { env: { A: '{"key":"8-letter"}' } }])
    expect(() => judge(tier, env)).toThrow(cause);
});

test('promise 6: a secret of under 8 characters is refused only as a whole value, and a blank one never', () => {
  const pass = (A, BRIDGED_TOKEN) => judge({ env: { A } }, { BRIDGED_TOKEN }).env;
  expect(() => pass('example', 'example\n')).toThrow("owner's token");
  expect(pass('an example', 'example')).toEqual({ A: 'an example' });
  expect(pass('', ' ')).toEqual({ A: '' });
});

const FOR_EVERY_TIER = `
  ANTHROPIC_BASE_URL ANTHROPIC_BEDROCK_BASE_URL ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS
  ANTHROPIC_UNIX_SOCKET ANTHROPIC_PROFILE ANTHROPIC_CONFIG_DIR OPENAI_BASE_URL OPENAI_API_BASE OPENAI_API_KEY
  CLAUDE_CONFIG_DIR CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_VERTEX CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR
  CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST CODEX_HOME CODEX_SQLITE_HOME CODEX_API_KEY CODEX_ACCESS_TOKEN CODEX_CONFIG
  CODEX_URL CODEX_OSS_PORT CODEX_EXEC_SERVER_URL OPENCODE_CONFIG OPENCODE_CONFIG_DIR OPENCODE_DISABLE_PROJECT_CONFIG
  OPENCODE_PERMISSION OPENCODE_PURE OPENCODE_DB OPENCODE_TEST_HOME OPENCODE_MODELS_URL OPENCODE_MODELS_PATH
  OPENCODE_API_KEY OPENCODE_AUTH_CONTENT OPENCODE_CONSOLE_TOKEN OPENCODE_SERVER_PASSWORD
  BRIDGED_TOKEN BRIDGE_URL BRIDGE_TOKEN BRIDGE_GATEWAY_TOKEN BRIDGE_RUN BRIDGE_BUILTIN`.match(/\w+/g);
const FOR_ONE_AGENT = {
  codex: ['MODEL_PROVIDER', 'DEFAULT_AUTH_REQUEST', 'INITIAL_AGENT_MODE'],
  opencode: ['XDG_CONFIG_HOME', 'XDG_DATA_HOME', 'XDG_STATE_HOME', 'XDG_CACHE_HOME'],
};

test.each(AGENTS)("promise 6: a $name tier may set no agent's provider variables", ({ name: agent }) => {
  for (const name of FOR_EVERY_TIER) expect(() => judge({ agent, pass_env: [name] })).toThrow(`sets ${name},`);
  for (const [owner, names] of Object.entries(FOR_ONE_AGENT)) {
    for (const name of names) {
      const setting = () => judge({ agent, env: { [name]: 'x' } }).env;
      if (owner === agent) expect(setting).toThrow(`sets ${name},`);
      else expect(setting()).toEqual({ [name]: 'x' });
    }
  }
});
