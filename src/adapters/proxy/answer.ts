// What the proxy learns of a model's answer as it passes. Only the start of the text is kept.

import { asObject } from './json.ts';
import type { Json } from './translation.ts';

const KEPT_CHARS = 64 * 1024;
/** The usual rule of thumb, for a server that reports no usage. */
const CHARS_PER_TOKEN = 4;
const TOKENS_PER_IMAGE = 1500;
/** A longer string with no space at its start is an image or a file, whose length says nothing of its tokens. */
const ENCODED = /^(data:\S{1,100};base64,)?[\w+/=]{1000}/;

export interface Tokens {
  /** Cached tokens included. */
  input: number;
  output: number;
  cached?: number;
  cacheWritten?: number;
}

export interface Answer {
  text: string;
  textChars: number;
  /** Of reasoning and of tools' arguments. */
  otherChars: number;
  /** The names of the tools that it calls. */
  calls: string[];
  ending?: 'whole' | 'cut_off' | 'filtered' | 'unreadable_call';
  /** Set by the last event, before that is passed on. */
  isOver?: true;
  tokens: Partial<Tokens>;
  /** The cost, in the gateway's own report. */
  reportedUsd?: number;
}

export const newAnswer = (): Answer => ({ text: '', textChars: 0, otherChars: 0, calls: [], tokens: {} });

export function addText(answer: Answer, text = ''): void {
  answer.textChars += text.length;
  if (answer.text.length < KEPT_CHARS) answer.text += text;
}

export const countOf = (value: unknown): number | undefined =>
  Number.isSafeInteger(value) && Number(value) >= 0 ? Number(value) : undefined;

export const dollarsOf = (value: unknown): number | undefined =>
  Number.isFinite(value) && Number(value) >= 0 ? Number(value) : undefined;

/** With the user's own provider key, OpenRouter's `cost` is only its fee, and the provider bills the rest. */
export function costIn({ cost, is_byok, cost_details }: Json): number | undefined {
  const upstream = is_byok === true ? dollarsOf(asObject(cost_details).upstream_inference_cost) : undefined;
  return upstream === undefined ? dollarsOf(cost) : upstream + (dollarsOf(cost) ?? 0);
}

export function estimateInput(request: Json): number {
  let images = 0;
  const text = JSON.stringify(request, (_, value) =>
    typeof value === 'string' && ENCODED.test(value) ? ++images : value,
  );
  return Math.ceil(text.length / CHARS_PER_TOKEN) + images * TOKENS_PER_IMAGE;
}

/** The reported tokens, with estimates for those that are missing. Some gateways report zero for what they do not know. */
export function tokensOf(answer: Answer, request: Json): Tokens & { estimated?: true } {
  const { input: reportedInput, output: reportedOutput, ...cache } = answer.tokens;
  const written = Math.ceil((answer.textChars + answer.otherChars) / CHARS_PER_TOKEN);
  // An answer that was broken off has only the count that it opened with.
  const isOutputKnown =
    answer.ending !== undefined && reportedOutput !== undefined && (reportedOutput > 0 || written === 0);
  const input = reportedInput || estimateInput(request);
  const output = isOutputKnown ? reportedOutput : Math.max(written, reportedOutput ?? 0);
  const cached = cache.cached && Math.min(cache.cached, input);
  return { ...cache, input, output, cached, estimated: reportedInput && isOutputKnown ? undefined : true };
}
