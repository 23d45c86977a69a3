// Two other proxies that put an Anthropic client on any gateway. Each is given one model for each of the gateway's APIs.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, isListening } from '../../test/support/servers.ts';
import { launch, newFolder } from '../support/programs.ts';
import type { Endpoint } from '../support/proxied.ts';
import { writeFiles } from '../support/repository.ts';

type Peer = (gateway: string) => Promise<Record<'messages' | 'chat', Endpoint>>;

async function serve(argv: string[], port: number, files: Record<string, object>, env = {}): Promise<string> {
  if (!existsSync(argv[0] ?? '')) throw new Error('Run bench/peers/install first.');
  const cwd = newFolder();
  for (const [name, config] of Object.entries(files)) writeFiles(cwd, { [name]: JSON.stringify(config) });
  const { child } = await launch(['sh', '-c', 'echo begun; exec "$@" >/dev/null', 'sh', ...argv], /begun/, {
    cwd,
    env: { ...env, TMPDIR: cwd },
  });
  for (; !(await isListening(port)); await sleep(100))
    if (child.exitCode !== null) throw new Error(`${argv[0]} ended at its start.`);
  return `http://127.0.0.1:${port}`;
}

export const startLiteLlm: Peer = async (gateway) => {
  const port = await freePort();
  const model_list = [
    { model_name: 'messages', litellm_params: { model: 'anthropic/small', api_base: gateway, api_key: 'none' } },
    { model_name: 'chat', litellm_params: { model: 'hosted_vllm/small', api_base: `${gateway}/v1`, api_key: 'none' } },
  ];
  const argv = [
    join(import.meta.dirname, '.venv/bin/litellm'),
    '--config',
    'config.yaml',
    '--host',
    '127.0.0.1',
    '--port',
    `${port}`,
  ];
  const env = {
    LITELLM_LOCAL_MODEL_COST_MAP: 'True',
    LITELLM_LOG: 'ERROR',
    LITELLM_MASTER_KEY: 'sk-for-the-benchmark',
  };
  const endpoint = {
    url: await serve(argv, port, { 'config.yaml': { model_list } }, env),
    token: env.LITELLM_MASTER_KEY,
  };
  return { messages: { ...endpoint, model: 'messages' }, chat: { ...endpoint, model: 'chat' } };
};

export const startRouter: Peer = async (gateway) => {
  const PORT = await freePort();
  const common = { api_key: 'none', models: ['small'] };
  const Providers = [
    { name: 'messages', api_base_url: `${gateway}/v1/messages`, transformer: { use: ['Anthropic'] }, ...common },
    { name: 'chat', api_base_url: `${gateway}/v1/chat/completions`, ...common },
  ];
  const config = { PORT, HOST: '127.0.0.1', LOG: false, Providers, Router: { default: 'chat,small' } };
  const argv = [join(import.meta.dirname, 'node_modules/.bin/ccr'), 'start'];
  const url = await serve(argv, PORT, { '.claude-code-router/config.json': config });
  return { messages: { url, model: 'messages,small' }, chat: { url, model: 'chat,small' } };
};
