import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { findConfig, stateDirOf } from '../../src/adapters/config/directories.ts';
import { loadConfigFile } from '../../src/adapters/config/file.ts';
import { parseConfig } from '../../src/adapters/config/parse.ts';
import { readConfig } from '../../src/adapters/config/yaml.ts';
import { ROOT, sandbox } from '../support/sandbox.ts';

const PLAIN = `server:
  port: 9000
worker: {tab_label: "{tier}"}
tasks: {unread_ttl: 2h}
log_dir: false
default_tier: myCoder
tiers:
  myCoder:
    base_url: https://gateway.example/api
    model: 3.10
    context_tokens: 32768
    command: [sleep, 5]
    env: {myVariable: 1, EMPTY: ""}
`;

function load(bytes) {
  const path = join(sandbox().dir, 'bridged.yaml');
  writeFileSync(path, bytes);
  return loadConfigFile(path).config;
}

test('a config is read with its types, defaults and durations', () => {
  expect(load(PLAIN)).toMatchObject({
    server: { host: '127.0.0.1', port: 9000 },
    worker: { tab_label: '{tier}', max: 8 },
    tasks: { ttl: 900_000, unread_ttl: 7_200_000 },
    log_dir: false,
    tiers: {
      myCoder: {
        agent: 'claude',
        model: '3.10',
        context_tokens: 32_768,
        command: ['sleep', '5'],
        env: { myVariable: '1', EMPTY: '' },
      },
    },
  });
});

