import type { FinishReason, ToolCall } from '../chat/types.ts';
import { type Json, TRANSLATED, type Translation } from '../translation.ts';
import { argumentsOf, newId, stepsOf, type TextKind, type Tokens } from './steps.ts';
import type { ToolName } from './tool-names.ts';

const blockOf = (kind: TextKind, text: string): Json =>
  kind === 'text' ? { type: 'text', text } : { type: 'thinking', thinking: text, signature: TRANSLATED };

const deltaOf = (kind: TextKind, text: string): Json =>
  kind === 'text' ? { type: 'text_delta', text } : { type: 'thinking_delta', thinking: text };

const usageOf = ({ input, cached, output }: Omit<Tokens, 'reasoning'>): Json => ({
  input_tokens: input - cached,
  cache_creation_input_tokens: 0,
  cache_read_input_tokens: cached,
  output_tokens: output,
});

function stopOf(finish: FinishReason, called: boolean): Json {
  const normal = called ? 'tool_use' : 'end_turn';
  const reasons = { stop: normal, tool_calls: normal, length: 'max_tokens', content_filter: 'refusal' };
  return { stop_reason: reasons[finish], stop_sequence: null };
}

export function messagesAnswer(model: string | undefined, tools: Map<string, ToolName>): Omit<Translation, 'request'> {
  const emptyMessage = (): Json => ({
    id: newId('msg'),
    type: 'message',
    role: 'assistant',
    model,
    content: [],
    stop_reason: null,
    stop_sequence: null,
    usage: usageOf({ input: 0, cached: 0, output: 0 }),
  });
  const toolUse = (call: ToolCall) => ({
    type: 'tool_use',
    id: call.id,
    name: tools.get(call.function.name)?.name ?? call.function.name,
    // The input must be an object. This one lacks every required field, and shows the model what it wrote.
    input: argumentsOf(call) ?? { invalid_json: call.function.arguments },
  });

  return {
    async *stream(chunks) {
      let called = false;
      for await (const step of stepsOf(chunks)) {
        if (step.type === 'start') yield { type: 'message_start', message: emptyMessage() };
        else if (step.type === 'end') {
          yield { type: 'message_delta', delta: stopOf(step.finish, called), usage: usageOf(step.tokens) };
          yield { type: 'message_stop' };
        } else if (step.type === 'call') {
          called = true;
          const { index } = step;
          const block = toolUse(step.call);
          const delta = { type: 'input_json_delta', partial_json: JSON.stringify(block.input) };
          yield { type: 'content_block_start', index, content_block: { ...block, input: {} } };
          yield { type: 'content_block_delta', index, delta };
          yield { type: 'content_block_stop', index };
        } else {
          const { type, index, kind, text } = step;
          if (type === 'open') yield { type: 'content_block_start', index, content_block: blockOf(kind, '') };
          if (type === 'delta') yield { type: 'content_block_delta', index, delta: deltaOf(kind, text) };
          if (type === 'close' && kind !== 'text')
            yield { type: 'content_block_delta', index, delta: { type: 'signature_delta', signature: TRANSLATED } };
          if (type === 'close') yield { type: 'content_block_stop', index };
        }
      }
    },

    async whole(chunks) {
      const content: Json[] = [];
      const message = { ...emptyMessage(), content };
      for await (const step of stepsOf(chunks)) {
        if (step.type === 'close') content.push(blockOf(step.kind, step.text));
        if (step.type === 'call') content.push(toolUse(step.call));
        if (step.type === 'end') {
          const called = content.some(({ type }) => type === 'tool_use');
          Object.assign(message, stopOf(step.finish, called), { usage: usageOf(step.tokens) });
        }
      }
      return message;
    },
  };
}
