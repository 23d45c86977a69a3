import fc from 'fast-check';
import { expect, test } from 'vitest';
import { failureOf } from '../../../src/adapters/proxy/failure.ts';
import { propertyRuns } from '../../support/property.ts';

const error = (message, more = {}) => JSON.stringify({ error: { message, ...more } });

test.each(
  [
    [400, error("This model's maximum context length is 8,192 tokens. However, you requested 9000 tokens"), 8192],
    [
      500,
      error('the request exceeds the available context size', { type: 'exceed_context_size_error', n_ctx: 4096 }),
      4096,
    ],
    [400, error('request (9000 tokens) exceeds the available context size (8192 tokens)'), 8192],
    [400, '{"error":"The number of tokens to keep from the initial prompt is greater than the context length"}'],
    [400, error('the prompt is longer than the context length currently available to the model')],
    [400, error('litellm.ContextWindowExceededError: no')],
    [400, error('Your input exceeds the context window of this model.')],
    [400, error('Too long.', { code: 'context_length_exceeded' })],
    [400, error('Your request exceeded model token limit: 262144 (requested: 291351)'), 262144],
    [400, error('超长', { code: '1261' })],
    [400, error('prompt is too long: 213462 tokens > 200000 maximum'), 200000],
    [400, error('input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000'), 200000],
    [400, error('Please reduce the length of the messages or completion.')],
    [
      400,
      error('Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192'),
      8192,
    ],
    [
      400,
      `[${error('The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).')}]`,
      1048575,
    ],
    [400, '{"message":"Prompt contains 40000 tokens, too large for model with 32768 maximum context length"}', 32768],
    [400, ''],
    [413, ''],
    [undefined, '{"type":"response.failed","response":{"status":"failed","error":{"code":"context_length_exceeded"}}}'],
  ].map(([status, body, window]) => [status, body, window]),
)('%s %s is an overflow', (status, body, window) => {
  const { kind, contextTokens } = failureOf(status, body);
  expect([kind, contextTokens]).toEqual(['overflow', window]);
});

const KINDS = {
  no_credit: [
    [402, 'Pay.'],
    [429, error('You exceeded your current quota', { code: 'insufficient_quota' })],
    [429, error('Your account is suspended', { type: 'exceeded_current_quota_error' })],
    [429, error('余额不足', { code: '1113' })],
    [429, error('Insufficient balance or no resource package. Please recharge.')],
    [403, error("You've reached your usage limit for this billing cycle.")],
    [403, error('Key limit exceeded')],
    [422, error('Current cost: 11', { type: 'budget_exceeded' })],
    [400, error('Your credit balance is too low to access the Anthropic API.')],
    [undefined, error('No.', { code: 402 })],
  ],
  rate_limited: [
    [429, ''],
    [
      429,
      error('You exceeded your current quota, please check your plan and billing details.', {
        status: 'RESOURCE_EXHAUSTED',
      }),
    ],
    [429, error('Quota exceeded for requests per minute', { code: 'insufficient_quota' })],
    [429, error('Too many tokens. Please reduce the length of the messages.')],
    [413, error('Request too large on tokens per minute (TPM): Limit 6000, Requested 9000. See /settings/billing')],
    [undefined, '{"type":"error","error":{"type":"rate_limit_error","message":"Slow down."}}'],
    [undefined, '{"type":"error","code":"rate_limit_exceeded","message":"Slow down."}'],
    [undefined, error('Slow down.', { code: '429' })],
  ],
  bad_key: [
    [401, ''],
    [403, 'Forbidden'],
    [400, `[${error('API key not valid. Please pass a valid API key.')}]`],
    [undefined, error('No.', { type: 'authentication_error' })],
  ],
  unknown_model: [
    [404, error('model "qwen3:8b" not found, try pulling it first')],
    [404, error('The model `x` does not exist.')],
    [404, error('models/x is not found for API version v1beta')],
    [404, error('No.', { code: 'DeploymentNotFound' })],
    [404, error('No endpoints found for a/b.')],
    [404, error('Not found the model x or Permission denied')],
    [404, error('model: claude-x', { type: 'not_found_error' })],
    [400, error('Model Not Exist')],
    [400, error('a/b is not a valid model ID')],
    [400, error('Invalid model name passed in model=x')],
    [401, error('key not allowed to access model')],
  ],
  no_route: [
    [404, '404 page not found'],
    [404, '{"detail":"Not Found"}'],
    [404, error('File Not Found', { type: 'not_found_error' })],
    [405, ''],
    [undefined, '{"error":"Unexpected endpoint or method. (POST /chat/completions). Returning 200 anyway"}'],
    [undefined, '{"code":500,"msg":"404 NOT_FOUND","success":false}'],
  ],
  gateway_error: [
    ...[408, 409, 425, 500, 502, 503, 529].map((status) => [status, '']),
    [undefined, '{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}'],
    [undefined, error('Failed to call a function.', { type: 'invalid_request_error', code: 'tool_use_failed' })],
    [undefined, 'Oops'],
  ],
  refused: [
    [400, error('The model x does not support tools')],
    [404, error('No endpoints found that support image input')],
    [404, error("Item with id 'rs_1' not found.")],
    [403, error('Your input was flagged')],
    [422, '{"detail":[{"loc":["body","x"],"msg":"Field required","input":"insufficient balance, prompt too long"}]}'],
    [undefined, error('No.', { type: 'invalid_request_error' })],
    [undefined, error('No.', { code: 404 })],
  ],
};

