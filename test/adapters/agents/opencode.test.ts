import { expect, test } from 'vitest';
import { plant } from '../../contract/real-agent.ts';
import { startBridge } from '../../support/bridge.ts';
import { sandbox } from '../../support/sandbox.ts';

async function spawnWith(files, more) {
  const box = sandbox();
  plant(box.project, files);
  const coder = { agent: 'opencode', base_url: 'http://127.0.0.1:9', model: 'some', command: ['false'], ...more };
  const bridge = await startBridge({ tiers: { coder } }, { box });
  return (await bridge.post('/workers', { tier: 'coder' })).body.error;
}

test.each([
  ['.opencode/plugin/a.js', ''],
  ['.opencode/plugins/a.ts', ''],
  ['opencode.json', { plugin: ['some-package'] }],
  ['.opencode/opencode.jsonc', '{\n// ours\n"plugins": ["./a.js"]}'],
])('OpenCode is not started where it would run the plugins of %s', async (name, content) => {
  expect(await spawnWith({ [name]: content })).toMatchObject({
    code: 'start_failed',
    message: expect.stringContaining('would run the plugins'),
  });
});

test('an empty list of plugins does not keep it from starting', async () => {
  expect((await spawnWith({ 'opencode.json': { plugin: [] } })).message).not.toContain('plugins');
});

test('it needs a model', async () => {
  expect((await spawnWith({}, { model: undefined })).message).toContain('needs a model');
});
