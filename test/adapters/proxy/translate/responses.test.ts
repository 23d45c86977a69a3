import { describe, expect, test } from 'vitest';
import { translateResponses } from '../../../../src/adapters/proxy/translate/responses.ts';
import { answer, call, calling, refusalOf, sent } from './support.ts';

const text = (text) => ({ type: 'input_text', text });
const hello = { role: 'user', content: 'Hello' };
const parameters = { type: 'object', properties: { cmd: { type: 'string' } } };
const fn = (name, more) => ({ type: 'function', name, parameters, strict: false, ...more });
const bridge = { type: 'namespace', name: 'mcp__bridge', tools: [fn('bridge_reply')] };
const patch = {
  type: 'custom',
  name: 'apply_patch',
  format: { type: 'grammar', syntax: 'lark', definition: 'start: x' },
};
const search = { type: 'tool_search', execution: 'client', parameters };

const translate = (more) => translateResponses({ model: 'coder', input: 'Hello', ...more });
const namesIn = ({ request }) => request.tools.map((tool) => tool.function.name);

describe('a Responses request', () => {
  test('loses every field that a strict server refuses', () => {
    const { request } = translate({
      instructions: 'One.',
      input: [{ type: 'message', id: 'msg_1', role: 'developer', content: [text('Two.'), text('Three.')] }, hello],
      tools: [fn('run', { description: 'Runs.' }), { type: 'web_search' }, { type: 'tool_search' }],
      tool_choice: 'auto',
      parallel_tool_calls: true,
      previous_response_id: null,
      reasoning: { effort: 'medium' },
      store: false,
      include: ['reasoning.encrypted_content'],
      prompt_cache_key: 'key',
      text: { verbosity: 'low', format: { type: 'text' } },
      max_output_tokens: 500,
      temperature: 0,
      top_p: null,
      stream: true,
    });
    expect(request).toStrictEqual({
      model: 'coder',
      messages: [{ role: 'system', content: 'One.' }, { role: 'system', content: 'Two.\n\nThree.' }, hello],
      tools: [{ type: 'function', function: { name: 'run', description: 'Runs.', parameters } }],
      max_tokens: 500,
      temperature: 0,
      stream: true,
    });
  });

  test('may have a string for input', () => {
    expect(translate().request).toStrictEqual({ model: 'coder', messages: [hello] });
  });

  test.each([
    [{ tool_choice: 'required' }, { tool_choice: 'required' }],
    [
      { tool_choice: { type: 'custom', name: 'apply_patch' } },
      { tool_choice: { type: 'function', function: { name: 'apply_patch' } } },
    ],
    [{ tool_choice: { type: 'web_search' } }, {}],
    [{ parallel_tool_calls: false }, { parallel_tool_calls: false }],
    [{ text: { format: { type: 'json_object' } } }, { response_format: { type: 'json_object' } }],
    [
      { text: { format: { type: 'json_schema', name: 'title', strict: true, schema: parameters } } },
      { response_format: { type: 'json_schema', json_schema: { name: 'title', strict: true, schema: parameters } } },
    ],
  ])('with %j has %j', (more, fields) => {
    const { model, messages, tools, ...rest } = translate({ tools: [patch], ...more }).request;
    expect(rest).toStrictEqual(fields);
  });

  test("offers a namespace's tools as functions, with its description once", () => {
    const tools = [
      {
        ...bridge,
        description: 'Of bridged.',
        tools: [fn('a', { description: 'A.' }), fn('b', { description: 'B.' })],
      },
    ];
    expect(translate({ tools }).request.tools.map((tool) => tool.function)).toEqual([
      { name: 'mcp__bridge__a', description: 'A.\n\nOf bridged.', parameters },
      { name: 'mcp__bridge__b', description: 'B.', parameters },
    ]);
  });

  test('offers a custom tool as a function of one string, with its grammar', () => {
    expect(translate({ tools: [patch] }).request.tools[0].function.parameters).toEqual({
      type: 'object',
      properties: { input: { type: 'string', description: expect.stringContaining('lark grammar:\nstart: x') } },
      required: ['input'],
    });
  });

  test('offers the tools in its input, each once, and tells the model what a search found', () => {
    const searched = (call_id, tools) => [
      { type: 'tool_search_call', call_id, execution: 'client', arguments: { query: 'reply' } },
      { type: 'tool_search_output', call_id, execution: 'client', tools },
    ];
    const translation = translate({
      tools: [search],
      input: [
        {
          type: 'additional_tools',
          role: 'developer',
          tools: [{ type: 'namespace', name: 'functions', tools: [patch] }],
        },
        ...searched('a', [bridge]),
        ...searched('b', []),
        ...searched(null, [bridge]),
      ],
    });
    expect(namesIn(translation)).toEqual(['tool_search', 'functions__apply_patch', 'mcp__bridge__bridge_reply']);
    expect(translation.request.messages).toEqual([
      { role: 'assistant', content: null, tool_calls: [call('a', 'tool_search', '{"query":"reply"}')] },
      { role: 'tool', tool_call_id: 'a', content: 'You can now call mcp__bridge__bridge_reply.' },
      { role: 'assistant', content: null, tool_calls: [call('b', 'tool_search', '{"query":"reply"}')] },
      { role: 'tool', tool_call_id: 'b', content: 'No tool was found.' },
    ]);
  });

  test('has one assistant message for a message and its calls, even of tools that are no longer offered', () => {
    const input = [
      { type: 'reasoning', summary: [{ type: 'summary_text', text: 'Hmm.' }] },
      { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Done.' }] },
      { type: 'custom_tool_call', call_id: 'a', name: 'apply_patch', input: '*** "x"' },
      { type: 'function_call', call_id: 'b', namespace: 'mcp__bridge', name: 'bridge_reply', arguments: '{ }' },
      { type: 'custom_tool_call_output', call_id: 'a', output: 'Patched.' },
      { type: 'function_call_output', call_id: 'b', output: [text('One.'), text('Two.')] },
      { type: 'function_call_output', output: 'Of no call.' },
    ];
    const tool_calls = [
      call('a', 'apply_patch', '{"input":"*** \\"x\\""}'),
      call('b', 'mcp__bridge__bridge_reply', '{ }'),
    ];
    expect(translate({ input }).request.messages).toStrictEqual([
      { role: 'assistant', content: 'Done.', tool_calls },
      { role: 'tool', tool_call_id: 'a', content: 'Patched.' },
      { role: 'tool', tool_call_id: 'b', content: 'One.\n\nTwo.' },
      { role: 'user', content: 'Of no call.' },
    ]);
  });

  test('keeps text files, names what cannot be sent, and skips unknown items and parts', () => {
    const content = [
      {
        type: 'input_file',
        filename: 'a.txt',
        file_data: `data:text/plain;base64,${Buffer.from('Né').toString('base64')}`,
      },
      { type: 'input_file', filename: 'b.pdf', file_data: 'data:application/pdf;base64,AAAA' },
      { type: 'input_file', file_data: 'data:text/plain;base64,!' },
      { type: 'input_image', file_id: 'file_1' },
      { type: 'hologram' },
    ];
    const { messages } = translate({ input: [{ type: 'web_search_call' }, { role: 'user', content }] }).request;
    expect(messages.flatMap((message) => message.content.split('\n\n'))).toEqual([
      'a.txt',
      'Né',
      '[The file "b.pdf" could not be sent to this model.]',
      '[A file could not be sent to this model.]',
      '[An image could not be sent to this model.]',
    ]);
  });

  test.each([
    [{ previous_response_id: 'resp_1' }, '`previous_response_id`: a Chat Completions server stores nothing'],
    [{ conversation: 'conv_1' }, '`conversation`'],
    [{ input: undefined }, '`input` is missing'],
    [{ input: [{ type: 'function_call', name: 'run', arguments: '{}' }] }, '`input.0.call_id` is missing'],
    [{ tools: [{ ...bridge, tools: [{ type: 'function' }] }] }, '`tools.0.tools.0.name` is missing'],
    [{ tool_choice: 'sometimes' }, '`tool_choice`'],
  ])('with %j is refused', (more, words) => {
    expect(refusalOf(translate, more)).toEqual({ code: 'invalid_request', message: expect.stringContaining(words) });
  });
});

describe('a Responses answer', () => {
  test('is streamed item by item, and ends with its usage', async () => {
    const deltas = [{ reasoning_content: 'Hmm.' }, { content: 'Hi' }, { tool_calls: [call('a', 'run')] }];
    const events = await sent(translate().stream(answer(deltas, 'tool_calls')));
    const item = (...inner) => ['output_item.added', ...inner, 'output_item.done'];
    const part = (outer, inner) => item(`${outer}.added`, `${inner}.delta`, `${inner}.done`, `${outer}.done`);
    expect(events.map(({ type }) => type.replace('response.', ''))).toEqual([
      'created',
      'in_progress',
      ...part('reasoning_summary_part', 'reasoning_summary_text'),
      ...part('content_part', 'output_text'),
      ...item('function_call_arguments.delta', 'function_call_arguments.done'),
      'completed',
    ]);
    expect(events.at(-1).response).toMatchObject({
      model: 'coder',
      status: 'completed',
      usage: {
        input_tokens: 100,
        input_tokens_details: { cached_tokens: 40 },
        output_tokens: 7,
        output_tokens_details: { reasoning_tokens: 3 },
        total_tokens: 107,
      },
    });
  });

  test.each([
    ['length', 'max_output_tokens'],
    ['content_filter', 'content_filter'],
  ])('that finishes with %s is incomplete', async (finish, reason) => {
    expect((await sent(translate().stream(answer([{ content: 'Ha' }], finish)))).at(-1)).toMatchObject({
      type: 'response.incomplete',
      response: { status: 'incomplete', incomplete_details: { reason } },
    });
  });

  test('gives each call the form of its tool', async () => {
    const { output } = await translate({ tools: [bridge, patch, search] }).whole(
      calling(
        call('a', 'mcp__bridge__bridge_reply', '{ }'),
        call('b', 'apply_patch', '{"input":"*** x"}'),
        call('c', 'apply_patch', '*** y'),
        call('d', 'tool_search', '{"query":"x"}'),
        call('e', 'made__up'),
      ),
    );
    expect(output.map(({ id, status, ...item }) => item)).toStrictEqual([
      { type: 'function_call', call_id: 'a', namespace: 'mcp__bridge', name: 'bridge_reply', arguments: '{ }' },
      { type: 'custom_tool_call', call_id: 'b', name: 'apply_patch', input: '*** x' },
      { type: 'custom_tool_call', call_id: 'c', name: 'apply_patch', input: '*** y' },
      { type: 'tool_search_call', call_id: 'd', execution: 'client', arguments: { query: 'x' } },
      { type: 'function_call', call_id: 'e', name: 'made__up', arguments: '{}' },
    ]);
  });
});
