import { describe, expect, test } from 'vitest';
import { translateMessages } from '../../../../src/adapters/proxy/translate/messages.ts';
import { answer, call, calling, refusalOf, sent } from './support.ts';

const text = (text) => ({ type: 'text', text });
const image = (url) => ({ type: 'image_url', image_url: { url } });
const hello = { role: 'user', content: 'Hello' };
const read = { name: 'Read', input_schema: { type: 'object', properties: { path: { type: 'string' } } } };

const translate = (more) => translateMessages({ model: 'coder', messages: [hello], ...more });
const messagesFor = (...messages) => translate({ messages }).request.messages;

describe('a Messages request', () => {
  test('loses every field that a strict server refuses, and the billing line', () => {
    const cache_control = { type: 'ephemeral' };
    const { request } = translate({
      system: [text('x-anthropic-billing-header: cc_version=1;'), { ...text('One.'), cache_control }, text('Two.')],
      messages: [
        { role: 'user', content: [{ ...text('Hello'), cache_control }] },
        { role: 'system', content: 'Three.' },
      ],
      tools: [
        { ...read, description: 'Reads.', cache_control, input_schema: { $schema: 'x', ...read.input_schema } },
        { type: 'web_search_20250305', name: 'web_search' },
      ],
      tool_choice: { type: 'auto' },
      metadata: { user_id: 'me' },
      thinking: { type: 'adaptive' },
      context_management: { edits: [] },
      output_config: { effort: 'high' },
      max_tokens: 500,
      temperature: 0,
      top_p: 0.9,
      top_k: 5,
      stop_sequences: ['END'],
      stream: true,
    });
    expect(request).toStrictEqual({
      model: 'coder',
      messages: [{ role: 'system', content: 'One.\n\nTwo.' }, hello, { role: 'system', content: 'Three.' }],
      tools: [{ type: 'function', function: { name: 'Read', description: 'Reads.', parameters: read.input_schema } }],
      max_tokens: 500,
      temperature: 0,
      top_p: 0.9,
      stop: ['END'],
      stream: true,
    });
  });

  test('with no tool that the server can offer has no tool fields', () => {
    const tools = [{ type: 'web_search_20250305', name: 'web_search' }];
    const { request } = translate({ tools, tool_choice: { type: 'any', disable_parallel_tool_use: true } });
    expect(request).toStrictEqual({ model: 'coder', messages: [hello] });
  });

  test.each([
    [{ type: 'any' }, { tool_choice: 'required' }],
    [{ type: 'none' }, { tool_choice: 'none' }],
    [{ type: 'tool', name: 'Read' }, { tool_choice: { type: 'function', function: { name: 'Read' } } }],
    [{ type: 'tool', name: 'web_search' }, {}],
    [{ type: 'auto', disable_parallel_tool_use: true }, { parallel_tool_calls: false }],
  ])('with the tool choice %j has %j', (tool_choice, fields) => {
    const { model, messages, tools, ...rest } = translate({ tools: [read], tool_choice }).request;
    expect(rest).toStrictEqual(fields);
  });

  test('keeps its output format, under either name', () => {
    const format = { type: 'json_schema', schema: { type: 'object', properties: { constructor: { type: 'string' } } } };
    for (const more of [{ output_config: { format } }, { output_format: format }])
      expect(JSON.stringify(translate(more).request.response_format)).toBe(
        JSON.stringify({ type: 'json_schema', json_schema: { name: 'output', schema: format.schema } }),
      );
  });

  test("has its results' images after the last result, and says which result failed", () => {
    const png = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } };
    const use = (id) => ({ type: 'tool_use', id, name: 'Read', input: { path: id } });
    const result = (tool_use_id, more) => ({ type: 'tool_result', tool_use_id, ...more });
    const thinking = { type: 'thinking', thinking: 'Hmm.', signature: '' };
    expect(
      messagesFor(
        { role: 'assistant', content: [thinking, text('Looking.'), use('a'), use('b'), use('c')] },
        {
          role: 'user',
          content: [
            result('a', { content: [png] }),
            text('Go on.'),
            result('b', { content: 'No file.', is_error: true }),
            result('c'),
          ],
        },
      ),
    ).toStrictEqual([
      {
        role: 'assistant',
        content: 'Looking.',
        tool_calls: ['a', 'b', 'c'].map((id) => call(id, 'Read', `{"path":"${id}"}`)),
      },
      { role: 'tool', tool_call_id: 'a', content: 'The result is in the next user message.' },
      { role: 'tool', tool_call_id: 'b', content: 'The tool failed.\n\nNo file.' },
      { role: 'tool', tool_call_id: 'c', content: '' },
      { role: 'user', content: [text('From the result of tool call a:'), image('data:image/png;base64,AAAA')] },
      { role: 'user', content: 'Go on.' },
    ]);
  });

  test('keeps text documents, names what cannot be sent, and skips unknown blocks', () => {
    const content = [
      { type: 'document', title: 'Notes', source: { type: 'text', media_type: 'text/plain', data: 'One.' } },
      { type: 'document', source: { type: 'content', content: [text('Two.')] } },
      { type: 'document', title: 'Plan', source: { type: 'base64', media_type: 'application/pdf', data: 'AAAA' } },
      { type: 'image', source: { type: 'file', file_id: 'file_1' } },
      { type: 'hologram', text: 7 },
    ];
    expect(messagesFor({ role: 'user', content })[0].content.split('\n\n')).toEqual([
      'Notes',
      'One.',
      'Two.',
      '[The document "Plan" could not be sent to this model.]',
      '[An image could not be sent to this model.]',
    ]);
  });

  test.each([
    [{ messages: undefined }, '`messages` is missing'],
    [{ messages: [{ role: 'robot', content: '' }] }, '`messages.0.role`'],
    [{ messages: [{ role: 'user', content: 7 }] }, '`messages.0.content`'],
    [{ messages: [{ role: 'user', content: [null] }] }, '`messages.0.content.0`'],
    [{ messages: [{ role: 'user', content: [{ type: 'text' }] }] }, '`messages.0.content.0.text` is missing'],
    [{ tools: [{ name: 'Read' }] }, '`tools.0.input_schema` is missing'],
    [{ max_tokens: 'many' }, '`max_tokens`'],
  ])('with %j is refused', (more, words) => {
    expect(refusalOf(translate, more)).toEqual({ code: 'invalid_request', message: expect.stringContaining(words) });
  });
});