test.each([
  ['CRLF', PLAIN.replaceAll('\n', '\r\n')],
  ['a BOM', `\ufeff${PLAIN}`],
  ['UTF-16', Buffer.from(`\ufeff${PLAIN}`, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\ufeff${PLAIN}`, 'utf16le').swap16()],
  ['camelCase keys', PLAIN.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase())],
  ['a number with an exponent', PLAIN.replace('9000', '.9e4')],
  ['a trailing slash', PLAIN.replace('/api', '/api/')],
  ['a quoted number', PLAIN.replace('9000', '"9000"')],
  ['an empty section', `${PLAIN}guard:\n`],
  ['a merge key', PLAIN.replace('model: 3.10', '<<: {model: 3.10}')],
])('it reads the same with %s', (_, variant) => {
  expect(load(variant)).toEqual(load(PLAIN));
});

test.each([
  ['true', true],
  ['Off', false],
  ['{hosts: [A.example], read: , write: [~/out]}', { hosts: ['a.example'], read: [], write: ['~/out'] }],
])('sandbox: %s is read as %j', (text, value) => {
  expect(load(`tiers: {t: {sandbox: ${text}}}`).tiers.t.sandbox).toEqual(value);
});

test.each(['', '# nothing yet\n', '---\n'])('the file %j is the default config', (text) => {
  expect(readConfig(text, 'f')).toEqual(parseConfig({}));
});

test.each([
  [PLAIN.replace('base_url', 'base_ulr'), 'f:9: tiers.myCoder.base_ulr: unknown key. Did you mean base_url?'],
  ['\n\nworkr: {}', 'f:3: workr: unknown key. Did you mean worker?'],
  ['tiers: {t: {temperature: 0}}', /temperature: unknown key. The keys here are .*base_url, .*\w\.$/],
  ['tiers: {t: {max_tokens: 1}}', 'max_tokens: unknown key. The keys here are'],
  ['tiers: {t: {api_key: sk-1}}', 'api_key: unknown key. Keep the secret in an environment variable'],
  ['tiers: {t: {max_revisions: 1}}', 'It is a key of tiers.<name>.verify'],
  ['tiers: {t: {baseURL: none, base-url: none}}', 'base_url is given twice'],
  ['constructor: 1', 'f:1: constructor: unknown key'],
  ['server:\n  port: high', 'f:2: server.port: Invalid type: Expected number'],
  ['worker:\n  tabLabel: a\n  tab_label: b', 'tab_label is given twice'],
  ['a: 1\na: 2', 'f:2: Map keys must be unique'],
  ['server:\n\tport: 1', 'f:2: Tabs are not allowed'],
  ['tasks:\n  unreadTtl: soon', 'f:2: tasks.unread_ttl: expected a duration'],
  ['default_tier: nobody', 'f:1: default_tier: names no tier'],
  ['tiers:\n  t: {agent: custom}', 'f:2: tiers.t: a custom agent needs a command'],
  ['tiers:\n  t:\n    command: node agent.mjs', 'f:3: tiers.t.command: expected a list of words'],
  ['tiers:\n  constructor: {}', 'f:2: tiers.constructor: this name is reserved'],
  ['guard:\n  allowlist: [https://gateway.example]', 'f:2: guard.allowlist.0: expected a host'],
  ['tiers:\n  t:\n    sandbox: {host: [a]}', 'f:3: tiers.t.sandbox.host: unknown key. Did you mean hosts?'],
  ['tiers:\n  t:\n    sandbox: {hosts: [https://a.example]}', 'f:3: tiers.t.sandbox.hosts.0: expected a host'],
  ['tiers:\n  t:\n    sandbox: {read: ~/sdk}', 'f:3: tiers.t.sandbox: expected true, false, or lists, as in'],
  ['tiers:\n  t:\n    sandbox: maybe', 'f:3: tiers.t.sandbox: expected true, false, or lists'],
  ['tiers:\n  t: {host: attached, sandbox: true}', 'f:2: tiers.t: bridged does not start an attached worker'],
  [
    'tiers:\n  t: {agent: custom, command: [a], base_url: "http://localhost:1", sandbox: yes}',
    'cannot reach localhost',
  ],
  ['tiers: {a: {escalate_to: b}}', 'tiers.a: escalate_to names no tier: b'],
  ['tiers: {a: {escalate_to: a}}', 'tiers.a: escalate_to goes round in a circle: a, a'],
  [
    'tiers: {a: {escalate_to: b}, b: {escalate_to: c}, c: {escalate_to: b}}',
    'tiers.b: escalate_to goes round in a circle: b, c, b',
  ],
  ['tiers: {a: {escalate_to: b}, b: {host: attached}}', 'the attached tier b takes none'],
  ['tiers: {a: {escalate_to: b}, b: {runners: [one]}}', 'the runners of b must include'],
  ['- a list', 'f:1: expected `key: value` lines'],
  ['tiers: *nowhere', 'f: Unresolved alias'],
])('%j is an error that names the place and the cause', (text, message) => {
  expect(() => readConfig(text, 'f')).toThrow(message);
});

test.each([
  ...['request_bytes', 'json_depth', 'queued_tasks', 'delegation_depth', 'open_waits'].map((name) => [
    `limits: {${name}: @}`,
    1,
    0,
  ]),
  ['limits: {json_depth: @}', 1000, 1001],
  ['worker: {max: @}', 1, 0],
  ['server: {port: @}', 0, -1],
  ['server: {port: @}', 65_535, 65_536],
  ['tasks: {ttl: @}', '1ms', '0ms'],
  ['tasks: {ttl: @}', '36500d', '36501d'],
  ['runner: {name: @}', 'n'.repeat(64), 'n'.repeat(65)],
  ['tiers: {@: {}}', 'n'.repeat(40), 'n'.repeat(41)],
])('%s takes %s, and not %s', (text, last, next) => {
  expect(() => readConfig(text.replace('@', last), 'f')).not.toThrow();
  expect(() => readConfig(text.replace('@', next), 'f')).toThrow(/^f:1: /);
});

test('a list as a key is refused with no warning from the parser', () => {
  const warn = vi.spyOn(process, 'emitWarning');
  expect(() => readConfig('tiers: {[a, b]: {}}', 'f')).toThrow("a tier's name");
  expect(warn).not.toHaveBeenCalled();
});

test('nesting that overflows the parser is an error that names the file', () => {
  expect(() => readConfig(`${'- '.repeat(20_000)}x\ny`, 'f')).toThrow(/^f: /);
});

test('a secret written where its name belongs is not repeated in the error', () => {
  expect(() => readConfig('tiers: {t: {token_env: sk-live-123}}', 'f')).toThrow(
    /^(?!.*sk-live).*name of an environment variable/,
  );
});

test('the example config loads', () => {
  expect(loadConfigFile(join(ROOT, 'bridged.example.yaml')).config.tiers.coder).toMatchObject({ agent: 'claude' });
});

test("the project's config comes before the user's, and each project has its own state", () => {
  const { project: folder, home, env } = sandbox();
  expect(findConfig({ folder, env })).toBeUndefined();
  mkdirSync(join(home, '.config/bridged'), { recursive: true });
  for (const path of [join(home, '.config/bridged/bridged.yaml'), join(folder, 'bridged.yaml')]) {
    writeFileSync(path, '');
    expect(findConfig({ folder, env })).toBe(path);
  }
  const [one, two] = ['/a/app', '/b/app'].map((folder) => stateDirOf({ folder, env }, parseConfig({})));
  expect(one).toContain(join(home, '.local/state/bridged/app-'));
  expect(one).not.toBe(two);
});
