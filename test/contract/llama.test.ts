import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, test } from 'vitest';
import { startBridge } from '../support/bridge.ts';
import { suiteNeeding } from '../support/needs.ts';
import { sandbox } from '../support/sandbox.ts';
import { claudeBridge } from './claude.ts';
import { CLAUDE, CLAUDE_ACP, notInstalled } from './programs.ts';

const { LLAMA_SERVER, LLAMA_MODEL, LLAMA_ARGS = '' } = process.env;
const missing =
  LLAMA_SERVER && LLAMA_MODEL ? notInstalled(CLAUDE, CLAUDE_ACP) : 'LLAMA_SERVER and LLAMA_MODEL are not set';
/** Claude Code's first prompt is long, and two cores take minutes over it. */
const PATIENCE_MS = 1_500_000;

async function startLlama(box) {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  const args = [
    '-m',
    LLAMA_MODEL,
    '--port',
    port,
    '--jinja',
    '-c',
    '32768',
    '-np',
    '1',
    '--temp',
    '0',
    ...LLAMA_ARGS.split(' ').filter(Boolean),
  ];
  const server = spawn(LLAMA_SERVER, args, { env: box.env, stdio: 'ignore' });
  box.onCleanup(() => server.kill('SIGKILL'));
  const url = `http://127.0.0.1:${port}`;
  await expect.poll(async () => (await fetch(`${url}/health`)).status, { timeout: 120_000 }).toBe(200);
  return url;
}

/** Whatever the model says is the reply, so only the protocol is judged. */
async function completesATurn(bridge) {
  let task = await bridge.send('default', 'Say hello.');
  while (!task.finished_at) task = await bridge.denyAll(await bridge.end(task.task_id));
  expect(task).toMatchObject({ outcome: 'replied', result: expect.stringMatching(/\S/) });
}

suiteNeeding(
  missing,
  'a real llama.cpp server',
  () => {
    const tier = { model: 'local', context_tokens: 32_768, reply: 'final_message', permissions: 'read_only' };

    test('the builtin agent completes a turn', { timeout: PATIENCE_MS }, async () => {
      const box = sandbox();
      const t = { ...tier, agent: 'builtin', base_url: await startLlama(box) };
      await completesATurn(await startBridge({ tiers: { t } }, { box }));
    });

    test('Claude Code completes a turn', { timeout: PATIENCE_MS }, async () => {
      const box = sandbox();
      const env = { API_TIMEOUT_MS: String(PATIENCE_MS) };
      const { bridge } = await claudeBridge('headless', undefined, {
        box,
        tier: { ...tier, context_tokens: 200_000, base_url: await startLlama(box), env },
      });
      await completesATurn(bridge);
    });
  },
  { optional: true },
);
