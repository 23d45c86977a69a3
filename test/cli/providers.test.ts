import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { LOCAL_APIS, listOf, ollamaIn, projectWith, providerIn } from '../support/provider.ts';

const CLAUDE = 'claude-agent-acp';
const MODELS = listOf('coder');
const CHAT = { '/v1/chat/completions': 'chat' };
const VERSION = '?api-version=2025-04-01-preview';

/** Each provider's routes, and the URLs that its pages show. */
const LAYOUTS = {
  OpenRouter: [
    { '/api/v1/models': MODELS, '/api/v1/chat/completions': 'chat', '/api/v1/messages': 'messages' },
    ['/api', '/api/v1/chat/completions'],
  ],
  DeepSeek: [
    { '/models': MODELS, '/chat/completions': 'chat', '/anthropic/v1/messages': 'messages' },
    ['', '/v1', '/anthropic'],
  ],
  'Kimi Code': [
    { '/coding/v1/models': MODELS, '/coding/v1/chat/completions': 'chat', '/coding/v1/messages': 'messages' },
    ['/coding/'],
  ],
  'Z.ai': [
    {
      '/api/coding/paas/v4/models': MODELS,
      '/api/coding/paas/v4/chat/completions': 'chat',
      '/api/anthropic/v1/messages': 'messages',
    },
    ['/api/coding/paas/v4', '/api/anthropic'],
  ],
  'Groq and Azure': [{ '/openai/v1/models': MODELS, '/openai/v1/chat/completions': 'chat' }, ['', '/openai/v1/']],
  Gemini: [{ '/v1beta/openai/models': MODELS, '/v1beta/openai/chat/completions': 'chat' }, ['/v1beta/openai/']],
  "Azure's older form": [
    {
      [`/openai/models${VERSION}`]: listOf('undeployed'),
      [`/openai/deployments/coder/chat/completions${VERSION}`]: 'chat',
    },
    [`/openai/deployments/coder/chat/completions${VERSION}`],
  ],
  Ollama: [{ '/v1/models': MODELS, ...LOCAL_APIS }, ['/api']],
};

test.each(Object.entries(LAYOUTS).flatMap(([name, [routes, paths]]) => paths.map((path) => [name, path, routes])))(
  'at %s, init with the path %j writes a tier that works',
  async (_, path, routes) => {
    const env = { KEY: 'the-provider-key' };
    const { box, bridged, coder } = projectWith();
    const { url } = await providerIn(box, routes, { token: env.KEY });
    const init = ['init', '--base-url', url + path, '--token-env', 'KEY'];
    expect(await bridged(init, { env })).toMatchObject({ code: 0 });
    expect(coder()).toMatchObject({ agent: 'builtin', model: 'coder' });
    expect(await bridged(['delegate', 'coder', 'Say hello.'], { env })).toMatchObject({ stdout: 'hello\n' });

    const withClaude = projectWith(CLAUDE);
    await withClaude.bridged(init, { env });
    expect(withClaude.coder().agent).toBe(Object.values(routes).includes('messages') ? 'claude' : 'builtin');
  },
);

test.each([
  [131_072, [CLAUDE, 'codex-acp'], 'claude', /since the endpoint speaks its API/],
  [32_768, [CLAUDE, 'codex-acp'], 'codex', /since the endpoint speaks its API/],
  [32_768, ['opencode'], 'opencode', /since the endpoint speaks its API/],
  [16_384, [CLAUDE, 'codex-acp', 'opencode'], 'builtin', /16,384 tokens is too small for the claude agent/],
  [4096, [CLAUDE], 'builtin', /4,096 tokens, and the builtin agent needs.*OLLAMA_CONTEXT_LENGTH/],
  [undefined, [CLAUDE], 'builtin', /does not tell its window.*OLLAMA_CONTEXT_LENGTH/],
])('at a window of %s, with %j installed, init chooses %s', async (window, programs, agent, said) => {
  const { box, bridged, coder } = projectWith(...programs);
  const { url } = await ollamaIn(box, window);
  const { stderr } = await bridged(['init', '--base-url', url]);
  const { context_tokens, api, budget } = coder();
  expect([coder().agent, context_tokens, api, budget]).toEqual([agent, window, undefined, undefined]);
  expect(stderr).toMatch(said);
  expect(stderr.includes('OLLAMA_CONTEXT_LENGTH')).toBe(!(window > 4096));
});

test('init --agent writes `api: chat` only where the server needs it, and warns of an agent that does not fit', async () => {
  const { box, bridged, coder, checks } = projectWith(CLAUDE);
  const chat = await providerIn(box, { ...CHAT, '/v1/models': listOf({ id: 'coder', max_model_len: 16_384 }) });
  const { stderr } = await bridged(['init', '--base-url', chat.url, '--agent', 'claude']);
  expect(coder()).toMatchObject({ agent: 'claude', api: 'chat', context_tokens: 16_384 });
  expect(stderr).toMatch(/the claude agent needs 48,000.*--max-model-len/);
  expect((await checks())['coder: model'].status).toBe('ok');

  await bridged(['init', '--base-url', (await ollamaIn(box, 16_384)).url, '--agent', 'claude', '--force']);
  expect([coder().agent, coder().api]).toEqual(['claude', undefined]);
});

