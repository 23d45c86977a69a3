import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, test } from 'vitest';
import { startBridge } from '../support/bridge.ts';
import { suiteNeeding } from '../support/needs.ts';
import { sandbox } from '../support/sandbox.ts';
import { claude } from './claude.ts';
import { codex } from './codex.ts';
import { opencode } from './opencode.ts';
import { CLAUDE, CLAUDE_ACP, CODEX, notInstalled, OPENCODE } from './programs.ts';
import { agentBridge } from './real-agent.ts';

const { LLAMA_SERVER, LLAMA_MODEL, LLAMA_ARGS = '' } = process.env;
const missing =
  LLAMA_SERVER && LLAMA_MODEL
    ? notInstalled(CLAUDE, CLAUDE_ACP, CODEX, OPENCODE)
    : 'LLAMA_SERVER and LLAMA_MODEL are not set';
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
  expect(task).toMatchObject({
    outcome: 'replied',
    result: expect.stringMatching(/\S/),
    usage: { input_tokens: expect.any(Number) },
  });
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

    test.for(
      [
        [claude, 'chat'],
        [claude, 'messages'],
        [codex, 'chat'],
        [codex, 'responses'],
        [opencode, 'chat'],
      ].map(([agent, api]) => ({ agent, name: agent.name, api })),
    )('$name completes a turn with api: $api', { timeout: PATIENCE_MS }, async ({ agent, api }) => {
      const box = sandbox();
      // With the server's true window, Claude Code would compact before its first call.
      const own = { ...tier, api, context_tokens: 200_000, base_url: await startLlama(box) };
      await completesATurn((await agentBridge(agent, 'headless', undefined, { box, tier: own })).bridge);
    });
  },
  { optional: true },
);
