import * as v from 'valibot';
import { type Line, tokens } from '../transcripts.ts';

const Prompt = v.object({
  type: v.literal('user'),
  timestamp: v.string(),
  message: v.object({ content: v.union([v.string(), v.array(v.object({ text: v.optional(v.string(), '') }))]) }),
});

const Call = v.object({
  type: v.literal('assistant'),
  timestamp: v.string(),
  message: v.object({
    id: v.string(),
    // Claude Code writes its own error messages as answers of this model.
    model: v.pipe(v.string(), v.notValue('<synthetic>')),
    usage: v.object({
      input_tokens: tokens,
      cache_creation_input_tokens: tokens,
      cache_read_input_tokens: tokens,
      output_tokens: tokens,
    }),
  }),
});

const TranscriptLine = v.variant('type', [Prompt, Call]);

export function readTranscriptLine(raw: unknown): Line | undefined {
  const { success, output: line } = v.safeParse(TranscriptLine, raw);
  if (!success) return undefined;
  if (line.type === 'user') {
    const { content } = line.message;
    return {
      at: line.timestamp,
      prompt: typeof content === 'string' ? content : content.map(({ text }) => text).join('\n'),
    };
  }
  const { id, usage } = line.message;
  const input = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
  return { at: line.timestamp, call: id, input, output: usage.output_tokens };
}
