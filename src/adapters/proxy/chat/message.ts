import { isJsonObject } from '../../../core/util/json.ts';
import { asText, jsonIn, objectsIn } from '../json.ts';
import type { ContentPart } from './types.ts';

export const REASONING_TEXTS = ['reasoning_content', 'reasoning'];
export const REASONING_LISTS = ['reasoning_details', 'thinking_blocks'];
export const REASONING_FIELDS = [...REASONING_TEXTS, ...REASONING_LISTS];

/**
 * The key, on an answer's last chunk, of the reasoning texts under the server's own names. A chunk's
 * `reasoning_content` may have had another name, or been a `<think>` block. A symbol stays out of JSON.
 */
export const REASONING_AS_SENT = Symbol('reasoning as sent');
export type ReasoningAsSent = { [REASONING_AS_SENT]?: Record<string, string> };

export function partsOf(content: unknown): ContentPart[] {
  const parts = [content].flat().map((part) => (typeof part === 'string' ? { type: 'text', text: part } : part));
  return objectsIn(parts) as ContentPart[];
}

export const isText = (part: ContentPart): boolean => typeof (part.text ?? part.refusal) === 'string';

export const textOf = (content: unknown, between = ''): string =>
  partsOf(content)
    .map((part) => asText(part.text ?? part.refusal))
    .filter(Boolean)
    .join(between);

/** A string, unless there is more than text. */
export const plainContent = (parts: ContentPart[]): string | ContentPart[] =>
  parts.every(isText) ? textOf(parts, '\n\n') : parts;

export const isObjectText = (text: string): boolean => isJsonObject(jsonIn(text));

/** A call's arguments as a JSON object's text, if they have one clear meaning. */
export function objectText(given: unknown): string | undefined {
  const text = typeof given === 'string' ? given : JSON.stringify(given ?? {});
  const value = jsonIn(text);
  if (isJsonObject(value)) return text;
  if (!text.trim() || value === null) return '{}';
  return typeof value === 'string' && isObjectText(value) ? value : undefined;
}
