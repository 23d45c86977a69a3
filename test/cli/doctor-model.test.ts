import { expect, test } from 'vitest';
import { writeConfig } from '../support/process.ts';
import { callsReply, LOCAL_APIS, listOf, ollamaIn, projectWith, providerIn } from '../support/provider.ts';

const CHAT = { '/v1/chat/completions': 'chat' };
const CLAUDE = { agent: 'claude', host: 'headless' };

const tierAt = ({ url }, more) => ({ agent: 'builtin', base_url: url, model: 'coder', ...more });
const check = (status, detail, remedy) => ({
  status,
  detail: expect.stringMatching(detail),
  ...(remedy && { remedy: expect.stringMatching(remedy) }),
});

test('doctor proves that the model calls a tool, with a limit that the server accepts', async () => {
  const { box, checks } = projectWith();
  const refusal = (status, message) => (body) => (body.tools ? { status, message } : { text: 'Hi' });
  const models = {
    refuses: refusal(400, 'coder does not support tools'),
    noJinja: refusal(500, 'tools param requires --jinja flag'),
    noProvider: refusal(404, 'No endpoints found that support tool use.'),
    broken: () => ({ status: 400, message: 'Bad template' }),
    ignores: () => ({ text: 'hello' }),
    reasons: (body) =>
      body.max_tokens
        ? { status: 400, message: "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead." }
        : callsReply(),
    thinks: (body) => (body.max_tokens < 1000 ? { status: 400, message: 'Too few' } : callsReply()),
    tiny: (body) =>
      body.max_tokens > 1000
        ? { status: 400, message: "This model's maximum context length is 1024 tokens" }
        : callsReply(),
  };
  const server = await providerIn(box, CHAT, { model: (body) => models[body.model](body) });
  const tiers = Object.fromEntries(Object.keys(models).map((model) => [model, tierAt(server, { model })]));
  writeConfig(box, { tiers: { ...tiers, plain: { ...tiers.ignores, reply: 'final_message' } } });
  expect(await checks()).toMatchObject({
    'refuses: model': check('fail', /offers a tool.*does not support tools/, /supports tools/),
    'noJinja: model': check('fail', /offers a tool/, /--jinja/),
    'noProvider: model': check('fail', /offers a tool/, /supports tools/),
    'broken: model': check('fail', /^127.*400: Bad template/),
    'ignores: model': check('fail', /without calling the tool/, /supports tools/),
    'plain: model': check('warn', /without calling the tool/),
    'reasons: model': check('ok', /calls a tool/),
    'thinks: model': check('ok', /calls a tool/),
    'tiny: model': check('ok', /calls a tool/),
  });
});

