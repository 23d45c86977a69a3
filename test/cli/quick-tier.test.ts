import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chatModelIn, replying } from '../support/chat-model.ts';
import { startModel } from '../support/model.ts';
import { runBridged, serve } from '../support/process.ts';
import { providerIn } from '../support/provider.ts';
import { sandbox } from '../support/sandbox.ts';

/** A PATH with only these programs, which are never run. */
function pathWith(box, ...programs) {
  const PATH = join(box.dir, 'bin');
  mkdirSync(PATH);
  for (const name of programs) writeFileSync(join(PATH, name), '#!/bin/sh\n', { mode: 0o755 });
  return PATH;
}

const flags = (url) => ['--port', '0', '--base-url', url, '--model', 'small'];

test.each([
  [[], /builtin agent, since no host/],
  [['claude-agent-acp'], /builtin agent, since the endpoint/],
])('with no YAML and %j installed, an OpenAI endpoint gets the builtin agent', async (programs, said) => {
  const box = sandbox();
  const model = await chatModelIn(box, function* (task) {
    yield replying(`got ${task}`);
  });
  const env = { PATH: pathWith(box, ...programs), MINE: 'my-own-token' };
  const daemon = await serve(box, { env, args: [...flags(model.url), '--token-env', 'MINE'] });
  expect(daemon.output.stdout).toMatch(said);
  expect(await daemon.send('default', 'it')).toMatchObject({ result: 'got it' });
  expect(model.requests[0].headers.authorization).toBe('Bearer my-own-token');
});

test.each([
  [['claude', 'tmux'], { agent: 'claude', host: 'auto' }],
  [['claude', 'claude-agent-acp'], { agent: 'claude', host: 'headless' }],
  [['claude'], { agent: 'builtin' }],
])("with %j installed, an endpoint that speaks Claude Code's API gets %j", async (programs, tier) => {
  const box = sandbox();
  const model = await startModel(() => ({ text: 'Hi' }));
  box.onCleanup(model.close);
  const daemon = await serve(box, { env: { PATH: pathWith(box, ...programs) }, args: flags(`${model.url}/v1`) });
  expect((await daemon.get('/tiers')).body).toMatchObject({ default_tier: 'default', tiers: [tier] });
});

test('the host is allowlisted, and flags that cannot work are a clear error', async () => {
  const box = sandbox();
  const env = { PATH: pathWith(box), LOGIN: 'sk-ant-oat01-dummy' };
  for (const [args, cause] of [
    [['--model', 'small'], /both --base-url and --model/],
    [flags('localhost'), /http or https/],
    [[...flags('http://127.0.0.1:9'), '--token-env', 'UNSET'], /UNSET, is unset/],
    [[...flags('http://127.0.0.1:9'), '--token-env', 'LOGIN'], /subscription login/],
  ]) {
    expect(await runBridged(box, ['serve', ...args], { env }).ended).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(cause),
    });
  }
  const proxy = await providerIn(box, { '/v1/chat/completions': 'chat' });
  const daemon = await serve(box, { env: { ...env, HTTP_PROXY: proxy.url }, args: flags('http://gateway.example') });
  expect(daemon.output.stdout).toContain('builtin');
  expect(proxy.requests[0].headers.host).toBe('gateway.example');
});
