import { expect, test } from 'vitest';
import { failureOf } from '../../../src/adapters/proxy/failure.ts';
import { headersFor, OPTIONAL_FIELDS, reportsCost } from '../../../src/adapters/proxy/providers.ts';
import { quirkFor, withQuirks } from '../../../src/adapters/proxy/quirks.ts';
import { call, REQUEST } from './wire.ts';

const LOCAL = 'http://localhost:8000/v1';
const requestOf = (fields) => ({ messages: REQUEST.messages, ...fields });
const refusal = (message, status = 400) => failureOf(status, JSON.stringify({ error: { message } }));
const said = (fields) => ({ messages: [{ role: 'assistant', content: 'Hi', ...fields }] });
const round = (id) => ({
  messages: [
    { role: 'assistant', tool_calls: [call(id)] },
    { role: 'tool', tool_call_id: id },
  ],
});
const LIMIT = { max_tokens: 32000 };
const WINDOW = "This model's maximum context length is 32768 tokens";
const IMAGE = {
  messages: [
    {
      role: 'user',
      content: [
        { type: 'text', text: 'See' },
        { type: 'image_url', image_url: { url: 'data:,' } },
      ],
    },
  ],
};
const NO_IMAGE = { messages: [{ role: 'user', content: expect.stringMatching(/^See\n\n\[An image was left out/) }] };
const tool = (fields) => ({ tools: [{ type: 'function', function: { name: 'a', ...fields } }] });

test.each([
  [
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    LIMIT,
    { max_completion_tokens: 32000 },
  ],
  ['body.max_completion_tokens: Extra inputs are not permitted', { max_completion_tokens: 99 }, { max_tokens: 99 }],
  [
    "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got 1",
    { max_tokens: 1 },
    { max_tokens: 16 },
  ],
  [`${WINDOW}. However, you requested 47000 tokens (15000 in the messages, 32000 in the completion).`, LIMIT, {}],
  [
    `'max_tokens' or 'max_completion_tokens' is too large: 32000. ${WINDOW} and your request has 15000 input tokens`,
    LIMIT,
    {},
  ],
  [
    `${WINDOW}. However, you requested about 47000 tokens (14000 of text input, 1000 of tool input, 32000 in the output).`,
    LIMIT,
    {},
  ],
  ['Prompt contains 15000 tokens, too large for model with 32768 maximum context length', LIMIT, {}],
  ['Invalid max_tokens value, the valid range of max_tokens is [1, 8192]', LIMIT, {}],
  [
    'max_tokens is too large: 32000. This model supports at most 16384 completion tokens',
    { max_completion_tokens: 32000 },
    {},
  ],
  ['`max_tokens` must be less than or equal to `8192`', LIMIT, {}],
  [
    'Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.',
    round('call_1'),
    round(expect.stringMatching(/^[a-z0-9]{9}$/)),
  ],
  [
    "'messages.2': property 'reasoning_content' is unsupported",
    said({ reasoning_content: 'a', reasoning: 'b' }),
    said({ reasoning: 'b' }),
  ],
  ['messages.assistant.reasoning: Extra inputs are not permitted', said({ reasoning: 'b' }), said({})],
  ["property 'reasoning_details' is unsupported", said({ reasoning_details: [] }), said({})],
  ["property 'thinking_blocks' is unsupported", said({ thinking_blocks: [] }), said({})],
  [
    'thinking is enabled but reasoning_content is missing in assistant tool call message',
    said({}),
    said({ reasoning_content: ' ' }),
  ],
  [
    'The `reasoning_content` in the thinking mode must be passed back to the API.',
    said({}),
    said({ reasoning_content: ' ' }),
  ],
  [
    'Function call is missing a thought_signature',
    said({ tool_calls: [call('a'), call('b')] }),
    said({
      tool_calls: [{ ...call('a'), extra_content: { google: { thought_signature: expect.any(String) } } }, call('b')],
    }),
  ],
  ["Unsupported value: 'temperature' does not support 0 with this model.", { temperature: 0, top_p: 1 }, { top_p: 1 }],
  ['invalid temperature: only 1 is allowed for this model', { temperature: 0 }, {}],
  ["property 'cache_control' is unsupported", said({ cache_control: {}, reasoning: 'b' }), said({ reasoning: 'b' })],
  ['Unknown name "strict" at tools[0].function', tool({ strict: false }), tool({})],
  ['unknown variant `image_url`, expected `text`', IMAGE, NO_IMAGE],
  ['x is not a multimodal model', IMAGE, NO_IMAGE],
  ['messages[1].content must be a string', IMAGE, NO_IMAGE],
  ...OPTIONAL_FIELDS.map((field) => [
    `Unrecognized request argument supplied: ${field}`,
    { [field]: 1, n: 1 },
    { n: 1 },
  ]),
])('mends a request after "%s", once', (words, before, after) => {
  const sent = requestOf(before);
  const copy = structuredClone(sent);
  const mended = withQuirks(sent, LOCAL, new Set([quirkFor(refusal(words), sent)]));
  expect(mended).toEqual(requestOf(after));
  expect(sent).toEqual(copy);
  expect(quirkFor(refusal(words), mended)).toBeUndefined();
});

test.each([
  [500, 'image input is not supported - hint: you may need to provide the mmproj'],
  [404, 'No endpoints found that support image input'],
])('an image is also refused by a %s', (status, words) => {
  expect(quirkFor(refusal(words, status), IMAGE)).toBe('no_images');
});

test.each([
  [400, `${WINDOW}. However, you requested 72000 tokens (40000 in the messages, 32000 in the completion).`],
  [
    400,
    `${WINDOW}. However, you requested about 65000 tokens (30000 of text input, 3000 of tool input, 32000 in the output).`,
  ],
  [400, 'Prompt contains 40000 tokens, too large for model with 32768 maximum context length'],
  [400, 'The prompt with its image exceeds the context window'],
  [429, 'Rate limit: max_tokens is too large'],
  [503, 'Could not pull the image'],
  [500, 'Unknown error in the vision encoder'],
  [400, 'Something else is unsupported'],
])('learns nothing from %s %s', (status, words) => {
  expect(quirkFor(refusal(words, status), { ...IMAGE, ...LIMIT, temperature: 0 })).toBeUndefined();
});

test.each([
  ['https://api.openai.com/v1', LIMIT, { max_completion_tokens: 32000 }],
  ['https://a.openai.azure.com/openai/v1', LIMIT, { max_completion_tokens: 32000 }],
  ['https://openrouter.ai/api/v1', { max_tokens: 1 }, { max_tokens: 16 }],
  [
    'https://api.mistral.ai/v1',
    { max_completion_tokens: 9, ...round('abcDEF123') },
    { max_tokens: 9, ...round('abcDEF123') },
  ],
  ['https://api.groq.com/openai/v1', said({ reasoning_content: 'a' }), said({})],
  ['https://api.openai.com.example/v1', LIMIT, LIMIT],
])('knows what %s needs', (url, before, after) => {
  expect(withQuirks(requestOf(before), url, new Set())).toEqual(requestOf(after));
});

test('a shortened id still joins a call to its result, and is the same in every request', () => {
  const mended = () => withQuirks(round('toolu_0123456789'), 'https://api.mistral.ai/v1', new Set());
  const { id } = mended().messages[0].tool_calls[0];
  expect(id).toHaveLength(9);
  expect(mended()).toEqual(round(id));
});

test("what a server said outweighs its host's rule", () => {
  const request = requestOf(LIMIT);
  expect(withQuirks(request, 'https://a.openai.azure.com/openai', new Set(['max_tokens']))).toEqual(request);
});

test('only Azure gets the key in a second header', () => {
  expect(headersFor('https://a.openai.azure.com/openai/v1', 'k')).toEqual({
    authorization: 'Bearer k',
    'api-key': 'k',
  });
  expect(headersFor('https://example.com/a.openai.azure.com', 'k')).toEqual({ authorization: 'Bearer k' });
});

test("only OpenRouter's cost is known to be in dollars", () => {
  expect(['https://openrouter.ai/api', 'https://notopenrouter.ai', LOCAL].map(reportsCost)).toEqual([
    true,
    false,
    false,
  ]);
});
