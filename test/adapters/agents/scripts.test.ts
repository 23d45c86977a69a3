import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { bundledScripts } from '../../../src/adapters/agents/scripts/bundle.ts';
import { SETTINGS_FILE } from '../../../src/adapters/agents/scripts/settings.ts';
import { sandbox } from '../../support/sandbox.ts';

/** Copies an agent's script to a folder with no packages. The daemon is a stand-in that gives these replies in turn. */
async function hookOf(agent, replies = []) {
  const box = sandbox();
  const posted = [];
  const server = createServer(async (request, response) => {
    posted.push({ url: request.url, authorization: request.headers.authorization, body: await json(request) });
    const [status, body] = replies.shift() ?? [200, {}];
    response.writeHead(status).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  box.onCleanup(() => server.close());
  const script = join(box.dir, 'hook.mjs');
  writeFileSync(script, (await bundledScripts())[agent]);
  const settings = { folder: box.project, inTerminal: false, patchFolderFile: join(box.dir, 'patch-folder') };
  writeFileSync(join(box.dir, SETTINGS_FILE), JSON.stringify(settings));
  const env = { BRIDGE_URL: `http://127.0.0.1:${server.address().port}`, BRIDGE_TOKEN: 'token' };
  async function run(event) {
    const running = promisify(execFile)(process.execPath, [script], { env });
    running.child.stdin.end(JSON.stringify(event));
    return JSON.parse((await running).stdout);
  }
  return { box, posted, run };
}

const PERMISSION = { hook_event_name: 'PermissionRequest', tool_name: 'Bash', tool_input: { command: 'ls' } };

test.each(['claude', 'codex', 'opencode'])(
  "%s's script holds no package, and imports only Node's modules",
  async (agent) => {
    const script = (await bundledScripts())[agent];
    expect(script).not.toContain('node_modules');
    expect(new Set(script.match(/(?<=^import .* from ")[^:"]+/gm))).toEqual(new Set(['node']));
  },
);

test.each(['claude', 'codex'])("%s's hook asks for a permission until it is answered", async (agent) => {
  const { run, posted } = await hookOf(agent, [
    [503, {}],
    [200, { pending: true }],
    [200, { answered: true }],
  ]);
  expect(await run(PERMISSION)).toEqual({ answered: true });
  expect(posted).toEqual(
    Array(3).fill({ url: `/hooks/${agent}`, authorization: 'Bearer token', body: { ...PERMISSION, canLookUp: true } }),
  );
});

test.each(['claude', 'codex'])("%s's hook denies a permission whose request the daemon rejects", async (agent) => {
  const { run } = await hookOf(agent, [[401, {}]]);
  expect((await run(PERMISSION)).hookSpecificOutput.decision.behavior).toBe('deny');
});

test.each(['claude', 'codex'])("%s's hook says what is at the paths that the daemon names", async (agent) => {
  const replies = [];
  const { box, run, posted } = await hookOf(agent, replies);
  const link = join(box.project, 'link');
  symlinkSync(box.home, link);
  replies.push([200, { lookUp: [link] }], [200, { answered: true }]);
  expect(await run(PERMISSION)).toEqual({ answered: true });
  expect(posted[1].body).toEqual({ ...PERMISSION, files: { [link]: { leadsTo: [box.home], kind: 'folder' } } });
});

test("Claude Code's hook blocks a tool that the daemon has not checked", async () => {
  const { run } = await hookOf('claude', [[401, {}]]);
  expect(await run({ ...PERMISSION, hook_event_name: 'PreToolUse' })).toMatchObject({ decision: 'block' });
});

test.each([
  ['new/file', true],
  ['.git/config', false],
  ['link/file', false],
  ['link/../file', false],
])("Codex's hook says whether a patch of %s stays in the folder: %s", async (path, insideFolder) => {
  const { box, run, posted } = await hookOf('codex');
  mkdirSync(join(box.home, 'deep'));
  symlinkSync(join(box.home, 'deep'), join(box.project, 'link'));
  const call = { tool_name: 'apply_patch', tool_input: { command: `*** Add File: ${path}\n+x` }, cwd: box.project };
  for (const hook_event_name of ['PreToolUse', 'PermissionRequest']) await run({ ...call, hook_event_name });
  expect(posted.at(-1).body.patch).toEqual({ paths: [`${box.project}/${path}`], insideFolder });
});
