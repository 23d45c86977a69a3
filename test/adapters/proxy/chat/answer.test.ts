import { describe, expect, test } from 'vitest';
import { looksLikeToolCall, readChunks } from '../../../../src/adapters/proxy/chat/answer.ts';
import { wholeAnswer } from '../../../../src/adapters/proxy/chat/whole.ts';
import { all, answerOf, call, chunksOf, delta, failureIn, finish, REQUEST, responseOf, sse } from '../wire.ts';

const NEW_ID = expect.stringMatching(/^[A-Za-z0-9]{9}$/);
const [A, B] = ['{"path":"a"}', '{"path":"b"}'];
const [READ_A, READ_B] = [
  ['read_file', A],
  ['read_file', B],
];
const piece = (index, id, name, text) => delta({ tool_calls: [{ index, id, function: { name, arguments: text } }] });
const texts = (pieces) => pieces.map((content) => delta({ content }));
const _ = undefined;

test('gives text in its pieces, then whole calls, then the ending, with unknown fields kept', async () => {
  const usage = { prompt_tokens: 5, completion_tokens: 2 };
  const body = sse(
    { id: 'c1', model: 'm', ...delta({ role: 'assistant', content: '', channel: 'final' }) },
    piece(3, 'a', 'read_file', '{"path"'),
    ...texts(['Hel', '', 'lo']),
    delta({ tool_calls: [{ index: 3, function: { arguments: ':"a"}' }, extra_content: { google: 1 } }] }),
    finish('stop'),
    { usage },
    '[DONE]',
  );
  const envelope = { id: 'c1', model: 'm', object: 'chat.completion.chunk' };
  const made = { ...call('a', ...READ_A), extra_content: { google: 1 } };
  expect(await all(chunksOf(body))).toEqual([
    { ...envelope, ...delta({ role: 'assistant', channel: 'final', content: 'Hel' }) },
    { ...envelope, ...delta({ content: 'lo' }) },
    { ...envelope, ...delta({ tool_calls: [{ index: 0, ...made }] }) },
    { ...envelope, ...finish('tool_calls'), usage },
  ]);
  const message = { role: 'assistant', channel: 'final', content: 'Hello', tool_calls: [made] };
  expect(await wholeAnswer(chunksOf(body))).toEqual({
    ...envelope,
    object: 'chat.completion',
    choices: [{ index: 0, message, finish_reason: 'tool_calls' }],
    usage,
  });
});

test('stops at [DONE], though the server keeps the connection open', async () => {
  const seen = { reads: 0, isCancelled: false };
  await all(readChunks(responseOf([sse(finish(), '[DONE]'), ': more\n'], seen), REQUEST, () => false));
  expect(seen).toEqual({ reads: 1, isCancelled: true });
});

