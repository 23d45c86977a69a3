// The `reader` tier that `init` writes.
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import which from 'which';
import { loadConfigFile } from '../../src/adapters/config/file.ts';
import { noSandbox, suiteNeeding } from '../support/needs.ts';
import { callsReply, LOCAL_APIS, projectWith, providerIn } from '../support/provider.ts';
import { put } from '../support/sandboxed.ts';

const CHAT = { '/v1/chat/completions': 'chat' };
const cites = { tool: 'bridge_reply', input: { result: 'Two.', citations: [{ path: 'a.txt', lines: '2' }] } };
const model = ({ messages }) => (JSON.stringify(messages).includes('What follows') ? cites : callsReply());

async function answersWithLines(project, sandbox) {
  const { box, bridged, file, checks } = project;
  put(box.project, { 'a.txt': 'one\ntwo\n' });
  const { url, calls } = await providerIn(box, CHAT, { model });
  await bridged(['init', '--base-url', url, '--model', 'm']);
  const { reader } = loadConfigFile(file).config.tiers;
  expect(reader).toMatchObject({ permissions: 'read_only', isolation: 'none', requires_citations: true, model: 'm' });
  expect([reader.sandbox, reader.deny_read]).toEqual([sandbox, expect.arrayContaining(['.env*'])]);

  calls.length = 0;
  const found = await checks();
  expect([found['coder: model'].status, found['reader: model'].status, calls.length]).toEqual(['ok', 'ok', 1]);
  expect(Object.keys(found).filter((name) => name.endsWith('ignored'))).toEqual([]);

  expect(await bridged(['delegate', 'reader', 'What follows one?'])).toMatchObject({
    stdout: 'Two.\n',
    stderr: expect.stringContaining('[a.txt:2]\ntwo\n'),
  });
  expect(await bridged.json(['send', 'Say hello.'])).toMatchObject({ tier: 'coder', result: 'hello' });
}

test('init writes a reader that answers with its lines, and doctor asks their gateway once', () =>
  answersWithLines(projectWith(), undefined));

suiteNeeding(noSandbox, 'with bubblewrap', () =>
  test('the reader has a sandbox too', () => {
    const project = projectWith();
    symlinkSync(which.sync('bwrap'), join(project.env.PATH, 'bwrap'));
    return answersWithLines(project, true);
  }),
);

test.each([
  ['builtin', LOCAL_APIS],
  ['claude', { '/v1/messages': 'messages' }],
])('the reader runs the %s agent at %j, and has a budget of its own', async (agent, routes) => {
  const { box, bridged, file } = projectWith('claude-agent-acp');
  const env = { HTTP_PROXY: (await providerIn(box, routes)).url };
  await bridged(['init', '--base-url', 'http://gateway.example', '--model', 'gpt-4o'], { env });
  expect(loadConfigFile(file).config.tiers).toMatchObject({
    coder: { agent: 'claude', budget: { day_usd: 5 } },
    reader: { agent, base_url: 'http://gateway.example', context_tokens: 128_000, budget: { day_usd: 2 } },
  });

  const text = readFileSync(file, 'utf8').replace('128000', 'many');
  writeFileSync(file, text);
  const line = text.split('\n').findIndex((one) => one.includes('many')) + 1;
  expect(() => loadConfigFile(file)).toThrow(new RegExp(`:${line}: tiers.coder.*\n.*:${line}: tiers.reader`));
});
