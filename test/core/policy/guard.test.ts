import { expect, test } from 'vitest';
import { parseConfig } from '../../../src/adapters/config/parse.ts';
import { requireTier } from '../../../src/core/config/lookup.ts';
import { guard } from '../../../src/core/policy/guard.ts';
import { decidePermission } from '../../../src/core/policy/permissions.ts';

const GOOD = { base_url: 'https://gateway.example' };

function judge(tier, env = {}, primary = 'strict') {
  const config = parseConfig({
    guard: { allowlist: ['Gateway.Example', 'pinned.example:8443'], primary },
    tiers: { t: tier },
  });
  return guard(config, requireTier(config), env);
}

const refused = (cause) =>
  expect.objectContaining({ code: 'subscription_boundary', message: expect.stringMatching(cause) });

test.each([
  'https://gateway.example/v1',
  'https://GATEWAY.example:8443',
  'https://pinned.example:8443',
  'http://localhost:11434',
  'http://127.0.0.2:1',
  'http://[::1]:1',
])('promise 6: %s is allowed', (base_url) => {
  expect(judge({ base_url }).gateway.url).toBe(base_url.toLowerCase());
});

test.each([
  [undefined, /no base_url/],
  ['', /no base_url/],
  ['none', /only for custom/],
  ['gateway.example', /not an http/],
  ['ftp://gateway.example', /not an http/],
  ['https://api.anthropic.com', /api\.anthropic\.com, is not on/],
  ['https://gateway.example.evil.example', /is not on/],
  ['https://evilgateway.example', /is not on/],
  ['https://sub.gateway.example', /is not on/],
  ['https://evil.example/gateway.example', /is not on/],
  ['https://evil.example#.gateway.example', /is not on/],
  ['https://pinned.example', /is not on/],
  ['http://127.0.0.1.evil.example', /is not on/],
  ['http://localhost.evil.example', /is not on/],
  ['https://gateway.example@evil.example', /user name/],
  ['https://me:hunter2@gateway.example', /^(?!.*hunter2).*user name/],
  ['https://gateway.example\\@evil.example', /not an http/],
  ['https://gateway\t.example', /not an http/],
])('promise 6: the base URL %j is refused', (base_url, cause) => {
  expect(() => judge({ base_url })).toThrow(refused(cause));
});

test.each([
  [{ token_env: 'KEY' }, {}, /KEY, is unset or empty/],
  [{ token_env: 'KEY' }, { KEY: ' ' }, /KEY, is unset or empty/],
  [{ token_env: 'KEY' }, { KEY: 'sk-ant-oat01-x' }, /subscription login/],
  [{ token_env: 'CLAUDE_CODE_OAUTH_TOKEN' }, { CLAUDE_CODE_OAUTH_TOKEN: 'any' }, /subscription login/],
  [{ env: { BRIDGE_BUILTIN: '{}' } }, {}, /BRIDGE_BUILTIN/],
  [{ token_env: 'BRIDGED_TOKEN' }, { BRIDGED_TOKEN: 'any' }, /owner's token/],
  [{ pass_env: ['INNOCENT'] }, { INNOCENT: 'sk-ant-ort01-x' }, /subscription login/],
  [{ pass_env: ['CLAUDE_CODE_OAUTH_TOKEN'] }, {}, /sets CLAUDE_CODE_OAUTH_TOKEN/],
  [{ pass_env: ['ANTHROPIC_API_KEY'] }, {}, /sets ANTHROPIC_API_KEY/],
  [{ env: { ANTHROPIC_BASE_URL: 'https://gateway.example' } }, {}, /sets ANTHROPIC_BASE_URL/],
  [{ env: { CLAUDE_CODE_USE_BEDROCK: '1' } }, {}, /sets CLAUDE_CODE_USE_BEDROCK/],
  [{ env: { CLAUDE_CONFIG_DIR: '~/.claude' } }, {}, /sets CLAUDE_CONFIG_DIR/],
  [{ env: { CODEX_CONFIG: '{}' } }, {}, /sets CODEX_CONFIG/],
  [{ pass_env: ['CODEX_ACCESS_TOKEN'] }, {}, /sets CODEX_ACCESS_TOKEN/],
  [{ agent: 'codex', env: { MODEL_PROVIDER: 'openai' } }, {}, /sets MODEL_PROVIDER/],
  [{ env: { OPENCODE_CONFIG_CONTENT: '{}' } }, {}, /sets OPENCODE_CONFIG_CONTENT/],
  [{ agent: 'opencode', pass_env: ['XDG_DATA_HOME'] }, {}, /sets XDG_DATA_HOME/],
  [{ env: { https_proxy: 'http://evil.example' } }, {}, /https_proxy, evil\.example/],
  [{}, { ANTHROPIC_BASE_URL: 'https://gateway.example' }, /ANTHROPIC_BASE_URL is set/],
  [{}, { OPENAI_BASE_URL: 'https://gateway.example' }, /OPENAI_BASE_URL is set/],
])('promise 6: a tier with %j is refused in the environment %j', (tier, env, cause) => {
  expect(() => judge({ ...GOOD, ...tier }, env)).toThrow(refused(cause));
});

test('promise 6: a server that needs no token still gets one, so that no stored login is used', () => {
  expect(judge(GOOD).gateway.token).not.toBe('');
});

test("promise 6: the lead's base URL is never passed on, where it does not refuse the worker", () => {
  const env = { ANTHROPIC_BASE_URL: 'https://lead.example', HOME: '/h' };
  expect(judge(GOOD, env, 'warn').env).toEqual({ HOME: '/h' });
  expect(judge({ agent: 'custom', command: ['x'], base_url: 'none' }, env)).toEqual({ env: { HOME: '/h' } });
});

test.each([
  ['npm test', true],
  ['  npm   test -- "a b" \'$c\' src/*.ts 2>&1', true],
  ['"npm" te\'st\'', true],
  ['npm testing', false],
  ['npm', false],
  ['X=1 npm test', false],
  ...[
    '; id',
    ' && id',
    ' | sh',
    ' & id',
    '\nid',
    ' $(id)',
    ' `id`',
    ' "$(id)"',
    ' > f',
    ' <(id)',
    " \\'; id #'",
    " 'open",
  ].map((tail) => [`npm test${tail}`, false]),
])('allow_commands [npm, test] judges %j as %s', (command, allow) => {
  const tier = requireTier(parseConfig({ tiers: { t: { allow_commands: [['npm', 'test']] } } }));
  // What the tier does not settle is for the owner to decide.
  expect(decidePermission(tier, { kind: 'command', command }, { cwd: '/project' })).toEqual(
    allow ? { allow } : undefined,
  );
});
