// Reads a Chat Completions answer, streamed or not, and takes whatever has one clear meaning.

import { isJsonObject } from '../../../core/util/json.ts';
import { readEvents, type ServerEvent } from '../events.ts';
import { brokenAnswer, failureOf, GatewayError } from '../failure.ts';
import { asObject, asText, jsonIn, objectsIn, without, withoutEmpty } from '../json.ts';
import type { Json } from '../translation.ts';
import { addPiece, type DraftCall, newCallId } from './calls.ts';
import { isObjectText, objectText, partsOf, REASONING_AS_SENT, REASONING_TEXTS, textOf } from './message.ts';
import { callHolder } from './text-calls.ts';
import { thinkSplitter } from './think.ts';
import type { ChatRequest, ChatTool, ChatUsage, Chunk, FinishReason, ToolCall } from './types.ts';
import { readUsage } from './usage.ts';
import { addDelta } from './whole.ts';

export { looksLikeToolCall } from './text-calls.ts';

/** Any other reason is a failure, so that an unfinished answer never counts as finished. */
const FINISH_REASONS: [RegExp, FinishReason][] = [
  [/^(stop|stop_sequence|end_turn|end|eos|eos_token|completed?)$/i, 'stop'],
  [/^(tool_calls?|tool_use|function_call)$/i, 'tool_calls'],
  [/^(length|model_length|max_tokens|max_output_tokens)$/i, 'length'],
  [/^(content_filter|safety|sensitive|recitation|refusal|prohibited_content)\b/i, 'content_filter'],
];
const READ_FIELDS = ['role', 'content', 'refusal', 'tool_calls', 'function_call', ...REASONING_TEXTS];

const failed = (error: unknown): GatewayError => new GatewayError(failureOf(undefined, JSON.stringify(error)));
const notChat = (words = ''): GatewayError =>
  new GatewayError({ kind: 'no_route', words: `The answer is not in the Chat Completions API. ${words}`.trim() });
const isError = (error: unknown): boolean => Boolean(error) && Object.keys(withoutEmpty(Object(error))).length > 0;

/** Returns undefined for an event that only keeps the connection open. */
function bodyOf({ event, data }: ServerEvent, value: unknown): Json | undefined {
  if (event === 'error') throw new GatewayError(failureOf(undefined, data));
  if (/^(ping|keep-?alive|)$/i.test(data.trim()) || event === 'ping') return undefined;
  const [body] = objectsIn(value);
  if (!body && event !== 'json') throw brokenAnswer('The gateway sent a chunk that is cut short or malformed.');
  const { error, x_groq, object, type, success, choices, message, detail } = body ?? {};
  if ([error, asObject(x_groq).error].some(isError) || [object, type].includes('error') || success === false) {
    throw failed(value);
  }
  if (choices !== undefined) return body;
  const failure = asText(message) || detail ? failureOf(undefined, data) : undefined;
  if (failure && (event !== 'json' || failure.kind !== 'gateway_error')) throw new GatewayError(failure);
  if (event === 'json') throw notChat(failure?.words);
  return body;
}

function finishOf({ error, finish_reason }: Json): FinishReason | undefined {
  if (isError(error)) throw failed({ error });
  const reason = asText(finish_reason);
  if (!reason || reason === 'null') return undefined;
  const finish = FINISH_REASONS.find(([names]) => names.test(reason))?.[1];
  if (!finish) throw failed({ message: `The model stopped early, with finish_reason "${reason}".` });
  return finish;
}

const reasoningOf = (delta: Json): string =>
  REASONING_TEXTS.map((name) => asText(delta[name])).find(Boolean) ??
  [
    ...objectsIn(delta.reasoning_details).map(({ text, summary }) => asText(text ?? summary)),
    ...partsOf(delta.content).map(({ thinking }) => textOf(thinking)),
  ].join('');

function callPieces({ tool_calls, function_call }: Json, isWhole: boolean): Json[] {
  const pieces = objectsIn(tool_calls).map((call, index) => (isWhole ? { ...call, index } : call));
  return pieces.length === 0 && isJsonObject(function_call) ? [{ function: function_call }] : pieces;
}

/** What one chunk shows of the answer's cost. It is told at once, since the answer may fail while its calls are held. */
export interface Cost {
  usage?: ChatUsage;
  callChars: number;
}

function costOf(body: Json): Cost {
  const [choice = {}] = objectsIn(body.choices);
  const texts = callPieces(asObject(choice.delta ?? choice.message), false).map((piece) =>
    asText(asObject(piece.function).arguments),
  );
  return {
    usage: [body.usage, asObject(body.x_groq).usage, choice.usage].map(readUsage).find(Boolean),
    callChars: texts.join('').length,
  };
}

