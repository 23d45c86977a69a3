import fc from 'fast-check';

export const USAGE = {
  prompt_tokens: 100,
  completion_tokens: 7,
  prompt_tokens_details: { cached_tokens: 40 },
  completion_tokens_details: { reasoning_tokens: 3 },
};

export const call = (id, name, args = '{}') => ({ id, type: 'function', function: { name, arguments: args } });

export const chunk = (delta, finish_reason = null) => ({
  choices: [{ index: 0, delta, finish_reason }],
  ...(finish_reason && { usage: USAGE }),
});

export async function* answer(deltas, finish = 'stop') {
  for (const delta of deltas) yield chunk(delta);
  yield chunk({}, finish);
}

export const calling = (...calls) => answer([{ tool_calls: calls }], 'tool_calls');

/** Each event as it was when it was yielded, which is when a worker is sent it. */
export async function sent(events) {
  const all = [];
  for await (const event of events) all.push(JSON.parse(JSON.stringify(event)));
  return all;
}

export function refusalOf(translate, body) {
  try {
    translate(body);
  } catch ({ code, message }) {
    return { code, message };
  }
}

export const anyText = fc.string({ unit: 'binary', maxLength: 8 });

const anyArguments = fc.dictionary(anyText, fc.jsonValue({ maxDepth: 1 }), { maxKeys: 3 }).map(JSON.stringify);

/** An answer's deltas and finish reason, and the text, reasoning and calls that they add up to. */
export const anyAnswer = (names) =>
  fc
    .record({
      words: fc.array(fc.record({ content: anyText, reasoning_content: anyText }, { requiredKeys: [] })),
      asked: fc.array(fc.tuple(fc.constantFrom(...names), anyArguments), { maxLength: 3 }),
      finish: fc.constantFrom('stop', 'tool_calls', 'length', 'content_filter'),
    })
    .map(({ words, asked, finish }) => {
      const calls = asked.map(([name, args], index) => call(`functions.${name}:${index}`, name, args));
      return {
        deltas: [...words, ...calls.map((one, index) => ({ tool_calls: [{ ...one, index }] }))],
        finish,
        text: words.map(({ content }) => content ?? '').join(''),
        reasoning: words.map(({ reasoning_content }) => reasoning_content ?? '').join(''),
        calls,
      };
    });

/** Turns of a conversation, in no API's form. Every text, image and call has a mark of its own, such as `<3>`. */
export const anyHistory = (() => {
  const parts = fc.array(fc.constantFrom('text', 'image'), { maxLength: 3 });
  const turn = fc.record({
    system: fc.boolean(),
    user: parts,
    says: fc.boolean(),
    results: fc.array(parts, { maxLength: 3 }),
  });
  return fc.array(turn, { maxLength: 5 }).map((turns) => {
    const marks = [];
    const mark = () => marks[marks.push(`<${marks.length}>`) - 1];
    const marked = (kinds) => kinds.map((kind) => ({ [kind]: mark() }));
    return {
      marks,
      turns: turns.map(({ system, user, says, results }) => ({
        system: system ? mark() : undefined,
        user: marked(['text', ...user]),
        says: says ? mark() : undefined,
        calls: results.map((result, index) => ({
          id: `call_${marks.length}_${index}`,
          argument: mark(),
          result: marked(result),
        })),
      })),
    };
  });
})();