describe('tool calls', () => {
  test.each([
    ['arguments as an object', [piece(0, 'a', 'read_file', { path: 'a' })], [READ_A]],
    ['arguments encoded twice', [piece(0, 'a', 'read_file', JSON.stringify(A))], [READ_A]],
    [
      'no arguments',
      [piece(0, 'a', 'list', ''), piece(1, 'b', 'list', null)],
      [
        ['list', '{}'],
        ['list', '{}'],
      ],
    ],
    ['malformed arguments', [piece(0, 'a', 'list', '{path}')], [['list', '{path}']]],
    ['a name in pieces', [piece(0, 'a', 'read_'), piece(0, _, 'file'), piece(0, _, _, A)], [READ_A]],
    ['a name that comes late', [piece(0, 'a', _, A), piece(0, _, 'read_file')], [READ_A]],
    ['a new id in each delta', [piece(0, 'a', 'read_file', ''), piece(0, 'b', _, A)], [READ_A]],
    ['{} before the arguments', [piece(0, 'a', 'read_file', '{}'), piece(0, _, _, A)], [READ_A]],
    ['a call sent again whole', [piece(0, 'a', 'read_file', A), piece(0, 'a', 'read_file', A)], [READ_A]],
    [
      'index 0 and no ids',
      [piece(0, _, ...READ_A), piece(0, _, ...READ_B), piece(0, _, 'list')],
      [READ_A, READ_B, ['list', '{}']],
    ],
    ['one id for all', [piece(0, 'a', ...READ_A), piece(0, 'a', ...READ_B)], [READ_A, READ_B]],
    [
      'the legacy function_call',
      [delta({ function_call: { name: 'read_file' } }), delta({ function_call: { arguments: A } })],
      [READ_A],
    ],
  ])('takes %s', async (_name, deltas, calls) => {
    expect(await answerOf(sse(...deltas, finish()))).toMatchObject({ calls, finish_reason: 'tool_calls' });
  });

  test('replaces an id that is missing or taken', async () => {
    const request = { messages: [{ role: 'assistant', tool_calls: [call('old')] }] };
    const pieces = [_, 'old', 'logged', 'fresh', 'fresh'].map((id, index) => piece(index, id, 'list', ''));
    const { tool_calls } = await answerOf(sse(...pieces, '[DONE]'), request, (id) => id === 'logged');
    expect(tool_calls.map(({ id }) => id)).toEqual([NEW_ID, NEW_ID, NEW_ID, 'fresh', NEW_ID]);
  });

  test.each(['{"pa', ''])('drops the call that the limit cut at %j', async (text) => {
    const answer = await answerOf(sse(piece(0, 'a', ...READ_A), piece(1, 'b', 'list', text), finish('length')));
    expect(answer).toMatchObject({ calls: [READ_A], finish_reason: 'length' });
  });

  test('gives up on a call that never ends', async () => {
    const body = Array(33).fill(sse(piece(0, 'a', 'list', 'x'.repeat(2 ** 20))));
    expect(await failureIn(answerOf(body))).toEqual({
      kind: 'gateway_error',
      words: expect.stringContaining('32 MiB'),
    });
  });

  test('drops a call with no name, and says so', async () => {
    const chunks = await all(chunksOf(sse(piece(0, 'a', '', A), finish('tool_calls'))));
    expect(chunks).toMatchObject([{ ...delta({ role: 'assistant' }, 'stop'), unreadable_call: true }]);
  });
});

describe('usage', () => {
  const counts = { prompt_tokens: 9, completion_tokens: 2 };
  const cached = (cached_tokens) => ({ ...counts, prompt_tokens_details: { cached_tokens } });

  test.each([
    [{ x_groq: { usage: counts } }, counts],
    [{ choices: [{ usage: cached(0) }] }, cached(0)],
    [
      { choices: [], usage: { ...cached(4), cost: 0.5 } },
      { ...cached(4), cost: 0.5 },
    ],
    [{ usage: { ...counts, prompt_cache_hit_tokens: 4 } }, { ...cached(4), prompt_cache_hit_tokens: 4 }],
    [{ usage: { ...cached(10), cost: -1 } }, counts],
    [{ usage: { ...counts, prompt_tokens_details: null, cost: 'free' } }, counts],
    ...[-1, 1.5, '9', null, 1e30].map((prompt_tokens) => [{ usage: { ...counts, prompt_tokens } }, undefined]),
    [{ usage: { ...counts, total_tokens: 20 } }, { prompt_tokens: 9, completion_tokens: 11, total_tokens: 20 }],
    [{ usage: { prompt_tokens: 0, completion_tokens: 0 } }, undefined],
  ])('reads %j', async (chunk, usage) => {
    expect((await answerOf(sse(finish(), chunk, { usage: null }))).usage).toEqual(usage);
  });
});

