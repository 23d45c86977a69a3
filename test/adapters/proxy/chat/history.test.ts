import fc from 'fast-check';
import { expect, test } from 'vitest';
import { strictHistory } from '../../../../src/adapters/proxy/chat/history.ts';
import { propertyRuns, propertyTimeout } from '../../../support/property.ts';
import { strictChatComplaint } from '../../../support/strict-chat.ts';
import { call, REQUEST } from '../wire.ts';

const [system, developer, user, assistant] = ['system', 'developer', 'user', 'assistant'].map((role) => (content) => ({
  role,
  content,
}));
const calling = (...tool_calls) => ({ role: 'assistant', content: null, tool_calls });
const result = (tool_call_id, content = 'ok') => ({ role: 'tool', tool_call_id, content });
const part = (text) => ({ type: 'text', text });
const IMAGE = { type: 'image_url', image_url: { url: 'data:image/png;base64,AA' } };
const like = (pattern) => expect.stringMatching(pattern);
const U = user('u');

test('a clean history comes back equal, with its reasoning', () => {
  const signed = { ...call('a', 'list', '{ "a": 1 }'), extra_content: { google: {} } };
  const history = [
    system(' s\n'),
    user([part('see'), IMAGE]),
    { ...calling(signed, call('b')), reasoning_content: 'Hm' },
    result('a', ''),
    result('b'),
    { ...calling(call('c')), content: '' },
    result('c', '\n'),
    assistant('done\n'),
    U,
  ];
  expect(strictHistory(history)).toStrictEqual(history);
  expect(
    strictChatComplaint({ ...REQUEST, messages: history }, ['reasoning_content', 'extra_content']),
  ).toBeUndefined();
});

test.each([
  ['several leading instructions', [system('a'), developer([part('b'), part('c')]), U], [system('a\n\nb\n\nc'), U]],
  ['a later instruction', [U, assistant('a'), system('s'), U], [U, assistant('a'), user('s\n\nu')]],
  ['an empty answer', [U, assistant(' '), calling(), U], [user('u\n\nu')]],
  ['an answer first and last', [assistant('a')], [user('Continue.'), assistant('a'), user('Continue.')]],
  [
    'a text and calls apart',
    [U, assistant('a'), calling(call('a')), calling(call('b')), result('b'), result('a')],
    [U, { ...calling(call('a'), call('b')), content: 'a' }, result('a'), result('b')],
  ],
  ['a call with no result', [U, calling(call('a'))], [U, calling(call('a')), result('a', like(/interrupted/))]],
  ['a result with no call', [U, result('a', 'lost')], [user(like(/^u\n.*earlier tool call.*lost$/s))]],
  [
    'a message before a result',
    [U, calling(call('a')), user('stop'), result('a')],
    [U, calling(call('a')), result('a'), assistant(like(/results/)), user('stop')],
  ],
  [
    'a reminder after a result',
    [U, calling(call('a')), result('a'), user('<system-reminder>Mind.</system-reminder>')],
    [U, calling(call('a')), result('a', like(/^ok\n.*from the user.*Mind/s))],
  ],
  [
    'an image in a result',
    [U, calling(call('a')), result('a', [part('ok'), IMAGE])],
    [U, calling(call('a')), result('a'), assistant(like(/results/)), user([IMAGE])],
  ],
  [
    'malformed arguments and names',
    [U, calling(call('a', 'x.y', '{"pa')), result('a')],
    [U, calling(call('a', 'x_y', '{"malformed_arguments":"{\\"pa"}')), result('a')],
  ],
  [
    'an id used twice',
    [U, calling(call('a')), result('a', '1'), calling(call('a')), result('a', '2')],
    [U, calling(call('a')), result('a', '1'), calling(call(like(/^\w{9}$/))), result(like(/^\w{9}$/), '2')],
  ],
])('mends %s', (_, messages, mended) => {
  expect(strictChatComplaint({ messages })).toBeDefined();
  expect(strictHistory(messages)).toEqual(mended);
});

const word = fc.nat().map((n) => `word${n}.`);
const parts = fc.array(fc.oneof(word.map(part), fc.constant(part(''))), { maxLength: 3 });
const text = fc.oneof(word, parts, fc.constantFrom('', ' ', null, undefined));
const content = fc.oneof(
  text,
  word.map((url) => [{ type: 'image_url', image_url: { url } }]),
);
const id = fc.constantFrom('a', 'b', 'c', '');
const given = fc.oneof(
  word,
  word.map((path) => JSON.stringify({ path })),
  fc.constantFrom('', '[]', 'null', { a: 1 }),
);
const calls = fc.array(
  fc.tuple(id, fc.constantFrom('list', 'a.b', ''), given).map((made) => call(...made)),
  { maxLength: 3 },
);
const histories = fc.array(
  fc.oneof(
    fc.record({ role: fc.constantFrom('system', 'developer', 'user'), content }),
    fc.record({ role: fc.constant('assistant'), content: text, tool_calls: fc.option(calls) }),
    fc.record({ role: fc.constant('tool'), content, tool_call_id: id }),
  ),
  { maxLength: 10 },
);
const wordsIn = (messages) => (JSON.stringify(messages).match(/word\d+\./g) ?? []).sort();

test('any history becomes a strict one that says the same', { timeout: propertyTimeout }, () => {
  fc.assert(
    fc.property(histories, (messages) => {
      const before = JSON.stringify(messages);
      const strict = strictHistory(messages);
      expect(strictChatComplaint({ messages: strict })).toBeUndefined();
      expect(wordsIn(strict)).toEqual(wordsIn(messages));
      expect(strictHistory(strict)).toEqual(strict);
      expect(JSON.stringify(messages)).toBe(before);
    }),
    propertyRuns(500, 50_000),
  );
});

test('a later turn leaves the cached prefix as it was', { timeout: propertyTimeout }, () => {
  fc.assert(
    fc.property(histories, (messages) => {
      const earlier = strictHistory([...messages, U]);
      const later = strictHistory([...messages, U, calling(call('z')), result('z'), system('s'), U]);
      expect(later.slice(0, earlier.length)).toEqual(earlier);
    }),
    propertyRuns(200, 20_000),
  );
});

test.each([
  [{ store: false }, /'store' is unsupported/],
  [{ messages: [{ ...U, cache_control: {} }] }, /'cache_control' is unsupported/],
  [{ tools: [{ type: 'namespace', name: 'a' }] }, /must be 'function'/],
  [{ tools: [{ type: 'function', function: { name: 'a', defer: true } }] }, /'defer' is unsupported/],
  [{ tools: [{ type: 'function', function: { name: 'a.b' } }] }, /name must match/],
])('the strict checker refuses %j', (fields, complaint) => {
  expect(strictChatComplaint({ ...REQUEST, ...fields })).toMatch(complaint);
});

test("a new task's prompt is a message of its own, after a tool's result and after a task that got no answer", () => {
  const prompt = () => ({ role: 'user', content: `[bridged] task ${crypto.randomUUID()}: do it` });
  const [first, second, third] = [prompt(), prompt(), prompt()];
  const replied = {
    role: 'assistant',
    tool_calls: [{ id: 'a', type: 'function', function: { name: 'f', arguments: '{}' } }],
  };
  const result = { role: 'tool', tool_call_id: 'a', content: 'ok' };
  const between = { role: 'assistant', content: expect.any(String) };
  expect(strictHistory([first, replied, result, second, third])).toEqual([
    first,
    replied,
    result,
    between,
    second,
    between,
    third,
  ]);
});
