// Changes to a Chat Completions request that some servers need.

import { sha256 } from '../../core/util/hashing.ts';
import { plainContent, REASONING_FIELDS } from './chat/message.ts';
import type { ChatMessage, ChatRequest } from './chat/types.ts';
import { type Failure, numberIn } from './failure.ts';
import { fieldsWhere, without } from './json.ts';
import { OPTIONAL_FIELDS, PROMPT_SIZE, quirksAt } from './providers.ts';

type Mend = (request: ChatRequest) => ChatRequest;

interface Quirk {
  name: string;
  isAskedFor(failure: Failure, sent: ChatRequest): boolean;
  mend: Mend;
}

const LIMITS = ['max_tokens', 'max_completion_tokens'];
const LEAST_LIMIT = 16;
const MESSAGE_FIELDS = ['role', 'content', 'tool_calls', 'tool_call_id', ...REASONING_FIELDS];
const IMAGE_NOTE = { type: 'text', text: '[An image was left out, because this model cannot read it.]' };
/** Google's documented signature for a call that Gemini did not make. */
const NO_SIGNATURE = { google: { thought_signature: 'skip_thought_signature_validator' } };

const LIMIT = /max_(completion_|output_|new_)?tokens|maxOutputTokens|(output|completion) tokens/i;
const UNSUPPORTED =
  /unsupported|not (be )?(support|permit|allow)|n't support|unrecogni[sz]ed|unknown|unexpected|extra (input|field)|only (\S+ ){0,4}(allow|support)|deprecated/i;

const says =
  (...patterns: RegExp[]) =>
  ({ words }: Failure): boolean =>
    patterns.every((pattern) => pattern.test(words));

const refuses = (field: string): Quirk['isAskedFor'] => says(new RegExp(`\\b${field}\\b`), UNSUPPORTED);

const eachMessage =
  (change: (message: ChatMessage) => ChatMessage): Mend =>
  (request) => ({ ...request, messages: request.messages.map(change) });

const renaming =
  (from: string, to: string): Mend =>
  (request) =>
    request[from] === undefined ? request : { [to]: request[from], ...without(request, [from]) };

const shortId = (id: string): string => (/^[a-z0-9]{9}$/i.test(id) ? id : sha256(id).slice(0, 9));

function isLimitTooLarge(failure: Failure): boolean {
  const { kind, words, contextTokens } = failure;
  if (kind !== 'overflow')
    return says(LIMIT, /too (large|big|high)|range|less than|at most|exceed|maximum|<=/i)(failure);
  const prompt = numberIn(words, PROMPT_SIZE);
  const tools = numberIn(words, [/(\d+) (?:of tool input|in the functions)/]) ?? 0;
  return prompt && contextTokens ? prompt + tools < contextTokens : LIMIT.test(words);
}

/** Mends are applied in this order, and a refusal is matched in it too. */
const QUIRKS: Quirk[] = [
  {
    name: 'max_completion_tokens',
    isAskedFor: refuses('max_tokens'),
    mend: renaming('max_tokens', 'max_completion_tokens'),
  },
  {
    name: 'max_tokens',
    isAskedFor: says(/(?<!use .?)max_completion_tokens/i, UNSUPPORTED),
    mend: renaming('max_completion_tokens', 'max_tokens'),
  },
  {
    name: 'least_output_limit',
    isAskedFor: says(LIMIT, /minimum|at least|too (small|low)|greater than|>=/i, /\b16\b/),
    mend(request) {
      const low = LIMITS.filter((name) => typeof request[name] === 'number' && request[name] < LEAST_LIMIT);
      return { ...request, ...Object.fromEntries(low.map((name) => [name, LEAST_LIMIT])) };
    },
  },
  { name: 'no_output_limit', isAskedFor: isLimitTooLarge, mend: (request) => without(request, LIMITS) },
  {
    name: 'short_call_ids',
    isAskedFor: says(/tool.?call.{0,12}\bid|tool_call_id/i, /length|too long|pattern/i),
    mend: eachMessage((message) => ({
      ...message,
      ...(message.tool_call_id && { tool_call_id: shortId(message.tool_call_id) }),
      ...(message.tool_calls && { tool_calls: message.tool_calls.map((call) => ({ ...call, id: shortId(call.id) })) }),
    })),
  },
  {
    name: 'reasoning_required',
    isAskedFor: says(/reasoning_content/, /missing|must be passed|required/i),
    // Kimi takes an empty text for a missing one.
    mend: eachMessage((message) =>
      message.role === 'assistant' && !message.reasoning_content ? { ...message, reasoning_content: ' ' } : message,
    ),
  },
  {
    name: 'signature_required',
    isAskedFor: says(/thought.?signature/i, /missing|required/i),
    mend: eachMessage((message) => {
      const [first, ...rest] = message.tool_calls ?? [];
      return first ? { ...message, tool_calls: [{ extra_content: NO_SIGNATURE, ...first }, ...rest] } : message;
    }),
  },
  ...REASONING_FIELDS.map((field) => ({
    name: field === 'reasoning' ? 'no_message_reasoning' : `no_${field}`,
    isAskedFor: refuses(field),
    mend: eachMessage((message) => without(message, [field])),
  })),
  {
    name: 'no_images',
    isAskedFor: says(/image|vision\b|multi-?modal|content.{0,20}must be a string/i),
    mend: eachMessage((message) => {
      if (!Array.isArray(message.content) || !message.content.some(({ type }) => type === 'image_url')) return message;
      const parts = message.content.map((part) => (part.type === 'image_url' ? IMAGE_NOTE : part));
      return { ...message, content: plainContent(parts) };
    }),
  },
  {
    name: 'no_extra_message_fields',
    isAskedFor: ({ words }, { messages }) =>
      UNSUPPORTED.test(words) &&
      messages.some((message) => Object.keys(without(message, MESSAGE_FIELDS)).some((name) => words.includes(name))),
    mend: eachMessage((message) => fieldsWhere(message, (name) => MESSAGE_FIELDS.includes(name))),
  },
  {
    name: 'no_strict_tools',
    isAskedFor: refuses('strict'),
    mend: (request) => ({
      ...request,
      tools: request.tools?.map((tool) => ({
        ...tool,
        function: tool.function && without(tool.function, ['strict']),
      })),
    }),
  },
  ...OPTIONAL_FIELDS.map((field) => ({
    name: `no_${field}`,
    isAskedFor: refuses(field),
    mend: (request: ChatRequest) => without(request, [field]),
  })),
];

export function withQuirks(request: ChatRequest, url: string, learned: ReadonlySet<string>): ChatRequest {
  const names = new Set([...quirksAt(url), ...learned]);
  return QUIRKS.reduce((mended, { name, mend }) => (names.has(name) ? mend(mended) : mended), request);
}

/**
 * The quirk that a failure asks for, if it would change what was sent. Ask before acting on the failure's kind: an
 * overflow may be only the output limit's, and llama.cpp refuses an image with a 500.
 */
export function quirkFor(failure: Failure, sent: ChatRequest): string | undefined {
  if (!['refused', 'overflow', 'gateway_error'].includes(failure.kind)) return undefined;
  // A quirk is kept, so a passing error must not teach one by a stray word.
  if (failure.kind === 'gateway_error' && !/unsupported|not support/i.test(failure.words)) return undefined;
  return QUIRKS.find(
    ({ name, isAskedFor, mend }) =>
      (failure.kind !== 'overflow' || name === 'no_output_limit') &&
      isAskedFor(failure, sent) &&
      JSON.stringify(mend(sent)) !== JSON.stringify(sent),
  )?.name;
}