test.each(Object.entries(KINDS).flatMap(([kind, rows]) => rows.map((row) => [...row, kind])))(
  '%s %s is %s',
  (status, body, kind) => {
    const failure = failureOf(status, body);
    expect([failure.kind, failure.status]).toEqual([kind, status]);
  },
);

test.each([
  error('No way'),
  `[${error('No way')}]`,
  error('Provider returned error', { metadata: { raw: error('No way') } }),
  error('Provider returned error', { metadata: { raw: 'No way' } }),
  error('No way', { metadata: { provider_name: 'x' } }),
  '{"error":"No way"}',
  '{"error":"Bad Request","message":"No way"}',
  '{"detail":"No way"}',
  '{"x_groq":{"error":"No way"}}',
  ' No way\n',
  '<html><script>a<b</script><h1>No</h1>\n<p>way</p></html>',
])('finds the words in %s', (body) => {
  expect(failureOf(400, body).words).toBe('No way');
});

test('names each field that a validator refused', () => {
  const detail = ['store', 'user'].map((name) => ({ loc: ['body', name], msg: 'Extra' }));
  expect(failureOf(422, JSON.stringify({ message: { detail } })).words).toBe('body.store: Extra; body.user: Extra');
});

test('keeps long words long enough to be redacted, and bounds them', () => {
  const { length } = failureOf(500, error('x'.repeat(50_000))).words;
  expect(length).toBeGreaterThan(4000);
  expect(length).toBeLessThan(10_000);
});

test.each([
  ['https://login.example:8443/a?key=secret', 'login.example:8443'],
  ['/v1/', 'another path'],
  ['http://[', 'another path'],
])('a redirect to %s names %s', (location, place) => {
  const words = `The gateway redirects to ${place}.`;
  expect(failureOf(307, 'Moved', new Headers({ location }))).toEqual({ kind: 'redirect', status: 307, words });
});

test.each([
  [{ 'retry-after-ms': '250', 'retry-after': '9' }, 250],
  [{ 'retry-after-ms': 'soon', 'retry-after': '1.5' }, 1500],
  [{ 'retry-after': '0' }, 0],
  [{ 'retry-after': new Date(65_000).toUTCString() }, 5000],
  [{ 'retry-after': new Date(0).toUTCString() }, 0],
  [{ 'retry-after': '-1' }, undefined],
  [{}, undefined],
])('reads the wait from %j', (headers, ms) => {
  expect(failureOf(429, '', new Headers(headers), 60_000).retryAfterMs).toBe(ms);
});

test('any body gives a failure with words', () => {
  const key = fc.constantFrom(
    'error',
    'message',
    'detail',
    'loc',
    'msg',
    'code',
    'status',
    'metadata',
    'raw',
    'toString',
  );
  const body = fc.oneof(
    fc.string(),
    fc.anything({ key }).map((value) => JSON.stringify(value) ?? ''),
  );
  fc.assert(
    fc.property(fc.constantFrom(undefined, 400, 404, 500), body, (status, text) => {
      expect(failureOf(status, text).words).toMatch(/\S/);
    }),
    propertyRuns(300, 20_000),
  );
});
