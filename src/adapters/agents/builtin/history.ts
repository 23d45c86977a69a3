import type { ModelMessage } from 'ai';
import { isJsonObject } from '../../../core/util/json.ts';
import { truncate } from '../../../core/util/text.ts';

export interface Call {
  toolCallId: string;
  toolName: string;
  input: unknown;
}

/** A prompt, or one answer with the results of its tools. Each is kept or dropped whole. */
export interface Exchange {
  role: 'user' | 'assistant';
  text: string;
  calls: (Call & { output: string })[];
  /** The task's id, on the prompt that holds that task's text. */
  startsTask?: string;
}

/** A shorter text would tell the model nothing. */
export const MIN_CHARS = 200;

export const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

export function messagesOf({ role, text, calls }: Exchange): ModelMessage[] {
  if (calls.length === 0) return [{ role, content: text }];
  const asked = calls.map(({ output: _, ...call }) => ({ type: 'tool-call' as const, ...call }));
  const results = calls.map(({ input: _, output: value, ...call }) => ({
    type: 'tool-result' as const,
    ...call,
    output: { type: 'text' as const, value },
  }));
  return [
    { role: 'assistant', content: [{ type: 'text', text }, ...asked] },
    { role: 'tool', content: results },
  ];
}

export const sizeOf = (exchanges: Exchange[]): number =>
  exchanges.reduce((sum, exchange) => sum + bytesOf(messagesOf(exchange)), 0);

/** Drops the oldest exchanges until the rest fit. The task's text and the latest exchange always stay. */
export function trimHistory(history: Exchange[], taskId: string, maxBytes: number): Exchange[] {
  let excess = sizeOf(history) - maxBytes;
  const kept = history.filter((exchange, at) => {
    if (excess <= 0 || exchange.startsTask === taskId || at === history.length - 1) return true;
    excess -= sizeOf([exchange]);
    return false;
  });
  // Many chat templates refuse a conversation that the user does not begin.
  return kept.slice(kept.findIndex(({ role }) => role === 'user'));
}

function cut(text: string, maxChars: number, advice: string): string {
  if (text.length <= maxChars) return text;
  return `${truncate(text, maxChars)}\n[Cut: ${text.length - maxChars} more characters. ${advice}]`;
}

export const cutOutput = (text: string, maxChars: number): string => cut(text, maxChars, 'Ask for a smaller part.');

function shorten({ role, text, calls }: Exchange, maxChars: number): Exchange {
  const cutText = (whole: string): string => cut(whole, maxChars, 'They do not fit your context.');
  const cutInput = (value: unknown): unknown => {
    if (typeof value === 'string') return cutText(value);
    if (Array.isArray(value)) return value.map(cutInput);
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, cutInput(inner)]));
  };
  return {
    role,
    text: cutText(text),
    calls: calls.map((call) => ({ ...call, input: cutInput(call.input), output: cutOutput(call.output, maxChars) })),
  };
}

/** Cuts the latest exchange until the history fits: first its long texts, then its last calls. Never cuts a task. */
export function cutLatest(history: Exchange[], maxBytes: number): Exchange[] {
  const [earlier, latest] = [history.slice(0, -1), history.at(-1)];
  if (!latest || latest.startsTask) return history;
  const room = maxBytes - sizeOf(earlier);
  let shortened = latest;
  for (let maxChars = Math.max(room, MIN_CHARS + 1); sizeOf([shortened]) > room && maxChars > MIN_CHARS; ) {
    maxChars = Math.max(MIN_CHARS, Math.floor(maxChars * 0.8));
    shortened = shorten(latest, maxChars);
  }
  const { calls } = shortened;
  for (let count = calls.length - 1; sizeOf([shortened]) > room && count > 0; count--) {
    const note = `\n[Cut: ${calls.length - count} more calls were made. They do not fit your context.]`;
    const shown = calls
      .slice(0, count)
      .map((call, at) => (at < count - 1 ? call : { ...call, output: call.output + note }));
    shortened = { ...shortened, calls: shown };
  }
  return [...earlier, shortened];
}
