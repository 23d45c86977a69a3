// The three APIs of the scripted model. `read` gives what has come since the model last spoke: all its text, and the
// result of the tool that it called. `events` gives a step as a stream. Each call costs 10 tokens in and 1 out.
// A step's `second` is another tool call in the same answer.

const callsOf = (step) => [step, step.second].filter((call) => call?.tool);

const blocksOf = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []));
const textOf = (content) =>
  blocksOf(content)
    .map((block) => block.text ?? textOf(block.content))
    .join('\n');

const named = (events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}`);

const messages = {
  read({ messages }) {
    const spoke = messages.findLastIndex((message) => message.role === 'assistant');
    const fresh = messages.slice(spoke + 1).flatMap((message) => blocksOf(message.content));
    const result = fresh.find((block) => block.type === 'tool_result');
    const call = blocksOf(messages[spoke]?.content).find((block) => block.type === 'tool_use');
    return {
      said: textOf(fresh.filter((block) => block.type === 'text')),
      result: result && { tool: call?.name, text: textOf(result.content), failed: Boolean(result.is_error) },
    };
  },
  events(step, id, { model }) {
    const usage = { input_tokens: 10, output_tokens: 1 };
    const blocks = [
      step.text !== undefined && [
        { type: 'text', text: '' },
        { type: 'text_delta', text: step.text },
      ],
      ...callsOf(step).map(({ tool, input }, at) => [
        { type: 'tool_use', id: `toolu_${id}${at || ''}`, name: tool, input: {} },
        { type: 'input_json_delta', partial_json: JSON.stringify(input) },
      ]),
    ].filter(Boolean);
    const message = {
      id: `msg_${id}`,
      type: 'message',
      role: 'assistant',
      model,
      content: [],
      stop_reason: null,
      usage,
    };
    return named([
      { type: 'message_start', message },
      ...blocks.flatMap(([content_block, delta], index) => [
        { type: 'content_block_start', index, content_block },
        { type: 'content_block_delta', index, delta },
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason: step.tool ? 'tool_use' : 'end_turn' }, usage },
      { type: 'message_stop' },
    ]);
  },
};

const responses = {
  read({ input }) {
    const spoke = input.findLastIndex(({ role, type }) => role === 'assistant' || type?.endsWith('_call'));
    const fresh = input.slice(spoke + 1);
    const result = fresh.find(({ type }) => type?.endsWith('_call_output'));
    return {
      said: textOf(fresh.flatMap(({ content }) => blocksOf(content))),
      // Codex puts a header before a tool's own output.
      result: result && { tool: input[spoke].name, text: textOf(result.output).replace(/^.*?^Output:\n+/ms, '') },
    };
  },
  events({ text, ...step }, id) {
    const calls = callsOf(step).map(({ tool, input }, at) => {
      const [, namespace, name] = /^(?:(mcp__[a-z]+)__)?(.*)$/.exec(tool);
      const call =
        typeof input === 'string'
          ? { type: 'custom_tool_call', input }
          : { type: 'function_call', namespace, arguments: JSON.stringify(input) };
      return { type: 'response.output_item.done', item: { ...call, call_id: `call_${id}${at || ''}`, name } };
    });
    const message = { type: 'message', role: 'assistant', id: `msg_${id}`, content: [] };
    const usage = { input_tokens: 10, output_tokens: 1, total_tokens: 11 };
    return named([
      { type: 'response.created', response: { id } },
      ...(text === undefined
        ? []
        : [
            { type: 'response.output_item.added', item: message },
            { type: 'response.output_text.delta', delta: text },
            { type: 'response.output_item.done', item: { ...message, content: [{ type: 'output_text', text }] } },
          ]),
      ...calls,
      { type: 'response.completed', response: { id, usage } },
    ]);
  },
};

const chat = {
  read({ messages }) {
    const spoke = messages.findLastIndex((message) => message.role === 'assistant');
    const fresh = messages.slice(spoke + 1);
    const result = fresh.find(({ role }) => role === 'tool');
    return {
      said: textOf(fresh.filter(({ role }) => role === 'user').flatMap(({ content }) => blocksOf(content))),
      result: result && { tool: messages[spoke].tool_calls[0].function.name, text: textOf(result.content) },
    };
  },
  events(step, id, { tools = [] }) {
    const { text, tool, reasoning, finish } = step;
    const calls = callsOf(step).map(({ tool, input }, index) => {
      const isOffered = tools.some((offered) => offered.function.name === tool);
      // Otherwise, OpenCode's name for an MCP tool.
      const name = isOffered ? tool : tool.replace(/^mcp__([a-z]+)__/, '$1_');
      const call = { name, arguments: JSON.stringify(input) };
      return { index, id: `call_${id}${index || ''}`, type: 'function', function: call };
    });
    const tool_calls = tool && calls;
    const usage = { prompt_tokens: 10, completion_tokens: 1, total_tokens: 11 };
    const chunks = [
      { choices: [{ index: 0, delta: { reasoning_content: reasoning, content: text, tool_calls } }] },
      { choices: [{ index: 0, delta: {}, finish_reason: finish ?? (tool ? 'tool_calls' : 'stop') }], usage },
    ];
    return [...chunks.map((chunk) => JSON.stringify(chunk)), '[DONE]'].map((data) => `data: ${data}`);
  },
};

export const APIS = { '/v1/messages': messages, '/v1/responses': responses, '/v1/chat/completions': chat };
