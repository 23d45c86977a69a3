import { chmodSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, isListening } from '../../test/support/servers.ts';
import { fetchJson, open } from '../support/http.ts';
import { AGENT, launch, newFolder } from '../support/programs.ts';

const BINARY = join(import.meta.dirname, `node_modules/@sandbox-agent/cli-linux-${process.arch}/bin/sandbox-agent`);

/** Gives its round trip, which is over when the answer has come and so has the reply's text, on its event stream. */
export async function startSandboxAgent(): Promise<() => Promise<unknown>> {
  if (!existsSync(BINARY)) throw new Error('Run bench/peers/install first.');
  chmodSync(BINARY, 0o755);
  const home = newFolder();
  const agents = join(home, '.local/share/sandbox-agent/bin/agent_processes');
  mkdirSync(agents, { recursive: true });
  writeFileSync(join(agents, 'pi-acp'), `#!/bin/sh\nexec "${process.execPath}" "${AGENT}" says\n`, { mode: 0o755 });
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  const env = { SANDBOX_AGENT_REQUIRE_PREINSTALL: '1', SANDBOX_AGENT_ACP_REGISTRY_URL: `${origin}/no-registry` };
  const serving = `server --no-telemetry --host 127.0.0.1 --port ${port}`;
  await launch(['sh', '-c', `echo begun; exec "$0" ${serving}`, BINARY], /begun/, { cwd: home, env });
  while (!(await isListening(port))) await sleep(10);

  const url = `${origin}/v1/acp/w`;
  let id = 0;
  const call = (method: string, params: object, query = ''): Promise<unknown> =>
    fetchJson(url + query, { jsonrpc: '2.0', id: ++id, method, params });
  await call('initialize', { protocolVersion: 1, clientCapabilities: {} }, '?agent=pi');
  await call('session/new', { cwd: home, mcpServers: [] });
  let onText = (_: unknown): void => {};
  const events = await open(url, undefined, { accept: 'text/event-stream' });
  events.on('error', () => {}).on('data', (data) => data.includes('agent_message_chunk') && onText(data));
  events.socket.unref();
  return () =>
    Promise.all([
      new Promise((resolve) => {
        onText = resolve;
      }),
      call('session/prompt', { sessionId: 's', prompt: [{ type: 'text', text: 'ping' }] }),
    ]);
}
