// One call from a working tree to a checked, applied change. An MCP client plays the lead, and a script the worker.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { parseConfig } from '../src/adapters/config/parse.ts';
import { createClient } from '../src/client.ts';
import { newToken } from '../src/core/util/hashing.ts';
import type { TaskView } from '../src/core/views/schemas.ts';
import { startDaemon } from '../src/entry/daemon.ts';

const home = realpathSync(mkdtempSync(join(tmpdir(), 'bridged-demo-')));
process.on('exit', () => rmSync(home, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));

const folder = join(home, 'project');
const token = newToken();
const env = { PATH: process.env.PATH, HOME: home };
const CHECK: [string, string] = ['node', 'rate.test.mjs'];

const step = (title: string, text: string): void => console.log(`${title}\n${text.trimEnd().replace(/^/gm, '    ')}\n`);

const git = (...args: string[]): string =>
  execFileSync('git', ['-c', 'user.name=demo', '-c', 'user.email=demo@localhost', ...args], {
    cwd: folder,
    env,
    encoding: 'utf8',
  });

function makeProject(): void {
  const source = (limit: number): string =>
    `export const LIMIT = ${limit};\nexport const allow = (count) => count <= LIMIT;\n`;
  mkdirSync(folder);
  writeFileSync(join(folder, 'rate.mjs'), source(10));
  git('init', '--quiet');
  git('add', '.');
  git('commit', '--quiet', '--message', 'Limit the rate');
  writeFileSync(join(folder, 'rate.mjs'), source(20));
  writeFileSync(
    join(folder, 'rate.test.mjs'),
    "import assert from 'node:assert';\nimport { allow } from './rate.mjs';\nassert(allow(19) && !allow(20));\n",
  );
}

function describeFolder(): string {
  const { status } = spawnSync(CHECK[0], CHECK.slice(1), { cwd: folder, env });
  return [
    `$ git status --short\n${git('status', '--short')}`,
    `$ cat rate.mjs\n${readFileSync(join(folder, 'rate.mjs'), 'utf8')}`,
    `$ ${CHECK.join(' ')}\nThe test ${status === 0 ? 'passes' : 'fails'}.`,
  ].join('');
}

async function delegate(url: string): Promise<void> {
  const lead = new Client({ name: 'demo', version: '1' });
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await lead.connect(new StreamableHTTPClientTransport(new URL('/mcp', url), { requestInit }));
  const call = { name: 'bridge_delegate', arguments: { target: 'coder', task: 'Make rate.test.mjs pass.' } };
  step('2. The lead makes one call.', `${call.name} ${JSON.stringify(call.arguments)}`);
  const { content, isError } = await lead.callTool(call).finally(() => lead.close());
  const answer = content.map((part) => (part.type === 'text' ? part.text : '')).join('');
  if (isError) throw new Error(answer);
  step('3. A worker edits a worktree of its own, bridged runs the test there, and the lead is told:', answer);
}

makeProject();
step('1. You have raised a limit from 10 to 20 and written a test. Neither is committed.', describeFolder());

const coder = {
  agent: 'custom',
  host: 'headless',
  command: [process.execPath, join(import.meta.dirname, 'fixer.mjs')],
  base_url: 'none',
  isolation: 'worktree',
  base: 'working',
  apply: true,
  verify: { command: CHECK },
};
const daemon = await startDaemon({
  config: parseConfig({
    server: { port: 0 },
    state_dir: join(home, 'state'),
    log_level: 'error',
    mcp: { answers: 'brief' },
    tiers: { coder },
  }),
  project: { folder, env: { ...env, BRIDGED_TOKEN: token } },
});

try {
  await delegate(daemon.url);
  step('4. The fix is in your folder, beside your own work.', describeFolder());

  const client = createClient({ url: daemon.url, token });
  const [{ task_id }] = (await client.history()).tasks as [TaskView];
  step("5. `bridged diff` shows the worker's edits alone.", (await client.diff({ task_id })).diff);
  await client.undo({ task_id });
  step('6. `bridged undo` takes them out, and leaves yours.', describeFolder());
} finally {
  await daemon.stop();
}
