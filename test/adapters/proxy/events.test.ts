import { expect, test } from 'vitest';
import { readEvents } from '../../../src/adapters/proxy/events.ts';
import { all, failureIn, responseOf } from './wire.ts';

const eventsOf = (...pieces) => all(readEvents(responseOf(pieces)));

test.each([
  ['named events', 'event: a\ndata: 1\n\ndata:é\ndata: 😀\n\n', [{ event: 'a', data: '1' }, { data: 'é\n😀' }]],
  [
    'CRLF, a byte order mark and comments',
    '\ufeffdata: 1\r\n\r\n: wait\r\n\r\ndata: 2\r\r',
    [{ data: '1' }, { data: '2' }],
  ],
  ['a last event with no blank line', 'data: 1\n\ndata: 2', [{ data: '1' }, { data: '2' }]],
  ['a last event that ends in CR', 'data: 1\r', [{ data: '1' }]],
  ['JSON after white space', '\n \n{\n  "data": "é"\n}\n', [{ event: 'json', data: '{\n  "data": "é"\n}' }]],
  ['JSON after comments', ': PROCESSING\n\n[{"a":1}]', [{ event: 'json', data: '[{"a":1}]' }]],
  [
    'JSON between events',
    'data: 1\n\n{"error":1}\n\ndata: 2\n\n',
    [{ data: '1' }, { event: 'json', data: '{"error":1}' }, { data: '2' }],
  ],
  ["llama.cpp's error field", 'error: {"code":500}\n\n', [{ event: 'error', data: '{"code":500}' }]],
  ['an empty body', '', []],
])('reads %s, split at any byte', async (_, text, events) => {
  const bytes = Buffer.from(text);
  for (let at = 0; at <= bytes.length; at++) {
    expect(await eventsOf(bytes.subarray(0, at), bytes.subarray(at))).toEqual(events);
  }
});

test('ignores the content type', async () => {
  const labelled = (body, type) => all(readEvents(new Response(body, { headers: { 'content-type': type } })));
  expect(await labelled('{}', 'text/event-stream')).toEqual([{ event: 'json', data: '{}' }]);
  expect(await labelled('data: {}\n\n', 'application/json')).toEqual([{ data: '{}' }]);
});

test('reads only as far as its consumer, and cancels the body when that stops', async () => {
  const seen = { reads: 0, isCancelled: false };
  for await (const _ of readEvents(responseOf(Array(9).fill('data: 1\n\n'), seen))) break;
  expect(seen).toEqual({ reads: 1, isCancelled: true });
});

const MIB = 'x'.repeat(1024 * 1024);

test.each([
  ['a line', ['data: ', ...Array(33).fill(MIB)]],
  ['an event of many lines', Array(33).fill(`data: ${MIB}\n`)],
  ['an event that comes in one read', [`data: ${MIB.repeat(33)}\n\n`]],
  ['a JSON body of many lines', ['[\n', ...Array(33).fill(`"${MIB}",\n`), '1]']],
])('refuses %s over 32 MiB', async (_, pieces) => {
  expect(await failureIn(eventsOf(...pieces))).toEqual({
    kind: 'gateway_error',
    words: expect.stringContaining('32 MiB'),
  });
});

test('takes a stream of more than 32 MiB in smaller events', async () => {
  expect(await eventsOf(...Array(33).fill(`data: ${MIB}\n\n`))).toHaveLength(33);
});

test.each([
  [
    ['data: 1\n\n', new TypeError('terminated', { cause: new Error('other side closed') })],
    'gateway_error',
    /dropped.*other side closed/,
  ],
  [['{"choices":'], 'gateway_error', /cut short/],
  [['<!doctype html><style>p{}</style>\n<h1>Sign in</h1>'], 'no_route', /: Sign in$/],
  [['Ollama is running'], 'no_route', /Ollama is running/],
])('names the cause when the body is %j', async (pieces, kind, words) => {
  expect(await failureIn(eventsOf(...pieces))).toEqual({ kind, words: expect.stringMatching(words) });
});
