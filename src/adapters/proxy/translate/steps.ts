import { isJsonObject } from '../../../core/util/json.ts';
import type { Chunk, FinishReason, ToolCall } from '../chat/types.ts';
import { jsonIn } from '../json.ts';
import type { Json } from '../translation.ts';

export type TextKind = 'reasoning' | 'text';

export interface Tokens {
  /** Cached tokens included. */
  input: number;
  cached: number;
  output: number;
  reasoning: number;
}

/** An answer as both APIs stream it: in numbered blocks, one at a time. A `close` has its block's whole text. */
export type Step =
  | { type: 'start' }
  | { type: 'open' | 'delta' | 'close'; index: number; kind: TextKind; text: string }
  | { type: 'call'; index: number; call: ToolCall }
  | { type: 'end'; finish: FinishReason; tokens: Tokens };

/** Yields nothing before the first chunk has come, so that a call which fails until then can be retried. */
export async function* stepsOf(chunks: AsyncIterable<Chunk>): AsyncGenerator<Step> {
  let last: Chunk | undefined;
  let open: { index: number; kind: TextKind; text: string } | undefined;
  let blocks = 0;

  function* close(): Generator<Step> {
    if (open) yield { type: 'close', ...open };
    open = undefined;
  }
  function* write(kind: TextKind, text: string | undefined): Generator<Step> {
    if (!text) return;
    if (open?.kind !== kind) {
      yield* close();
      open = { index: blocks++, kind, text: '' };
      yield { type: 'open', ...open };
    }
    open.text += text;
    yield { type: 'delta', ...open, text };
  }

  for await (const chunk of chunks) {
    if (!last) yield { type: 'start' };
    last = chunk;
    const { delta } = chunk.choices[0];
    yield* write('reasoning', delta.reasoning_content);
    yield* write('text', delta.content);
    for (const call of delta.tool_calls ?? []) {
      yield* close();
      yield { type: 'call', index: blocks++, call };
    }
  }
  const finish = last?.choices[0].finish_reason;
  if (!last || !finish) throw new Error('The answer ended with no finish reason.');
  yield* close();
  yield { type: 'end', finish, tokens: tokensOf(last) };
}

function tokensOf({ usage }: Chunk): Tokens {
  const input = usage?.prompt_tokens ?? 0;
  const details = usage?.completion_tokens_details;
  return {
    input,
    cached: Math.min(usage?.prompt_tokens_details?.cached_tokens ?? 0, input),
    output: usage?.completion_tokens ?? 0,
    reasoning: isJsonObject(details) && typeof details.reasoning_tokens === 'number' ? details.reasoning_tokens : 0,
  };
}

/** Returns `undefined` if the model wrote something other than a JSON object. */
export function argumentsOf(call: ToolCall): Json | undefined {
  const parsed = jsonIn(call.function.arguments.trim() || '{}');
  return isJsonObject(parsed) ? parsed : undefined;
}

export const newId = (prefix: string): string => `${prefix}_${crypto.randomUUID().replaceAll('-', '')}`;
