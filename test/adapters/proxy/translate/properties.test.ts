import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { translateMessages } from '../../../../src/adapters/proxy/translate/messages.ts';
import { flattenNamespaces } from '../../../../src/adapters/proxy/translate/namespaces.ts';
import { translateResponses } from '../../../../src/adapters/proxy/translate/responses.ts';
import { propertyRuns, propertyTimeout } from '../../../support/property.ts';
import { answer, anyAnswer, anyHistory, anyText, call, calling, chunk, sent } from './support.ts';

const holds = (name, arbitrary, check) =>
  test(name, () => fc.assert(fc.asyncProperty(arbitrary, check), propertyRuns(100, 10_000)), propertyTimeout);

const messages = {
  name: 'Messages',
  translate: (history) => translateMessages({ model: 'coder', messages: history }),
  historyAfter: ({ content }) => [{ role: 'assistant', content }],
  reasoningOf: ({ content }) => content.map(({ thinking }) => thinking ?? '').join(''),

  /** Builds the message from its events, as a client does, and checks that each event is in its place. */
  gather([start, ...events]) {
    const [ending, stop] = events.splice(-2);
    expect([start.type, ending.type, stop.type]).toEqual(['message_start', 'message_delta', 'message_stop']);
    const { content } = start.message;
    let open;
    for (const { type, index, content_block, delta } of events) {
      expect(index).toBe(content.length);
      expect(open === undefined).toBe(type === 'content_block_start');
      if (type === 'content_block_start') open = content_block;
      else if (type === 'content_block_stop') {
        content.push(open);
        open = undefined;
      } else if (delta.type === 'signature_delta') open.signature = delta.signature;
      else if (open.type === 'tool_use') open.input = JSON.parse(delta.partial_json);
      else open[open.type] += delta[open.type];
    }
    expect(open).toBeUndefined();
    return { ...start.message, ...ending.delta, usage: ending.usage };
  },

  write({ system, user, says, calls }) {
    const block = ({ text, image }) =>
      text ? { type: 'text', text } : { type: 'image', source: { type: 'url', url: image } };
    const uses = calls.map(({ id, argument }) => ({ type: 'tool_use', id, name: 'run', input: { argument } }));
    const results = calls.map(({ id, result }) => ({
      type: 'tool_result',
      tool_use_id: id,
      content: result.map(block),
    }));
    return [
      { role: 'system', content: system ?? [] },
      { role: 'user', content: user.map(block) },
      {
        role: 'assistant',
        content: [{ type: 'redacted_thinking', data: 'x' }, ...(says ? [block({ text: says })] : []), ...uses],
      },
      { role: 'user', content: results },
    ];
  },
};

const tools = [{ type: 'namespace', name: 'mcp__bridge', tools: [{ type: 'function', name: 'bridge_reply' }] }];

const responses = {
  name: 'Responses',
  translate: (input) => translateResponses({ model: 'coder', input, tools }),
  historyAfter: ({ output }) => output,
  reasoningOf: ({ output }) => output.flatMap(({ summary = [] }) => summary.map(({ text }) => text)).join(''),

  gather(all) {
    expect(all.map(({ sequence_number }) => sequence_number)).toEqual([...all.keys()]);
    const [created, , ...events] = all;
    const { type, response } = events.pop();
    expect(created).toMatchObject({ type: 'response.created', response: { id: response.id, output: [] } });
    expect(type).toBe(`response.${response.status}`);
    const output = [];
    let [open, streamed] = [];
    for (const { type, output_index, item_id, item, delta } of events) {
      expect(output_index).toBe(output.length);
      expect(open === undefined).toBe(type === 'response.output_item.added');
      if (!open) [open, streamed] = [item, ''];
      expect(item_id ?? item.id).toBe(open.id);
      streamed += delta ?? '';
      if (type === 'response.output_item.done') {
        expect(item.arguments ?? (item.content ?? item.summary)[0].text).toBe(streamed);
        output.push(item);
        open = undefined;
      }
    }
    expect(open).toBeUndefined();
    expect(response.output).toEqual(output);
    expect(new Set(output.map(({ id }) => id)).size).toBe(output.length);
    return response;
  },

  write({ system, user, says, calls }) {
    const part = ({ text, image }) =>
      text ? { type: 'input_text', text } : { type: 'input_image', image_url: image, detail: 'original' };
    return [
      { role: 'developer', content: system ?? [] },
      { role: 'user', content: user.map(part) },
      { type: 'reasoning', summary: [] },
      { role: 'assistant', content: says ?? [] },
      ...calls.map(({ id, argument }) => ({ type: 'function_call', call_id: id, name: 'run', arguments: argument })),
      ...calls.map(({ id, result }) => ({ type: 'function_call_output', call_id: id, output: result.map(part) })),
    ];
  },
};

/** Leaves out what is new in every answer. */
const comparable = (body) => JSON.stringify({ ...body, created_at: 0 }).replaceAll(body.id.replace(/^[a-z]+_/, ''), '');

