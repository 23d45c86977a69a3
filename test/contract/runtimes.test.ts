import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chatModelIn, replying } from '../support/chat-model.ts';
import { MODERN, mcpClient } from '../support/client.ts';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { serve, writeConfig } from '../support/process.ts';
import { OWNER_TOKEN, ROOT, sandbox } from '../support/sandbox.ts';
import { halfClosed, toolCall } from '../support/socket.ts';
import { BUN, notInstalled } from './programs.ts';

async function smokeTest(command) {
  const box = sandbox();
  const model = await chatModelIn(box, function* (task) {
    yield replying(task);
  });
  writeConfig(box, {
    tiers: {
      builtin: { agent: 'builtin', base_url: model.url },
      headless: box.scripted('headless'),
      tmux: box.scripted('tmux'),
    },
  });
  const daemon = await serve(box, { command });
  const client = await mcpClient(daemon.url, OWNER_TOKEN, MODERN);
  for (const tier of ['headless', 'tmux', 'builtin']) {
    const { session } = await daemon.spawn(tier);
    expect(await daemon.send(session, 'by REST')).toMatchObject({ result: 'by REST' });
    const called = await client.callTool({ name: 'bridge_send', arguments: { session, message: 'by MCP' } });
    expect(called.structuredContent).toMatchObject({ result: 'by MCP' });
    const [answer] = await halfClosed(
      (await daemon.get('/healthz')).body.socket,
      toolCall(1, 'entropic.ask', { session, prompt: 'by socket' }),
    );
    expect(answer.result.content[0].text).toBe('by socket');
    expect((await daemon.stop(session)).status).toBe(204);
  }
  expect((await daemon.kill('SIGTERM')).code).toBe(0);
}

suiteNeeding(noTmux ?? notInstalled(BUN), 'Bun', () => {
  test('the Bun entry completes round trips on every door', () => smokeTest([BUN, join(ROOT, 'src/entry/main.ts')]));
});

suiteNeeding(noTmux, 'the build', () => {
  test('the file named by `bin` completes round trips on every door', () => {
    execFileSync('npm', ['run', 'build'], { cwd: ROOT });
    return smokeTest([join(ROOT, JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).bin.bridged)]);
  });
});