test('init prefers a model that supports tools, and shows only the start of a long list', async () => {
  const { box, bridged, coder } = projectWith();
  const many = Array.from({ length: 400 }, (_, at) => ({
    id: `maker/model-${at}`,
    supported_parameters: at < 250 ? ['temperature'] : ['temperature', 'tools'],
  }));
  const router = await providerIn(box, { ...CHAT, '/v1/models': listOf(...many) });
  const { stderr } = await bridged(['init', '--base-url', router.url]);
  expect([coder().model, stderr.match(/^ +\d+\. /gm).length]).toEqual(['maker/model-250', 20]);
  expect(stderr).toContain('and 380 more');

  const models = { 'plain:1b': ['completion'], 'able:8b': ['completion', 'tools'] };
  await bridged(['init', '--base-url', (await ollamaIn(box, 32_768, { models })).url, '--force']);
  expect(coder().model).toBe('able:8b');
});

test.each([
  ['gateway.example', 'no-such-model', { task_tokens: 2_000_000, day_tokens: 20_000_000 }, undefined],
  ['gateway.example', 'gpt-4o', { task_usd: 1, day_usd: 5 }, 128_000],
  ['gpu.local', 'gpt-4o', undefined, undefined],
])('at %s with %s, init writes the budget %j and the window %s', async (host, model, budget, window) => {
  const { box, bridged, coder, file } = projectWith();
  const env = { HTTP_PROXY: (await providerIn(box, CHAT)).url };
  await bridged(['init', '--base-url', `http://${host}`, '--model', model], { env });
  expect([coder().budget, coder().context_tokens]).toEqual([budget, window]);
  expect(/budget: .* # \w/.test(readFileSync(file, 'utf8'))).toBe(budget !== undefined);
  expect((await bridged(['doctor'], { env })).code).toBe(0);
});

const failing = (status, message) => ({ model: () => ({ status, message }) });

test.each([
  ['a bad key', CHAT, { token: 'another-key' }, /401: Invalid API key: Bearer \[secret\].*--token-env/],
  ['no credit', CHAT, failing(402, 'Insufficient Balance'), /Insufficient Balance.*Add credit/],
  [
    'an unknown model',
    { ...CHAT, '/v1/models': listOf('other', 'coder-2') },
    failing(404, 'The model `coder` does not exist'),
    /does not exist.*one that it has: coder-2, other/,
  ],
  [
    'a model with no tools',
    CHAT,
    { model: ({ tools }) => (tools ? { status: 400, message: 'coder does not support tools' } : { text: 'Hi' }) },
    /cannot be offered a tool.*does not support tools/,
  ],
  ['no API', {}, {}, /404.*Check --base-url/],
  ['only an API that no installed agent calls', { '/v1/messages': 'messages' }, {}, /Messages API.*--agent claude/],
])('with %s, init names the cause and writes no file, and serve only warns', async (_, routes, options, cause) => {
  const { box, bridged, file } = projectWith();
  const { url } = await providerIn(box, routes, options);
  const run = (...command) =>
    bridged([...command, '--base-url', url, '--model', 'coder', '--token-env', 'KEY'], {
      env: { KEY: 'a-key-of-mine' },
    });
  expect(await run('init')).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  expect(await run('serve', '--detach', '--port', '0')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(cause),
  });
  expect(existsSync(file)).toBe(false);
});

test('init --model writes a tier, with a warning, while the server is down or busy, or its model ignores tools', async () => {
  const { box, bridged, coder } = projectWith(CLAUDE);
  const busy = await providerIn(box, LOCAL_APIS, failing(429, 'Slow down'));
  const chatty = await providerIn(box, CHAT, { model: () => ({ text: 'hello' }) });
  const down = await providerIn(box, {});
  down.close();
  for (const [{ url }, flags, agent, warning] of [
    [down, [], 'builtin', /ECONNREFUSED.*untested/],
    [down, ['--agent', 'claude'], 'claude', /ECONNREFUSED.*untested/],
    [busy, [], 'builtin', /429: Slow down.*untested/],
    [chatty, [], 'builtin', /without calling the tool/],
  ]) {
    const { code, stderr } = await bridged(['init', '--force', '--base-url', url, '--model', 'coder', ...flags]);
    expect([code, coder().base_url, coder().agent, coder().api]).toEqual([0, url, agent, undefined]);
    expect(stderr).toMatch(warning);
  }
});

test('serve --base-url chooses by the window too, and says how to raise a small one', async () => {
  const { box, bridged } = projectWith(CLAUDE);
  const { url } = await ollamaIn(box, 4096);
  const { stdout } = await bridged([
    'serve',
    '--detach',
    '--port',
    '0',
    '--base-url',
    `${url}/api`,
    '--model',
    'coder',
  ]);
  expect(stdout).toMatch(/runs the builtin agent, since a window of 4,096.*OLLAMA_CONTEXT_LENGTH.*listening on/s);
  expect((await bridged(['send', 'Say hello.'])).stdout).toBe('hello\n');
});