describe.each([messages, responses])('$name', ({ translate, gather, historyAfter, reasoningOf, write }) => {
  const answers = anyAnswer(['run', 'mcp__bridge__bridge_reply']);

  holds(
    'any answer is a well-formed stream, which adds up to the whole answer',
    answers,
    async ({ deltas, finish, reasoning }) => {
      const streamed = gather(await sent(translate([]).stream(answer(deltas, finish))));
      expect(comparable(streamed)).toBe(comparable(await translate([]).whole(answer(deltas, finish))));
      expect(reasoningOf(streamed)).toBe(reasoning);
    },
  );

  holds(
    "any answer comes back in the history as one message, with the server's text and calls",
    answers,
    async ({ deltas, finish, text, calls }) => {
      const history = historyAfter(await translate([]).whole(answer(deltas, finish)));
      const message = { role: 'assistant', content: text || null, ...(calls.length > 0 && { tool_calls: calls }) };
      expect(translate(history).request.messages).toEqual(text || calls.length > 0 ? [message] : []);
    },
  );

  holds(
    'any history keeps each text and image once, and each result right after its call',
    anyHistory,
    async ({ turns, marks }) => {
      const chat = translate(turns.flatMap(write)).request.messages;
      expect((JSON.stringify(chat).match(/<\d+>/g) ?? []).toSorted()).toEqual(marks.toSorted());
      const idsIn = (list) => list.map((one) => one.id ?? one.tool_call_id);
      expect(idsIn(chat.filter(({ role }) => role === 'tool'))).toEqual(idsIn(turns.flatMap(({ calls }) => calls)));
      for (const [index, { role, content, tool_calls = [] }] of chat.entries()) {
        expect(idsIn(chat.slice(index + 1, index + 1 + tool_calls.length))).toEqual(idsIn(tool_calls));
        if (Array.isArray(content)) expect(role).toBe('user');
      }
    },
  );

  test('a failure before the first chunk comes before any event', async () => {
    const failure = new Error('refused');
    const chunks = { [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(failure) }) };
    await expect(translate([]).stream(chunks).next()).rejects.toBe(failure);
    await expect(translate([]).whole(chunks)).rejects.toBe(failure);
  });

  test('text is sent before the next chunk is read, and a later failure passes through', async () => {
    const failure = new Error('cut');
    async function* chunks() {
      yield chunk({ content: 'Half' });
      throw failure;
    }
    let last;
    const read = async () => {
      for await (last of translate([]).stream(chunks()));
    };
    await expect(read()).rejects.toBe(failure);
    expect(last.delta.text ?? last.delta).toBe('Half');
  });

  test('an answer with no finish reason does not end as if it were whole', async () => {
    async function* chunks() {
      yield chunk({ content: 'Half' });
    }
    await expect(sent(translate([]).stream(chunks()))).rejects.toThrow('no finish reason');
  });

  test("a worker that hangs up ends the reading of the server's answer", async () => {
    const chunks = answer([{ content: 'One' }, { content: 'Two' }]);
    for await (const _ of translate([]).stream(chunks)) break;
    expect(await chunks.next()).toEqual({ done: true });
  });
});

const anyName = fc.oneof(
  fc.constantFrom(
    'a',
    'b',
    'a__b',
    'b__a',
    'a_',
    '_b',
    'a.b',
    'a b',
    'x'.repeat(64),
    `y${'x'.repeat(64)}`,
    `z${'x'.repeat(64)}`,
  ),
  anyText.filter(Boolean),
);
const anyTools = fc.uniqueArray(
  fc.oneof(
    fc.record({ namespace: anyName, name: anyName }),
    fc.record({ name: fc.constantFrom('a', 'a__b', 'a__a__b') }),
  ),
  { minLength: 1, maxLength: 20, selector: (tool) => JSON.stringify(tool) },
);

holds(
  'any tools get valid names of their own, which lead back to them, translated or passed through',
  anyTools,
  async (named) => {
    const tools = named.map(({ namespace, name }) =>
      namespace
        ? { type: 'namespace', name: namespace, tools: [{ type: 'function', name }] }
        : { type: 'function', name },
    );
    const translated = translateResponses({ input: [], tools });
    const names = translated.request.tools.map((tool) => tool.function.name);
    for (const name of names) expect(name).toMatch(/^[A-Za-z0-9_-]{1,64}$/);
    const namesOf = ({ output }) => output.map(({ namespace, name }) => ({ namespace, name }));
    expect(namesOf(await translated.whole(calling(...names.map((name) => call('a', name)))))).toEqual(named);

    const { request, restore } = flattenNamespaces({ tools });
    expect(request.tools.map(({ name }) => name)).toEqual(names);
    expect(namesOf(restore({ output: names.map((name) => ({ type: 'function_call', name })) }))).toEqual(named);
  },
);
