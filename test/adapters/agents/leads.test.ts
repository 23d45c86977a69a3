import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { codexLead } from '../../../src/adapters/agents/codex/lead.ts';
import { opencodeLead } from '../../../src/adapters/agents/opencode/lead.ts';
import { sandbox } from '../../support/sandbox.ts';

const WAIT = ['--wait', '3600'];

/** Installs twice over a file, of which the second time must change nothing. Gives the file's new text. */
function upgraded(lead, name, text) {
  const { project } = sandbox();
  const read = () => readFileSync(join(project, name), 'utf8');
  const install = () =>
    lead.install(
      { argv: ['bridged', 'mcp'], variables: ['GATEWAY'] },
      { folder: project, env: { CODEX_HOME: project } },
    );
  writeFileSync(join(project, name), text);
  expect(install()).toContain('Upgraded');
  const once = read();
  expect([install(), read()]).toEqual([expect.stringContaining('left as it is'), once]);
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
  ['a URL', { type: 'remote', url: 'http://127.0.0.1:9/mcp' }, { timeout: 3_900_000 }],
])("OpenCode's entry is upgraded: %s", (_, given, changed) => {
  const bridged = { type: 'local', ...given };
  const text = upgraded(opencodeLead, 'opencode.json', JSON.stringify({ mcp: { bridged } }));
  expect(JSON.parse(text).mcp.bridged).toEqual({ ...bridged, ...changed });
});