describe('endings', () => {
  test.each([
    ['eos', 'stop'],
    ['tool_calls', 'stop'],
    ['model_length', 'length'],
    ['sensitive', 'content_filter'],
  ])('%s after a text is %s', async (given, finish_reason) => {
    expect(await answerOf(sse(delta({ content: 'Hi' }, ''), 'ping', finish(given)))).toMatchObject({
      content: 'Hi',
      finish_reason,
    });
  });

  test.each([
    [sse({ error: { code: 502, message: 'Upstream died' } }), 'gateway_error', 'Upstream died'],
    [sse({ error: { code: 429, message: 'Slow' }, ...finish('error') }), 'rate_limited', 'Slow'],
    [sse({ choices: [{ error: { message: 'Gone' } }] }, '[DONE]'), 'gateway_error', 'Gone'],
    [sse({ x_groq: { error: 'over capacity' }, ...finish() }), 'gateway_error', 'over capacity'],
    [sse({ object: 'error', message: 'prompt is too long' }, '[DONE]'), 'overflow', 'too long'],
    [sse({ code: 500, message: 'Gone' }, '[DONE]'), 'gateway_error', 'Gone'],
    ['event: error\ndata: Gone\n\n', 'gateway_error', 'Gone'],
    ['[{\n"error": {"code": 503, "message": "Gone"}\n}]', 'gateway_error', 'Gone'],
    ...['error', 'insufficient_system_resource', 'abort'].map((reason) => [
      sse(finish(reason), '[DONE]'),
      'gateway_error',
      reason,
    ]),
    [sse(finish('model_context_window_exceeded')), 'overflow', 'context_window'],
    [sse(delta({ content: '\n' })), 'gateway_error', 'before the model had finished'],
    [sse(piece(0, 'a', 'list', '{"pa'), '[DONE]'), 'gateway_error', 'before the model had finished'],
    [sse('{"choi', '[DONE]'), 'gateway_error', 'malformed'],
  ])('%j fails before anything is yielded', async (body, kind, words) => {
    const first = chunksOf(sse(delta({ role: 'assistant', content: '' })) + body).next();
    expect(await failureIn(first)).toEqual({ kind, words: expect.stringContaining(words) });
  });

  test.each([
    ['<html>Welcome</html>', 'no_route'],
    ['{"status":"ok"}', 'no_route'],
    ['{"message":"Welcome"}', 'no_route'],
    ['{"message":"Invalid API key"}', 'bad_key'],
    ['{"type":"message","content":[{"type":"text","text":"prompt is too long"}]}', 'no_route'],
    [sse({ type: 'message_start' }, { type: 'message_stop' }), 'no_route'],
    ['{"error":"Unexpected endpoint or method."}', 'no_route'],
    ['{"choices":[]}', 'gateway_error'],
    ['{"choices":[{}]}', 'gateway_error'],
    [sse('[DONE]'), 'gateway_error'],
    ['', 'gateway_error'],
  ])('%j is no answer', async (body, kind) => {
    expect(await failureIn(answerOf(body))).toMatchObject({ kind });
  });
});

test.each([
  [{ reasoning: 'Hm', content: 'Hi' }],
  [{ reasoning: 'Hm', reasoning_content: 'Hm', content: 'Hi' }],
  [{ reasoning_details: [{ type: 'reasoning.text', text: 'Hm' }], content: 'Hi' }],
  [
    {
      content: [
        { type: 'thinking', thinking: [{ type: 'text', text: 'Hm' }] },
        { type: 'text', text: 'Hi' },
      ],
    },
  ],
  [{ content: '\n<think>\nHm</think>\n\nHi' }],
])('finds the reasoning in %j', async (fields) => {
  expect(await answerOf(sse(delta(fields, 'stop')))).toMatchObject({ reasoning_content: 'Hm', content: 'Hi' });
});

test.each([' \n', '<think>Hm</think>\n', '<think>Hm</thi'])('%j is no text', async (text) => {
  expect((await answerOf(sse(...texts([...text]), finish()))).content).toBeNull();
});