test("doctor calls as the tier's worker would, at each gateway, and names the API that works", async () => {
  const { box, checks } = projectWith();
  const chat = await providerIn(box, CHAT);
  const deepSeek = await providerIn(box, { '/anthropic/v1/messages': 'messages' });
  const local = await providerIn(box, LOCAL_APIS);
  const custom = { agent: 'custom', host: 'headless', command: [process.execPath] };
  const fallback = [
    { base_url: local.url, model: 'spare', headers: { 'X-Team': 'tools' }, headers_env: { 'X-Key': 'SPARE_KEY' } },
    { base_url: chat.url },
  ];
  writeConfig(box, {
    tiers: {
      missing: tierAt(chat, CLAUDE),
      translated: tierAt(chat, { ...CLAUDE, api: 'chat' }),
      codex: tierAt(chat, { agent: 'codex', host: 'headless', api: 'chat' }),
      root: tierAt(deepSeek, { ...CLAUDE, fallback }),
      needless: tierAt(deepSeek, { ...CLAUDE, api: 'chat' }),
      builtin: tierAt(deepSeek),
      proxied: tierAt(deepSeek, { ...custom, proxy: true }),
      direct: tierAt(deepSeek, { ...custom, base_url: `${deepSeek.url}/anthropic` }),
      lost: tierAt(deepSeek, custom),
    },
  });
  expect(await checks({ env: { SPARE_KEY: 'the-spare-key' } })).toMatchObject({
    'missing: model': check('fail', /404/, /set `api: chat`/),
    'translated: model': check('ok', /calls a tool in OpenAI's Chat/),
    'codex: model': check('ok', /calls a tool in OpenAI's Chat/),
    'root: model': check('ok', /Messages API/),
    'root: fallback 1': check('ok', /^spare calls a tool/),
    'root: fallback 2': check('fail', /404/, /set `api: chat`/),
    'needless: model': check('fail', /404/, /set `api: messages`/),
    'builtin: model': check('fail', /404/, /set `agent: claude`/),
    'proxied: model': check('ok', /calls a tool in the Anthropic/),
    'direct: model': check('ok', /answers in the Anthropic/),
    'lost: model': check('fail', /404/),
  });
  expect(local.requests.length).toBeGreaterThan(1);
  for (const { headers } of local.requests)
    expect(headers).toMatchObject({ 'x-team': 'tools', 'x-key': 'the-spare-key' });
});

test('doctor names the nearest few of a long list of models', async () => {
  const { box, checks } = projectWith();
  const many = Array.from({ length: 300 }, (_, at) => `maker/other-${at}x`);
  const model = () => ({ status: 404, message: 'The model `qwen-coder` does not exist' });
  const server = await providerIn(box, { ...CHAT, '/v1/models': listOf(...many, 'qwen/qwen3-coder') }, { model });
  writeConfig(box, { tiers: { t: tierAt(server, { model: 'qwen-coder' }) } });
  expect((await checks())['t: model'].remedy).toMatch(/one that it has: qwen\/qwen3-coder, .{20,100} and 296 more/);
});

test('doctor compares the window with the tier and the agent, and says how to raise it', async () => {
  const { box, checks } = projectWith();
  const [tiny, small, silent] = await Promise.all([4096, 32_768, undefined].map((window) => ollamaIn(box, window)));
  writeConfig(box, {
    tiers: {
      tiny: tierAt(tiny, { context_tokens: 4096 }),
      claude: tierAt(small, { ...CLAUDE, context_tokens: 32_768 }),
      overstated: tierAt(small, { context_tokens: 65_536 }),
      understated: tierAt(small, { context_tokens: 2000 }),
      unset: tierAt(small),
      silent: tierAt(silent),
      right: tierAt(small, { context_tokens: 32_768, fallback: [{ base_url: tiny.url }] }),
    },
  });
  expect(await checks()).toMatchObject({
    'tiny: window': check('warn', /4,096 tokens, and the builtin agent needs/, /OLLAMA_CONTEXT_LENGTH/),
    'claude: window': check(
      'warn',
      /32,768 tokens, and the claude agent needs/,
      /OLLAMA_CONTEXT_LENGTH=65536.*agent: builtin/,
    ),
    'overstated: window': check('warn', /is 65536/, /context_tokens: 32768.*OLLAMA_CONTEXT_LENGTH/),
    'understated: window': check('warn', /is 2000, and the builtin agent needs/, /context_tokens: 32768/),
    'unset: window': check('warn', /unset/, /context_tokens: 32768/),
    'silent: window': check('warn', /does not tell/, /OLLAMA_CONTEXT_LENGTH/),
    'right: window': check('ok', /32,768 tokens/),
    'right: fallback 1 window': check('warn', /4,096/),
  });
});

test("doctor finds the window in use on each server, and never takes a local model's maximum for it", async () => {
  const { box, checks } = projectWith();
  const entry = (fields) => ({ '/v1/models': listOf({ id: 'other', context_length: 1 }, { id: 'coder', ...fields }) });
  const lmStudio = (loaded_instances) => ({
    ...entry({ max_context_length: 262_144 }),
    '/api/v1/models': { models: [{ key: 'coder', max_context_length: 262_144, loaded_instances }] },
  });
  const liteLlm = (model, ...windows) => ({
    '/model/info': {
      data: windows.map((max_input_tokens) => ({
        model_name: 'coder',
        litellm_params: { model },
        model_info: { max_input_tokens },
      })),
    },
  });
  const servers = {
    llama: [
      { ...entry({ meta: { n_ctx_train: 262_144 } }), '/props': { default_generation_settings: { n_ctx: 9001 } } },
      /9,001/,
    ],
    studio: [lmStudio([{ id: 'coder', config: { context_length: 9002 } }]), /9,002/],
    unloaded: [lmStudio([]), /does not tell/],
    oldStudio: [
      entry({ compatibility_type: 'gguf', max_context_length: 262_144, loaded_context_length: 9003 }),
      /9,003/,
    ],
    litellm: [liteLlm('openai/coder', 100_000, 9004), /9,004/],
    wrapped: [liteLlm('ollama_chat/coder', 262_144), /does not tell/],
    vllm: [entry({ max_model_len: 9005 }), /9,005/],
    mistral: [entry({ max_context_length: 9006 }), /9,006/],
    router: [entry({ context_length: 200_000, top_provider: { context_length: 9007 } }), /9,007/],
    gemini: [{ '/v1/models': listOf({ id: 'models/coder', context_length: 9008 }) }, /9,008/],
    odd: [
      {
        ...entry({ context_length: -1, max_model_len: '9' }),
        '/props': [],
        '/api/ps': { models: 7 },
        '/model/info': { data: [null] },
      },
    ],
  };
  const tiers = { modelfile: tierAt(await ollamaIn(box, undefined, { parameters: 'stop "x"\nnum_ctx    9009' })) };
  for (const [name, [routes]] of Object.entries(servers))
    tiers[name] = tierAt(await providerIn(box, { ...CHAT, ...routes }));
  writeConfig(box, { tiers });
  const found = await checks();
  expect(found['modelfile: window'].detail).toContain('9,009');
  for (const [name, [, detail]] of Object.entries(servers))
    expect([found[`${name}: model`].status, found[`${name}: window`]?.detail], name).toEqual([
      'ok',
      detail && expect.stringMatching(detail),
    ]);
});

test('doctor sends no secret of a config that is not approved to another machine', async () => {
  const { box, bridged, checks } = projectWith();
  const proxy = await providerIn(box, CHAT);
  const env = { HTTP_PROXY: proxy.url, CLOUD_KEY: 'a-secret-of-mine' };
  const remote = { url: 'http://gateway.example' };
  writeConfig(box, {
    guard: { allowlist: ['gateway.example'] },
    tiers: {
      token: tierAt(remote, { token_env: 'CLOUD_KEY' }),
      header: tierAt(remote, { fallback: [{ base_url: remote.url, headers_env: { 'X-Key': 'CLOUD_KEY' } }] }),
    },
  });
  const skipped = check('warn', /not approved.*gateway\.example/, /bridged init/);
  expect(await checks({ env })).toMatchObject({
    'token: model': skipped,
    'header: model': { status: 'ok' },
    'header: fallback 1': skipped,
  });
  expect(JSON.stringify(proxy.requests)).not.toContain(env.CLOUD_KEY);

  const { stdout } = await bridged(['init', '--lead', 'codex'], { env });
  expect(stdout).toContain(
    'header: builtin, coder at gateway.example, falls back on coder at gateway.example, with $CLOUD_KEY',
  );
  expect(stdout).toMatch(/env_vars = .*"CLOUD_KEY".*"HTTP_PROXY"/);
  expect(await checks({ env })).toMatchObject({
    'token: model': { status: 'ok' },
    'header: fallback 1': { status: 'ok' },
  });
});

test('doctor fails a budget in dollars that has no price, and still checks the host and the agent', async () => {
  const { box, checks } = projectWith();
  const unpriced = tierAt(await providerIn(box, CHAT), { budget: { day_usd: 1 } });
  writeConfig(box, { tiers: { unpriced, priced: { ...unpriced, price: { input: 1, output: 2 } } } });
  const found = Object.values(await checks());
  expect(found.filter(({ status }) => status === 'fail')).toMatchObject([
    { name: 'unpriced: budget', remedy: expect.stringContaining('price') },
  ]);
  expect(found.map(({ name }) => name)).toEqual(expect.arrayContaining(['unpriced: host', 'unpriced: agent']));
});
