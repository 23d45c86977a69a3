import type { ModelMessage } from 'ai';

/** A prompt, or one model call with the results of its tools. Each is kept or dropped whole. */
export interface Exchange {
  messages: ModelMessage[];
  /** The task's id, on the prompt that holds that task's text. */
  startsTask?: string;
}

/** No tokenizer fits every model, and code runs to about this many bytes a token. */
export const BYTES_PER_TOKEN = 3;

export const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** Drops the oldest exchanges until the rest fit. The task's text and the latest exchange always stay. */
export function trimHistory(history: Exchange[], taskId: string, maxBytes: number): Exchange[] {
  let excess = history.reduce((sum, { messages }) => sum + bytesOf(messages), 0) - maxBytes;
  const kept = history.filter((exchange, at) => {
    if (excess <= 0 || exchange.startsTask === taskId || at === history.length - 1) return true;
    excess -= bytesOf(exchange.messages);
    return false;
  });
  // Many chat templates refuse a conversation that the user does not begin.
  return kept.slice(kept.findIndex(({ messages }) => messages[0]?.role === 'user'));
}

export function truncate(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  return `${text.slice(0, maxChars)}\n[Cut: ${text.length - maxChars} more characters. Ask for a smaller part.]`;
}
