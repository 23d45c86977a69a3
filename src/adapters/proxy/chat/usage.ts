import { asObject, without } from '../json.ts';
import type { ChatUsage } from './types.ts';

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

/** Returns undefined unless both counts make sense. Servers that do not count send zeros. */
export function readUsage(given: unknown): ChatUsage | undefined {
  const usage = asObject(given);
  const prompt = usage.prompt_tokens ?? usage.input_tokens;
  const completion = usage.completion_tokens ?? usage.output_tokens;
  if (!isCount(prompt) || !isCount(completion) || prompt + completion === 0) return undefined;
  const { cached_tokens, ...details } = asObject(usage.prompt_tokens_details);
  const cached = [cached_tokens, usage.prompt_cache_hit_tokens, usage.cached_tokens].find(
    (count) => isCount(count) && count <= prompt,
  ) as number | undefined;
  const { cost, total_tokens: total } = usage;
  return {
    ...without(usage, ['prompt_tokens_details', 'cost']),
    prompt_tokens: prompt,
    // Gemini bills its thinking as output, but counts it only in the total.
    completion_tokens: isCount(total) ? Math.max(completion, total - prompt) : completion,
    ...(cached !== undefined && { prompt_tokens_details: { ...details, cached_tokens: cached } }),
    ...(typeof cost === 'number' && Number.isFinite(cost) && cost >= 0 && { cost }),
  };
}
