import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fetchJson } from './http.ts';
import { AGENT, type Daemon, launch, newFolder, startBridged, TIERS } from './programs.ts';

/** Where to send a call of the Messages API. */
export interface Endpoint {
  url: string;
  token?: string;
  model?: string;
}

export async function startGateway(): Promise<string> {
  const script = join(import.meta.dirname, 'gateway.mjs');
  return (await launch([process.execPath, '--import', import.meta.resolve('tsx'), script], /(http\S+)/)).said;
}

export const proxiedTier = (gateway: string, ...mode: string[]): object => ({
  ...TIERS.says,
  command: [process.execPath, AGENT, ...mode],
  proxy: true,
  base_url: gateway,
  model: 'small',
  price: { input: 1, output: 1 },
});

/** A daemon, and the proxy as a worker has it that is in the middle of a task. */
export async function startProxy(gateway: string, api: string): Promise<Endpoint & { daemon: Daemon; task: string }> {
  const file = join(newFolder(), 'endpoint.json');
  const daemon = await startBridged({ tiers: { ...TIERS, t: { ...proxiedTier(gateway, 'holds', file), api } } });
  const { task_id: task = '' } = await fetchJson(`${daemon.url}/delegations`, { target: 't', task: 'hold', wait_s: 0 });
  while (!existsSync(file)) await sleep(10);
  return { ...JSON.parse(readFileSync(file, 'utf8')), daemon, task };
}

/** A conversation of about so many bytes, in turns of 2 kB, as an agent sends it. */
export function requestOf(bytes: number, model = 'small', lastWords = 'Go on.'): string {
  const turns = Array.from({ length: bytes / 2000 }, (_, at) => [
    {
      role: 'assistant',
      content: [{ type: 'tool_use', id: `toolu_${at}`, name: 'read', input: { path: `${at}.txt` } }],
    },
    {
      role: 'user',
      content: [
        { type: 'tool_result', tool_use_id: `toolu_${at}`, content: 'A line of a file, with "quotes".\n'.repeat(51) },
      ],
    },
  ]);
  const tools = [
    {
      name: 'read',
      description: 'Reads a file.',
      input_schema: { type: 'object', properties: { path: { type: 'string' } } },
    },
  ];
  const last = [
    { role: 'assistant', content: 'I have read them.' },
    { role: 'user', content: lastWords },
  ];
  const messages = [{ role: 'user', content: 'Read the files.' }, ...turns.flat(), ...last];
  return JSON.stringify({ model, max_tokens: 1000, stream: true, tools, messages });
}
