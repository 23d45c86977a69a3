// Anthropic's Messages API.

import { type Answer, addText, costIn, countOf } from '../answer.ts';
import { asObject, asText, objectsIn } from '../json.ts';
import { type Json, TRANSLATED } from '../translation.ts';
import type { PassedApi, WorkerApi } from './api.ts';

const ENDINGS: Record<string, Answer['ending']> = {
  end_turn: 'whole',
  tool_use: 'whole',
  stop_sequence: 'whole',
  pause_turn: 'whole',
  // Gateways that translate let these through.
  stop: 'whole',
  tool_calls: 'whole',
  length: 'cut_off',
  max_tokens: 'cut_off',
  model_context_window_exceeded: 'cut_off',
  refusal: 'filtered',
};

const blocksOf = (content: unknown): Json[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : objectsIn(content);

const isTranslated = ({ signature }: Json): boolean => signature === TRANSLATED;

/** The opening event has the input's counts, and the closing one may repeat them, correct them or leave them at zero. */
function readUsage(usage: Json, answer: Answer): void {
  const before = answer.tokens;
  const cached = countOf(usage.cache_read_input_tokens) || (before.cached ?? countOf(usage.cache_read_input_tokens));
  const cacheWritten = countOf(usage.cache_creation_input_tokens) || before.cacheWritten;
  const fresh = countOf(usage.input_tokens) || (before.input ?? 0) - (before.cached ?? 0) - (before.cacheWritten ?? 0);
  const input = fresh + (cached ?? 0) + (cacheWritten ?? 0);
  answer.tokens = { input, cached, cacheWritten, output: countOf(usage.output_tokens) ?? before.output };
  answer.reportedUsd = costIn(usage) ?? answer.reportedUsd;
}

function read(event: Json, answer: Answer): void {
  const [block, delta] = [asObject(event.content_block), asObject(event.delta)];
  if (event.type === 'message_start') readUsage(asObject(asObject(event.message).usage), answer);
  if (block.type === 'tool_use') answer.calls.push(asText(block.name));
  addText(answer, asText(delta.text ?? block.text));
  answer.otherChars += asText(delta.partial_json ?? delta.thinking).length;
  if (event.type === 'message_delta') readUsage(asObject(event.usage), answer);
  if (delta.stop_reason) answer.ending = ENDINGS[asText(delta.stop_reason)];
  if (delta.stop_reason === 'tool_use' && answer.calls.length === 0) answer.ending = 'unreadable_call';
  if (event.type === 'message_stop') Object.assign(answer, { ending: answer.ending ?? 'whole', isOver: true });
}

/** A block's start, and the deltas that fill it. */
function opened(block: Json): [start: Json, ...deltas: Json[]] {
  const { type, text, input, thinking, signature } = block;
  if (type === 'text')
    return [
      { ...block, text: '' },
      { type: 'text_delta', text },
    ];
  if (type === 'tool_use')
    return [
      { ...block, input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(input) },
    ];
  if (type !== 'thinking') return [block];
  return [
    { ...block, thinking: '' },
    { type: 'thinking_delta', thinking },
    { type: 'signature_delta', signature },
  ];
}

function eventsOf(message: Json): Json[] {
  const { content, stop_reason, stop_sequence, usage } = message;
  if (!Array.isArray(content)) return [];
  return [
    { type: 'message_start', message: { ...message, content: [], stop_reason: null } },
    ...objectsIn(content)
      .map(opened)
      .flatMap(([content_block, ...deltas], index) => [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
    { type: 'message_delta', delta: { stop_reason, stop_sequence }, usage },
    { type: 'message_stop' },
  ];
}

export const messages: WorkerApi & PassedApi = {
  route: '/v1/messages',
  asksForFormat: (body) => Boolean(asObject(body.output_config).format),
  isMainLoop: ({ tools }, headers) => objectsIn(tools).length > 0 && !headers.has('x-claude-code-agent-id'),
  lastExchange(body) {
    const all = objectsIn(body.messages);
    const spoke = all.findLastIndex(({ role }) => role === 'assistant');
    return all
      .slice(Math.max(0, spoke))
      .flatMap(({ content }) => blocksOf(content))
      .filter(({ type }) => type === 'tool_use' || type === 'tool_result')
      .map(({ name, input, content }) => [name, input, content]);
  },
  withNotice(body, text) {
    const all = objectsIn(body.messages);
    const at = all.findLastIndex(({ role }) => role === 'user');
    const last = { ...all[at], content: [...blocksOf(all[at]?.content), { type: 'text', text }] };
    return at < 0 ? body : { ...body, messages: all.with(at, last) };
  },
  stopStatus: 402,
  errorEvent: (error) => ({ type: 'error', error }),
  keepAlive: 'event: ping\ndata: {"type":"ping"}\n\n',
  withoutTranslated(body) {
    const kept = objectsIn(body.messages).flatMap((message) => {
      if (!blocksOf(message.content).some(isTranslated)) return message;
      const content = blocksOf(message.content).filter((block) => !isTranslated(block));
      return content.length > 0 ? { ...message, content } : [];
    });
    return { ...body, messages: kept };
  },
  read,
  errorIn(event) {
    const reason = asText(asObject(event.delta).stop_reason);
    if (reason && !Object.hasOwn(ENDINGS, reason))
      return { message: `The model stopped early, with stop_reason "${reason}".` };
    return event.error || event.type === 'error' ? event : undefined;
  },
  isPreamble: ({ type }) => type === 'message_start' || type === 'ping',
  eventsOf,
};