describe('a Messages answer', () => {
  test('is streamed block by block, and counts cached tokens apart', async () => {
    const deltas = [
      { reasoning_content: 'Hmm.' },
      { content: 'Hi' },
      { tool_calls: [call('a', 'Read', '{"path":"x"}')] },
    ];
    const [start, ...events] = await sent(translate().stream(answer(deltas, 'tool_calls')));
    expect(start).toMatchObject({ type: 'message_start', message: { role: 'assistant', model: 'coder', content: [] } });
    const block = (index, content_block, ...deltas) => [
      { type: 'content_block_start', index, content_block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ];
    expect(events).toEqual([
      ...block(
        0,
        { type: 'thinking', thinking: '', signature: 'bridged' },
        { type: 'thinking_delta', thinking: 'Hmm.' },
        { type: 'signature_delta', signature: 'bridged' },
      ),
      ...block(1, text(''), { type: 'text_delta', text: 'Hi' }),
      ...block(
        2,
        { type: 'tool_use', id: 'a', name: 'Read', input: {} },
        { type: 'input_json_delta', partial_json: '{"path":"x"}' },
      ),
      {
        type: 'message_delta',
        delta: { stop_reason: 'tool_use', stop_sequence: null },
        usage: { input_tokens: 60, cache_creation_input_tokens: 0, cache_read_input_tokens: 40, output_tokens: 7 },
      },
      { type: 'message_stop' },
    ]);
  });

  test.each([
    ['stop', 0, 'end_turn'],
    ['stop', 1, 'tool_use'],
    ['tool_calls', 0, 'end_turn'],
    ['length', 1, 'max_tokens'],
    ['content_filter', 0, 'refusal'],
  ])('that finishes with %s after %i calls stops with %s', async (finish, calls, stop_reason) => {
    const deltas = [{ content: 'Hi', tool_calls: [call('a', 'Read')].slice(0, calls) }];
    expect(await translate().whole(answer(deltas, finish))).toMatchObject({ stop_reason });
  });

  test('has an object for input, whatever the model wrote', async () => {
    const { content } = await translate().whole(calling(...['', '{"pa', '[1]'].map((args) => call('a', 'Read', args))));
    expect(content.map(({ input }) => input)).toEqual([{}, { invalid_json: '{"pa' }, { invalid_json: '[1]' }]);
  });

  test('calls a tool by its own name, though that was too long for the server', async () => {
    const name = `mcp__${'server'.repeat(12)}__read`;
    const { request, whole } = translate({ tools: [{ ...read, name }] });
    const short = request.tools[0].function.name;
    expect(short).toHaveLength(64);
    expect((await whole(calling(call('a', short)))).content[0].name).toBe(name);
  });
});
