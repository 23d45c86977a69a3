// Tool calls that a model wrote as text, which happens where the server's template does not parse them.

import { isJsonObject } from '../../../core/util/json.ts';
import { withoutWhitespace } from '../../../core/util/text.ts';
import { asObject, jsonIn, without } from '../json.ts';
import type { DraftCall } from './calls.ts';
import { objectText } from './message.ts';
import { thinkSplitter } from './think.ts';
import type { ChatTool } from './types.ts';

const MOST_HELD = 1024 * 1024;
/** Longer text is held without another look, since looking at every piece would take quadratic time. */
const MOST_RECHECKED = 4096;
const HEAD_CHARS = 200;

// How a call begins, without its white space. JSON counts only at the start of the text, and a tag anywhere.
const TAG_STARTS = ['<tool_call>{', '<tool_call><function=', '<function='];
const JSON_STARTS = ['', '[', '```', '```[', '```json', '```json['].flatMap((before) =>
  ['{"name":', '{"arguments":', '{"parameters":', '{"type":"function"'].map((start) => before + start),
);
const STARTS = [...TAG_STARTS, ...JSON_STARTS];

const headOf = (text: string): string => withoutWhitespace(text.slice(0, HEAD_CHARS));
const begins = (text: string, starts: string[]): boolean => starts.some((start) => headOf(text).startsWith(start));
const mayBegin = (text: string, starts: string[]): boolean =>
  begins(text, starts) || (text.length < HEAD_CHARS && starts.some((start) => start.startsWith(headOf(text))));

function jsonCall(value: unknown, isTagged = false): DraftCall | undefined {
  if (isJsonObject(value) && value.type === 'function' && value.function) return jsonCall(value.function, isTagged);
  if (!isJsonObject(value) || typeof value.name !== 'string') return undefined;
  const given = value.arguments ?? value.parameters;
  const others = Object.keys(without(value, ['name', 'arguments', 'parameters', 'type', 'id']));
  const text = others.length === 0 && (given || isTagged) ? objectText(given) : undefined;
  return text === undefined ? undefined : { name: value.name, arguments: text };
}

/** Qwen's form. Its values have no quotes, so only the tool's schema tells a string from JSON. */
function functionCall(text: string, tools: ChatTool[]): DraftCall | undefined {
  const [, name, body = ''] = /^<function=([\w.-]+)>(.*)<\/function>$/s.exec(text) ?? [];
  const parameters = body.split('</parameter>');
  if (!name || parameters.pop()?.trim()) return undefined;
  const schema = asObject(tools.find((tool) => tool.function.name === name)?.function.parameters);
  const entries = [];
  for (const parameter of parameters) {
    const [, key, value = ''] = /^\s*<parameter=([^>]+)>\n?(.*?)\n?$/s.exec(parameter) ?? [];
    if (!key) return undefined;
    const isString = [asObject(asObject(schema.properties)[key]).type].flat().includes('string');
    entries.push([key, isString ? value : (jsonIn(value.replace(/^(True|False)$/, (v) => v.toLowerCase())) ?? value)]);
  }
  return { name, arguments: JSON.stringify(Object.fromEntries(entries)) };
}

/** The calls that are the whole of a text. */
function callsIn(whole: string, tools: ChatTool[]): DraftCall[] | undefined {
  const text = whole.trim();
  let calls: (DraftCall | undefined)[];
  if (text.startsWith('<')) {
    const inner = text.replace(/^<tool_call>|<\/tool_call>$/g, '');
    const bodies = jsonIn(inner)
      ? [inner]
      : inner.split(/<\/tool_call>\s*<tool_call>|(?<=<\/function>)\s*(?=<function=)/);
    calls = bodies.map((body) => functionCall(body.trim(), tools) ?? jsonCall(jsonIn(body), true));
  } else {
    calls = [jsonIn(/^```(?:json)?(.*)```$/s.exec(text)?.[1] ?? text)].flat().map((value) => jsonCall(value));
  }
  return calls.length > 0 && calls.every((call) => call !== undefined) ? calls : undefined;
}

/** Models' own markup for a call, at the start of a line: Llama's, Kimi's, DeepSeek's and MiniMax's. */
const MARKUP = /^[ \t]*(<\|python_tag\|>|<\|tool_calls_section_begin\|>|<｜tool▁calls▁begin｜>|<minimax:tool_call>)/m;
const OPENS_WITH_CALL =
  /^(<tool_call>\s*([{[<]|[\w.-]+\s*[<({]|$)|<function=[\w.-]+>\s*([<{]|$)|\[TOOL_CALLS\]\s*(\[|[\w.-]+[[{]))/;

/**
 * Whether an answer is, or ends in, a tool call written as text, even a malformed one or one of an unknown tool. A block of
 * JSON after some prose could be an example, so it counts only if it calls a tool that `isOffered`.
 */
export function looksLikeToolCall(text: string, isOffered: (name: string) => boolean = () => false): boolean {
  const answer = thinkSplitter()(text, true).content.trim();
  const lastBlock = answer.endsWith('```')
    ? answer.slice(Math.max(0, answer.lastIndexOf('```', answer.length - 4)))
    : '';
  return (
    callsIn(answer, []) !== undefined ||
    callsIn(lastBlock, [])?.every(({ name }) => isOffered(name)) ||
    OPENS_WITH_CALL.test(answer) ||
    MARKUP.test(answer) ||
    (/^<tool_call>/m.test(answer) && answer.endsWith('</tool_call>'))
  );
}

export interface CallHolder {
  /** Returns the text that can no longer be part of a call. */
  add(piece: string): string;
  /** Returns what is still held, and the calls that it is, if it is only calls of offered tools. */
  end(): { text: string; calls?: DraftCall[] };
}

export function callHolder(tools: ChatTool[]): CallHolder {
  const isOffered = (name: string): boolean => tools.some((tool) => tool.function.name === name);
  let held = '';
  let isAtStart = true;
  let isOff = tools.length === 0;

  function isRuledOut(): boolean {
    if (held.length > MOST_RECHECKED) return held.length > MOST_HELD;
    const name = /^[^{]*?(?:\{"name":"|<function=)([^">]*)[">]/.exec(headOf(held))?.[1];
    if (name !== undefined && !isOffered(name)) return true;
    const wordAfter = [...held.matchAll(/[}\]>`]\s*\p{L}/gu)].at(-1);
    return wordAfter !== undefined && callsIn(held.slice(0, wordAfter.index + 1), tools) !== undefined;
  }

  /** Where the text that may be a call starts. */
  function startOfCall(): number {
    if (isAtStart && mayBegin(held, STARTS)) return 0;
    isAtStart = false;
    for (const { index } of held.matchAll(/<(?=[tf]|$)/g)) if (mayBegin(held.slice(index), TAG_STARTS)) return index;
    return held.length;
  }

  function release(chars: number): string {
    const text = held.slice(0, chars);
    held = held.slice(chars);
    return text;
  }

  return {
    add(piece) {
      const isLong = held.length > MOST_RECHECKED;
      held += piece;
      if (isOff) return release(held.length);
      const text = isLong ? '' : release(startOfCall());
      // After one that is no clear call, running the later ones would do only part of what the model meant.
      isOff = isRuledOut();
      return isOff ? text + release(held.length) : text;
    },
    end() {
      const calls = callsIn(held, tools);
      return { text: held, calls: calls?.every(({ name }) => isOffered(name)) ? calls : undefined };
    },
  };
}