function finishCalls(drafts: DraftCall[], request: ChatRequest, isIdTaken: (id: string) => boolean): ToolCall[] {
  const taken = new Set(request.messages.flatMap(({ tool_calls }) => objectsIn(tool_calls).map(({ id }) => id)));
  return drafts.map(({ id: given, name, arguments: text, extra }, index) => {
    const id = given && !taken.has(given) && !isIdTaken(given) ? given : newCallId();
    taken.add(id);
    // Malformed arguments go to the agent, which tells the model what is wrong with them.
    return { ...extra, index, id, type: 'function', function: { name, arguments: objectText(text) ?? text } };
  });
}

/** Yields nothing until there is something to pass on, so the call can be retried until then. Throws GatewayError. */
export async function* readChunks(
  response: Response,
  request: ChatRequest,
  isIdTaken: (id: string) => boolean,
  onCost?: (cost: Cost) => void,
): AsyncGenerator<Chunk> {
  const tools = objectsIn(request.tools).filter((tool) => asObject(tool.function).name) as ChatTool[];
  const names = tools.map((tool) => tool.function.name);
  const hasFormat = (asObject(request.response_format).type ?? 'text') !== 'text';
  const holder = callHolder(hasFormat || request.tool_choice === 'none' ? [] : tools);
  const splitThink = thinkSplitter();
  const reasoningAsSent: Record<string, string> = {};
  let drafts: DraftCall[] = [];
  let finish: FinishReason | undefined;
  let usage: ChatUsage | undefined;
  let [isDone, hasChoice, hasDelta] = [false, false, false];
  // Fields that bridged does not read. A delta's wait for the next chunk that is yielded.
  let [bodyFields, choiceFields, deltaFields]: [Json, Json, Json] = [{}, {}, { role: 'assistant' }];

  function chunkOf(fields: Json, finish_reason: FinishReason | null = null): Chunk {
    const delta = { ...deltaFields, ...withoutEmpty(fields) };
    deltaFields = {};
    const choice = { ...choiceFields, index: 0 as const, delta, finish_reason };
    return { ...bodyFields, object: 'chat.completion.chunk', choices: [choice] };
  }

  for await (const event of readEvents(response)) {
    isDone = event.data.trim() === '[DONE]';
    if (isDone) break;
    const value = jsonIn(event.data);
    const cost = costOf(asObject(value));
    onCost?.(cost);
    usage = cost.usage ?? usage;
    const body = bodyOf(event, value);
    if (!body) continue;
    const choice = objectsIn(body.choices).find(({ index }) => !index || !(Number(request.n) > 1));
    bodyFields = { ...bodyFields, ...withoutEmpty(without(body, ['choices', 'usage', 'error'])) };
    if (!choice) continue;
    finish = finishOf(choice) ?? finish;
    // After deltas, a `message` only repeats them.
    const isWhole: boolean = isJsonObject(choice.message) && (event.event === 'json' || !(hasDelta || choice.delta));
    const delta = asObject(isWhole ? choice.message : choice.delta);
    [hasChoice, hasDelta, isDone] = [true, hasDelta || !isWhole, isWhole && event.event === 'json'];
    choiceFields = withoutEmpty(without(choice, ['delta', 'message', 'usage', 'error']));
    deltaFields = addDelta(deltaFields, withoutEmpty(without(delta, READ_FIELDS)));
    for (const piece of callPieces(delta, isWhole)) addPiece(drafts, piece, names);
    for (const name of REASONING_TEXTS) {
      if (typeof delta[name] === 'string') reasoningAsSent[name] = (reasoningAsSent[name] ?? '') + delta[name];
    }
    const thought = splitThink(textOf(delta.content) + asText(delta.refusal));
    const [reasoning_content, content] = [reasoningOf(delta) + thought.reasoning, holder.add(thought.content)];
    if (reasoning_content || content) yield chunkOf({ reasoning_content, content });
  }

  // The events of the other APIs have a type.
  if (!hasChoice) throw bodyFields.type ? notChat() : brokenAnswer('The gateway ended its answer with nothing in it.');
  if (!finish && (!isDone || drafts.some((call) => objectText(call.arguments) === undefined))) {
    throw brokenAnswer('The gateway ended its answer before the model had finished.');
  }
  const thought = splitThink('', true);
  let content = holder.add(thought.content);
  const held = holder.end();
  // Beside real calls, one in the text is likely to be a copy.
  if (held.calls && drafts.length === 0) drafts = held.calls;
  else content += held.text;
  if (thought.reasoning || content) yield chunkOf({ reasoning_content: thought.reasoning, content });

  const isCut = finish === 'length' || finish === 'content_filter';
  const whole = drafts.filter((call) => !isCut || isObjectText(call.arguments));
  const named = whole.filter(({ name }) => name);
  if (named.length > 0) yield chunkOf({ tool_calls: finishCalls(named, request, isIdTaken) });
  yield {
    ...chunkOf({}, isCut ? finish : named.length > 0 ? 'tool_calls' : 'stop'),
    ...(usage && { usage }),
    ...((named.length < whole.length || (finish === 'tool_calls' && named.length === 0)) && { unreadable_call: true }),
    ...(Object.keys(reasoningAsSent).length > 0 && { [REASONING_AS_SENT]: reasoningAsSent }),
  };
}
