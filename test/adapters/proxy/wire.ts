// Answers as a gateway would send them, and what the proxy reads from them.
import { readChunks } from '../../../src/adapters/proxy/chat/answer.ts';
import { wholeAnswer } from '../../../src/adapters/proxy/chat/whole.ts';
import { GatewayError } from '../../../src/adapters/proxy/failure.ts';

const parameters = { type: 'object', properties: { path: { type: 'string' }, lines: { type: 'integer' } } };
export const REQUEST = {
  messages: [{ role: 'user', content: 'Hi' }],
  tools: ['read_file', 'list'].map((name) => ({ type: 'function', function: { name, parameters } })),
};

export const sse = (...events) =>
  events.map((event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`).join('');
export const delta = (fields, finish_reason = null) => ({ choices: [{ index: 0, delta: fields, finish_reason }] });
export const finish = (reason = 'stop') => delta({}, reason);
export const call = (id, name = 'read_file', text = '{}') => ({
  id,
  type: 'function',
  function: { name, arguments: text },
});

/** Each cut is a position in the list, taken modulo its length. */
export function split(list, cuts) {
  const ends = [...new Set([...cuts.map((cut) => cut % (list.length || 1)), list.length])].sort((a, b) => a - b);
  return ends.map((end, index) => list.slice(ends[index - 1] ?? 0, end));
}

/** A body that gives one piece at each read. An error among the pieces drops the connection. */
export function responseOf(pieces, seen = { reads: 0, isCancelled: false }) {
  const source = {
    pull(controller) {
      const piece = pieces[seen.reads++];
      if (piece === undefined) controller.close();
      else if (piece instanceof Error) controller.error(piece);
      else controller.enqueue(Buffer.from(piece));
    },
    cancel() {
      seen.isCancelled = true;
    },
  };
  return new Response(new ReadableStream(source, { highWaterMark: 0 }));
}

export async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

export const chunksOf = (body, request = REQUEST, isIdTaken = (_id) => false) =>
  readChunks(responseOf([body].flat()), request, isIdTaken);

export async function answerOf(body, request = REQUEST, isIdTaken = undefined) {
  const { choices, ...rest } = await wholeAnswer(chunksOf(body, request, isIdTaken));
  const [{ message, finish_reason }] = choices;
  const calls = (message.tool_calls ?? []).map((made) => [made.function.name, made.function.arguments]);
  return { ...rest, ...message, finish_reason, calls };
}

/** The failure that a promise is rejected with, or undefined if it is fulfilled. */
export const failureIn = (promise) =>
  promise.then(
    () => undefined,
    (error) => (error instanceof GatewayError ? error.failure : Promise.reject(error)),
  );
