import type { Chunk, FinishReason, ToolCall } from '../chat/types.ts';
import { type Json, TRANSLATED, type Translation } from '../translation.ts';
import type { Tool } from './responses-tools.ts';
import { argumentsOf, newId, type Step, stepsOf, type Tokens } from './steps.ts';

/** Text and reasoning are streamed alike, under different names. Reasoning is a summary, since Codex shows that. */
const KINDS = {
  text: {
    idPrefix: 'msg',
    item: (content: Json[]) => ({ type: 'message', role: 'assistant', content }),
    part: (text: string) => ({ type: 'output_text', text, annotations: [] }),
    partEvent: 'response.content_part',
    textEvent: 'response.output_text',
    position: { content_index: 0 },
    more: { logprobs: [] },
  },
  reasoning: {
    idPrefix: `rs_${TRANSLATED}`,
    item: (summary: Json[]) => ({ type: 'reasoning', summary }),
    part: (text: string) => ({ type: 'summary_text', text }),
    partEvent: 'response.reasoning_summary_part',
    textEvent: 'response.reasoning_summary_text',
    position: { summary_index: 0 },
    more: {},
  },
};

const INCOMPLETE: Partial<Record<FinishReason, string>> = {
  length: 'max_output_tokens',
  content_filter: 'content_filter',
};

export function responsesAnswer(model: string | undefined, tools: Map<string, Tool>): Omit<Translation, 'request'> {
  return {
    async *stream(chunks) {
      let sequence = 0;
      for await (const event of eventsOf(chunks, model, tools)) yield { ...event, sequence_number: sequence++ };
    },
    async whole(chunks) {
      let last: Json = {};
      for await (const event of eventsOf(chunks, model, tools)) last = event;
      return last.response as Json;
    },
  };
}

async function* eventsOf(chunks: AsyncIterable<Chunk>, model: string | undefined, tools: Map<string, Tool>) {
  const response = {
    id: newId('resp'),
    object: 'response',
    created_at: Math.floor(Date.now() / 1000),
    model,
    status: 'in_progress',
    error: null,
    incomplete_details: null,
    usage: null,
  };
  const output: Json[] = [];
  for await (const step of stepsOf(chunks)) {
    if (step.type === 'start') {
      yield { type: 'response.created', response: { ...response, output: [] } };
      yield { type: 'response.in_progress', response: { ...response, output: [] } };
    } else if (step.type === 'end') {
      const reason = INCOMPLETE[step.finish];
      const status = reason ? 'incomplete' : 'completed';
      const ending = { status, incomplete_details: reason ? { reason } : null, output, usage: usageOf(step.tokens) };
      yield { type: `response.${status}`, response: { ...response, ...ending } };
    } else {
      const suffix = `${response.id.slice('resp_'.length)}${step.index}`;
      const events = step.type === 'call' ? callEvents(step.call, suffix, tools) : textEvents(step, suffix);
      for (const event of events) {
        if (event.type === 'response.output_item.done') output.push(event.item as Json);
        yield { ...event, output_index: step.index };
      }
    }
  }
}

const added = (item: Json): Json => ({ type: 'response.output_item.added', item: { ...item, status: 'in_progress' } });
const done = (item: Json): Json => ({ type: 'response.output_item.done', item: { ...item, status: 'completed' } });

function textEvents({ type, kind, text }: Extract<Step, { text: string }>, idSuffix: string): Json[] {
  const { idPrefix, item, part, partEvent, textEvent, position, more } = KINDS[kind];
  const id = `${idPrefix}_${idSuffix}`;
  const where = { item_id: id, ...position };
  if (type === 'open') return [added({ id, ...item([]) }), { type: `${partEvent}.added`, ...where, part: part('') }];
  if (type === 'delta') return [{ type: `${textEvent}.delta`, ...where, ...more, delta: text }];
  return [
    { type: `${textEvent}.done`, ...where, ...more, text },
    { type: `${partEvent}.done`, ...where, part: part(text) },
    done({ id, ...item([part(text)]) }),
  ];
}

function callEvents(call: ToolCall, idSuffix: string, tools: Map<string, Tool>): Json[] {
  const tool = tools.get(call.function.name);
  if (tool?.type === 'tool_search') {
    const item = { type: 'tool_search_call', id: `tsc_${idSuffix}`, call_id: call.id, execution: 'client' };
    return [added({ ...item, arguments: {} }), done({ ...item, arguments: argumentsOf(call) ?? {} })];
  }
  const name = tool?.name ?? call.function.name;
  const names = { call_id: call.id, name, ...(tool?.namespace && { namespace: tool.namespace }) };
  if (tool?.type === 'custom') {
    const item = { type: 'custom_tool_call', id: `ctc_${idSuffix}`, ...names };
    const wrapped = argumentsOf(call)?.input;
    // The descriptions of Codex's custom tools say not to use JSON, which a model may obey.
    const input = typeof wrapped === 'string' ? wrapped : call.function.arguments;
    return [
      added({ ...item, input: '' }),
      { type: 'response.custom_tool_call_input.delta', item_id: item.id, delta: input },
      { type: 'response.custom_tool_call_input.done', item_id: item.id, input },
      done({ ...item, input }),
    ];
  }
  const item = { type: 'function_call', id: `fc_${idSuffix}`, ...names };
  const args = call.function.arguments;
  return [
    added({ ...item, arguments: '' }),
    { type: 'response.function_call_arguments.delta', item_id: item.id, delta: args },
    { type: 'response.function_call_arguments.done', item_id: item.id, name, arguments: args },
    done({ ...item, arguments: args }),
  ];
}

const usageOf = ({ input, cached, output, reasoning }: Tokens): Json => ({
  input_tokens: input,
  input_tokens_details: { cached_tokens: cached },
  output_tokens: output,
  output_tokens_details: { reasoning_tokens: reasoning },
  total_tokens: input + output,
});
