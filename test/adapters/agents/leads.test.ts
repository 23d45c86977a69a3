import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { codexLead } from '../../../src/adapters/agents/codex/lead.ts';
import { opencodeLead } from '../../../src/adapters/agents/opencode/lead.ts';
import { sandbox } from '../../support/sandbox.ts';

const WAIT = ['--wait', '3600'];

/** Installs twice over a file, of which the second time must change nothing. Gives the file's new text. */
function upgraded(lead, name, text, advice = /^(?!.*by hand)/) {
  const { project } = sandbox();
  const read = () => readFileSync(join(project, name), 'utf8');
  const install = () =>
    lead.install(
      { argv: ['bridged', 'mcp'], variables: ['GATEWAY'] },
      { folder: project, env: { CODEX_HOME: project } },
    );
  writeFileSync(join(project, name), text);
  const [first, once, second] = [install(), read(), install()];
  expect(first).toContain('Upgraded');
  expect([second, read()]).toEqual([expect.stringContaining('left as it is'), once]);
  for (const message of [first, second]) expect(message).toMatch(advice);
  return once;
}

test("Codex's entry is upgraded, and keeps the user's keys, tables and comments", () => {
  const text = upgraded(
    codexLead,
    'config.toml',
    `[mcp_servers.before]
args = ["x"]
[mcp_servers."bridged"] # mine
command = "/usr/bin/node"
args = [
  "/old/bridged.js",
  "mcp",
]
# also mine
env_vars = ["MINE"]
tool_timeout_sec = 60
enabled = true
[mcp_servers.bridged.env]
A = "b"`,
  );
  expect(text).toMatch(/# mine\n.*# also mine\n/s);
  expect(parse(text).mcp_servers).toEqual({
    before: { args: ['x'] },
    bridged: {
      command: 'bridged',
      args: ['mcp', ...WAIT],
      env_vars: ['MINE', 'GATEWAY'],
      startup_timeout_sec: 60,
      tool_timeout_sec: 3900,
      omit_tools_from: ['code_mode', 'deferred'],
      enabled: true,
      env: { A: 'b' },
    },
  });
});

test('an entry that cannot be edited in place is refused, with the text to add', () => {
  const inline = 'mcp_servers = { bridged = { command = "bridged", args = ["mcp"] } }\n';
  expect(() => upgraded(codexLead, 'config.toml', inline)).toThrow(/left as it is.*tool_timeout_sec/s);
});

test.each([
  [
    'an old one',
    { command: ['bridged', 'mcp'], environment: { A: 'b' } },
    { command: ['bridged', 'mcp', ...WAIT], timeout: 3_900_000 },
  ],
  [
    'a wrapper',
    { command: ['op', 'run', 'bridged', 'mcp'], timeout: 9e6 },
    { command: ['op', 'run', 'bridged', 'mcp', ...WAIT] },
  ],
  ['a wait of its own', { command: ['bridged', 'mcp', '--wait', '600'] }, { timeout: 3_900_000 }],
  [
    'a URL',
    { type: 'remote', url: 'http://127.0.0.1:9/mcp' },
    { timeout: 3_900_000 },
    /add the header `Bridged-Wait: 3600`/,
  ],
  ['a URL with a wait', { url: 'http://127.0.0.1:9/mcp', headers: { 'Bridged-Wait': '600' } }, { timeout: 3_900_000 }],
  ['a shell line', { command: ['sh', '-c', 'cd x && bridged mcp'] }, { timeout: 3_900_000 }, /add `--wait 3600`/],
  ['a shell line with a wait', { command: ['sh', '-c', 'bridged mcp --wait 600'] }, { timeout: 3_900_000 }],
])("OpenCode's entry is upgraded: %s", (_, given, changed, advice = undefined) => {
  const bridged = { type: 'local', ...given };
  const text = upgraded(opencodeLead, 'opencode.json', JSON.stringify({ mcp: { bridged } }), advice);
  expect(JSON.parse(text).mcp.bridged).toEqual({ ...bridged, ...changed });
});

function upgradedCommand(program) {
  const bridged = { command: [...program.split(' '), 'mcp'] };
  return JSON.parse(upgraded(opencodeLead, 'opencode.json', JSON.stringify({ mcp: { bridged } }))).mcp.bridged.command;
}

test.each([
  '/usr/bin/env BRIDGED_URL=x /usr/bin/node /opt/bridged/dist/bridged.js',
  '/usr/bin/node /home/me/with-secrets.js bridged',
  '/usr/bin/node /home/me/with-secrets.js /usr/bin/bridged',
  '/usr/bin/node /home/me/with-secrets.js',
  '/usr/bin/node --env-file=/home/me/.env /opt/bridged/dist/bridged.js',
  '/usr/bin/node --import /home/me/secrets.js /opt/bridged/dist/bridged.js',
])("the user's own program is kept: %s", (program) =>
  expect(upgradedCommand(program)).toEqual([...program.split(' '), 'mcp', ...WAIT]),
);

test.each([
  '/usr/bin/node /opt/bridged/dist/bridged.js',
  '/usr/bin/node /app/node_modules/.bin/bridged',
  '/opt/bun /b/scripts/start.mjs',
  '/usr/bin/node --import tsx /b/src/entry/main.ts',
  '/usr/bin/node --require /b/node_modules/tsx/dist/preflight.cjs --import file:///b/node_modules/tsx/dist/loader.mjs /b/src/entry/main.ts',
])('a program that init wrote is replaced: %s', (program) =>
  expect(upgradedCommand(program)).toEqual(['bridged', 'mcp', ...WAIT]),
);

test.each(['\n', '\r\n'])("Codex's changed keys keep their comments, with %j line ends", (end) => {
  const lines = [
    '[mcp_servers.bridged]',
    'command = "wrap"',
    'args = [ # first',
    '  "a # b", # second',
    '  "mcp",',
    '] # third',
    'tool_timeout_sec = 100 # my # note',
  ];
  expect(upgraded(codexLead, 'config.toml', lines.join(end))).toContain(
    '# first\n# second\nargs = [ "a # b", "mcp", "--wait", "3600" ] # third\ntool_timeout_sec = 3900 # my # note\n'.replaceAll(
      '\n',
      end,
    ),
  );
});

test.each([
  [codexLead, 'config.toml', 'model = "é"\n[mcp_servers.bridged]\ncommand = "bridged"\nargs = ["mcp"]\n'],
  [opencodeLead, 'opencode.json', '{\n\t"mcp": {\n\t\t"bridged": {"command": ["bridged", "mcp"]}\n\t}\n}\n'],
])('the file of $title keeps its byte order mark, line ends and indent, or is left alone', (lead, name, clean) => {
  const onWindows = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`;
  const edited = upgraded(lead, name, clean);
  expect(edited).not.toMatch(/^ /m);
  expect(upgraded(lead, name, onWindows(clean))).toBe(onWindows(edited));
  expect(() => upgraded(lead, name, Buffer.from(onWindows(clean), 'utf16le'))).toThrow('is not UTF-8, and was left');
});