describe('calls written as text', () => {
  const json = (text = A, name = 'read_file') => `{"name": "${name}", "arguments": ${text}}`;
  const tagged = (...given) => `<tool_call>\n${json(...given)}\n</tool_call>`;
  const QWEN =
    '<function=read_file>\n<parameter=path>\n12\n</parameter>\n<parameter=lines>\n3\n</parameter>\n</function>';
  const TAG_INSIDE = '{"path":"</tool_call><tool_call>"}';
  const bothWays = (text, request = REQUEST) =>
    Promise.all([[text], [...text]].map((pieces) => answerOf(sse(...texts(pieces), finish()), request)));

  test.each([
    [`\n${tagged()}\n${tagged(B)}\n`, null, [READ_A, READ_B]],
    [`If a<b, use <tool_call>.\n${tagged()}`, 'If a<b, use <tool_call>.\n', [READ_A]],
    [`<think>Hm</think>\n${tagged()}`, null, [READ_A]],
    [`<tool_call>${json()}`, null, [READ_A]],
    [tagged(TAG_INSIDE), null, [['read_file', TAG_INSIDE]]],
    [json(), null, [READ_A]],
    [`[${json()}, ${json(B)}]`, null, [READ_A, READ_B]],
    [`\`\`\`json\n{"name":"read_file","parameters":${A}}\n\`\`\``, null, [READ_A]],
    [`<tool_call>\n${QWEN}\n</tool_call>`, null, [['read_file', '{"path":"12","lines":3}']]],
    [`${QWEN}\n</tool_call>`, null, [['read_file', '{"path":"12","lines":3}']]],
  ])('runs %j', async (text, content, calls) => {
    for (const answer of await bothWays(text))
      expect(answer).toMatchObject({ content, calls, finish_reason: 'tool_calls' });
  });

  test.each([
    tagged(A, 'other'),
    tagged(A, 'other') + tagged(),
    tagged() + tagged(A, 'other'),
    tagged('{path}'),
    `${tagged()} is how it looks.`,
    `${json()} is one way, and another is ${tagged()}`,
    `Like this:\n\`\`\`\n${tagged()}\n\`\`\``,
    `Like this: ${json()}`,
    '{"name":"read_file"}',
    '{"name":"read_file","description":"Reads.","parameters":{}}',
    '  <thin',
    'a <think>b</think> <tool',
  ])('leaves %j as text', async (text) => {
    for (const answer of await bothWays(text)) expect(answer).toMatchObject({ content: text, calls: [] });
  });

  test('does not run the copy of a real call', async () => {
    const answer = await answerOf(sse(...texts([tagged()]), piece(0, 'a', ...READ_A), finish()));
    expect(answer.calls).toEqual([READ_A]);
  });

  /** What is passed on before the stream breaks. */
  async function passedOn(pieces, request = REQUEST) {
    const passed = [];
    const read = async () => {
      for await (const { choices } of chunksOf(sse(...texts(pieces)), request)) passed.push(choices[0].delta.content);
    };
    await failureIn(read());
    return passed;
  }

  test.each([
    [
      ['a <', 'b', ' c'],
      ['a ', '<b', ' c'],
    ],
    [
      ['\n', '{', '"a"', ':1'],
      ['\n{"a"', ':1'],
    ],
    [
      ['{"name":', '"Ann"', ','],
      ['{"name":"Ann"', ','],
    ],
    [
      ['```', 'py', '\n'],
      ['```py', '\n'],
    ],
    [
      [tagged(), ' So', ' on'],
      [`${tagged()} So`, ' on'],
    ],
    [['Look. ', tagged()], ['Look. ']],
  ])('holds back of %j only what may be a call', async (pieces, passed) => {
    expect(await passedOn(pieces)).toEqual(passed);
  });

  test.each([{ tools: undefined }, { tool_choice: 'none' }, { response_format: { type: 'json_object' } }])(
    'holds nothing back with %j',
    async (fields) => {
      expect(await passedOn(['{', json().slice(1)], { ...REQUEST, ...fields })).toEqual(['{', json().slice(1)]);
    },
  );

  test('holds a long call, but not without bound', async () => {
    const long = (count) => [
      '<tool_call>{"name":"read_file","arguments":{"path":"',
      ...Array(count).fill('x'.repeat(10_000)),
    ];
    expect((await answerOf(sse(...texts([...long(20), '"}}</tool_call>']), finish()))).calls).toHaveLength(1);
    expect((await passedOn(long(110))).join('').length).toBe(long(110).join('').length);
  });

  test.each([
    [tagged(A, 'other'), true],
    [json(A, 'other'), true],
    [QWEN, true],
    ['<tool_call>{"name": "read', true],
    ['<tool_call>read_file<arg_key>path</arg_key>', true],
    [`[TOOL_CALLS][${json()}]`, true],
    [`<think>Hm</think>${json()}`, true],
    [`I will read it.\n${tagged('{path}')}`, true],
    ['<tool_call> is the tag that Qwen uses.', false],
    [`Qwen writes ${tagged()}`, false],
    [`${tagged()}\nI have read it.`, true],
    ['{"name":"Ann","age":3}', false],
    ['[]', false],
    ['', false],
  ])('looksLikeToolCall(%j) is %s', (text, expected) => {
    expect(looksLikeToolCall(text)).toBe(expected);
  });
});
