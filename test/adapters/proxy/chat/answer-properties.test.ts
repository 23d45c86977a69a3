import fc from 'fast-check';
import { expect, test } from 'vitest';
import { propertyRuns, propertyTimeout } from '../../../support/property.ts';
import { answerOf, call, delta, failureIn, finish, split, sse } from '../wire.ts';

const USAGE = { prompt_tokens: 7, completion_tokens: 3 };
const cuts = fc.array(fc.nat(), { maxLength: 12 });
const unit = fc.constantFrom('a', ' ', '\n', '\r\n', 'é', '漢', '😀', '"', '\\', '<', '</th', '{', '}', '`', 'data:');
const text = fc.oneof(
  fc.constant(''),
  fc.string({ unit }).map((rest) => `x${rest}`),
);

const answers = fc.record({
  reasoning: text,
  content: text,
  calls: fc.uniqueArray(
    fc.tuple(
      fc.constantFrom('read_file', 'list'),
      text.map((path) => JSON.stringify({ path, more: { a: 1 } })),
    ),
    { maxLength: 3, selector: String },
  ),
});

const dialects = fc.record({
  isJson: fc.boolean(),
  reasoningIn: fc.constantFrom('reasoning_content', 'reasoning', 'think'),
  callsAs: fc.constantFrom('pieces', 'interleaved', 'index 0', 'no index', 'objects', 'text'),
  hasIds: fc.boolean(),
  repeatsNames: fc.boolean(),
  hasParts: fc.boolean(),
  ending: fc.constantFrom([finish('stop')], [finish('tool_calls'), '[DONE]'], ['[DONE]']),
  usage: fc.constantFrom({ usage: USAGE }, { choices: [], x_groq: { usage: USAGE } }, { choices: [{ usage: USAGE }] }),
  newline: fc.constantFrom('\n', '\r\n', '\r'),
  tokens: cuts,
});

function callDeltas(calls, { callsAs, hasIds, repeatsNames, tokens }) {
  const lists = calls.map(([name, whole], at) => {
    const index = callsAs === 'no index' ? undefined : callsAs === 'index 0' ? 0 : at;
    return (callsAs === 'objects' ? [JSON.parse(whole)] : split(whole, tokens)).map((text, n) => ({
      n,
      index,
      id: hasIds && n === 0 ? `call_${at}` : undefined,
      function: { name: n === 0 || repeatsNames ? name : undefined, arguments: text },
    }));
  });
  const pieces = callsAs === 'interleaved' ? lists.flat().sort((a, b) => a.n - b.n) : lists.flat();
  return pieces.map(({ n: _, ...piece }) => delta({ tool_calls: [piece] }));
}

function bytesOf(answer, dialect) {
  const { isJson, reasoningIn, callsAs, hasParts, ending, usage, newline, tokens } = dialect;
  const [written, calls] = callsAs === 'text' ? [answer.calls, []] : [[], answer.calls];
  const [thought, reasoning] =
    reasoningIn === 'think' ? [`<think>${answer.reasoning}</think>\n`, ''] : ['', answer.reasoning];
  const tags = written.map(([name, text]) => `<tool_call>{"name":"${name}","arguments":${text}}</tool_call>`);
  const content = thought + answer.content + tags.join('\n');
  const contentOf = (text) => (hasParts ? [{ type: 'text', text }] : text);
  const message = {
    content: contentOf(content),
    ...(reasoning && { [reasoningIn]: reasoning }),
    tool_calls: calls.map((made) => call(dialect.hasIds ? 'same' : undefined, ...made)),
  };
  const body = isJson
    ? JSON.stringify({ choices: [{ message }], usage: USAGE }, null, 1)
    : `: wait\n\n${sse(
        delta({ role: 'assistant' }),
        ...(reasoning ? split(reasoning, tokens) : []).map((piece) => delta({ [reasoningIn]: piece })),
        ...split(content, tokens).map((piece) => delta({ content: contentOf(piece) })),
        ...callDeltas(calls, dialect),
        usage,
        ...ending,
      )}`;
  return Buffer.from(body.replaceAll('\n', newline));
}

async function expectWhole(pieces, answer) {
  const { reasoning_content, content, calls, finish_reason, usage, tool_calls = [] } = await answerOf(pieces);
  expect({ reasoning: reasoning_content ?? '', content: content ?? '', calls }).toEqual(answer);
  expect([finish_reason, usage]).toEqual([calls.length > 0 ? 'tool_calls' : 'stop', USAGE]);
  expect(new Set(tool_calls.map(({ id }) => id)).size).toBe(calls.length);
}

test('any answer, in any dialect and split at any bytes, reads the same', { timeout: propertyTimeout }, async () => {
  await fc.assert(
    fc.asyncProperty(answers, dialects, fc.option(cuts), (answer, dialect, at) => {
      const bytes = bytesOf(answer, dialect);
      return expectWhole(split(bytes, at ?? [...bytes.keys()]), answer);
    }),
    propertyRuns(300, 20_000),
  );
});

test('an answer that is cut at any byte is whole or else retried', { timeout: propertyTimeout }, async () => {
  await fc.assert(
    fc.asyncProperty(answers, dialects, cuts, async (answer, dialect, at) => {
      const bytes = bytesOf(answer, dialect);
      for (const end of at.flatMap((cut) => [cut % bytes.length, bytes.length - (cut % 40)])) {
        const failure = await failureIn(expectWhole([bytes.subarray(0, end)], answer));
        if (failure) expect(failure.kind).toBe('gateway_error');
      }
    }),
    propertyRuns(100, 5000),
  );
});

test('chunks of any shape give an answer or a failure, and no other error', { timeout: propertyTimeout }, async () => {
  const names = 'content reasoning reasoning_details thinking_blocks tool_calls function function_call name arguments';
  const junk = fc.anything({
    key: fc.constantFrom(...names.split(' '), 'id', 'index', 'type', 'text', 'toString'),
    maxDepth: 3,
  });
  const chunk = fc.oneof(
    junk.map((value) => delta(value)),
    junk.map((choices) => ({ choices, usage: choices })),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(chunk, { maxLength: 4 }), async (chunks) => {
      const read = async () => {
        const { tool_calls = [] } = await answerOf(sse(...chunks, finish()));
        for (const made of tool_calls) expect(made).toMatchObject(call(...Array(3).fill(expect.any(String))));
      };
      expect(await failureIn(read())).toBeUndefined();
    }),
    propertyRuns(300, 20_000),
  );
});
