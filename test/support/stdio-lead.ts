import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { onTestFinished } from 'vitest';
import { BRIDGED } from './process.ts';

/** The official client, connected through `bridged mcp`. */
export async function stdioLead(box, { args = [], cwd = box.project, env, options } = {}) {
  const client = new Client({ name: 'test', version: '1' }, options);
  const [command, ...words] = [...BRIDGED, 'mcp', ...args];
  onTestFinished(() => client.close());
  await client.connect(
    new StdioClientTransport({ command, args: words, cwd, env: { ...box.env, ...env }, stderr: 'ignore' }),
  );
  return client;
}
