import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { parseConfig } from '../src/adapters/config/parse.ts';
import { newToken } from '../src/core/util/hashing.ts';
import { startDaemon } from '../src/entry/daemon.ts';

const folder = mkdtempSync(join(tmpdir(), 'bridged-demo-'));
const token = newToken();
const command: [string, string] = [process.execPath, join(import.meta.dirname, 'word-counter.mjs')];
const daemon = await startDaemon({
  config: parseConfig({
    server: { port: 0 },
    state_dir: folder,
    log_level: 'error',
    tiers: { counter: { agent: 'custom', host: 'headless', command, base_url: 'none' } },
  }),
  project: { folder, env: { PATH: process.env.PATH, BRIDGED_TOKEN: token } },
});

try {
  console.log(`bridged is on ${daemon.url}. An MCP client plays the lead, and a script plays the worker.\n`);
  const lead = new Client({ name: 'demo', version: '1' });
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await lead.connect(new StreamableHTTPClientTransport(new URL('/mcp', daemon.url), { requestInit }));

  const call = { name: 'bridge_send', arguments: { message: 'Count these four words.' } };
  console.log(`> ${call.name} ${JSON.stringify(call.arguments)}`);
  const { structuredContent } = await lead.callTool(call);
  console.log(JSON.stringify(structuredContent, null, 2));
  await lead.close();
} finally {
  await daemon.stop();
  rmSync(folder, { recursive: true, force: true });
}
