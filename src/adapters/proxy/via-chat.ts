// A call to a gateway that speaks Chat Completions, from a worker that speaks any API.

import * as v from 'valibot';
import type { ModelApi } from '../../core/config/agents.ts';
import { parseInput } from '../../core/operations/operation.ts';
import type { Gateway } from '../../core/policy/guard.ts';
import { type Answer, addText, costIn, tokensOf } from './answer.ts';
import { type Cost, readChunks } from './chat/answer.ts';
import { strictHistory } from './chat/history.ts';
import type { ReasoningLog } from './chat/reasoning.ts';
import type { ChatRequest, Chunk, FinishReason } from './chat/types.ts';
import { wholeAnswer } from './chat/whole.ts';
import type { ServerEvent } from './events.ts';
import { type Exchange, eventOf } from './exchange.ts';
import { withQuirks } from './quirks.ts';
import { translateMessages } from './translate/messages.ts';
import { translateResponses } from './translate/responses.ts';
import type { Json, Translate } from './translation.ts';

const ENDINGS: Record<FinishReason, Answer['ending']> = {
  stop: 'whole',
  tool_calls: 'whole',
  length: 'cut_off',
  content_filter: 'filtered',
};

const named = v.looseObject({ name: v.string() });

const ChatBody = v.looseObject({
  messages: v.array(
    v.looseObject({
      role: v.string(),
      content: v.nullish(v.union([v.string(), v.array(v.looseObject({ type: v.string() }))])),
      tool_calls: v.nullish(v.array(v.looseObject({ id: v.string(), function: named }))),
    }),
  ),
  tools: v.nullish(v.array(v.looseObject({ function: named }))),
  n: v.nullish(v.literal(1, 'must be 1: the proxy passes on one answer')),
});

const untranslated: Translate = (body) => {
  parseInput(ChatBody, body);
  return { request: body as ChatRequest, stream: (chunks) => chunks, whole: wholeAnswer };
};

const TRANSLATE: Record<ModelApi, Translate> = {
  chat: untranslated,
  messages: translateMessages,
  responses: translateResponses,
};

/** Notes each chunk in the answer. The last gets estimates for missing counts, since an agent compacts by them. */
async function* observed(chunks: AsyncIterable<Chunk>, request: ChatRequest, answer: Answer): AsyncGenerator<Chunk> {
  for await (const chunk of chunks) {
    const [{ delta, finish_reason }] = chunk.choices;
    addText(answer, delta.content);
    answer.otherChars += delta.reasoning_content?.length ?? 0;
    answer.calls.push(...(delta.tool_calls ?? []).map((call) => call.function.name));
    if (!finish_reason) {
      yield chunk;
      continue;
    }
    const { usage } = chunk;
    answer.ending = chunk.unreadable_call ? 'unreadable_call' : ENDINGS[finish_reason];
    answer.isOver = true;
    const { input, output } = tokensOf(answer, request);
    yield {
      ...chunk,
      usage: { ...usage, prompt_tokens: input, completion_tokens: output, total_tokens: input + output },
    };
  }
}

function noteCost(answer: Answer, { usage, callChars }: Cost): void {
  answer.otherChars += callChars;
  if (!usage) return;
  answer.tokens = {
    input: usage.prompt_tokens,
    output: usage.completion_tokens,
    cached: usage.prompt_tokens_details?.cached_tokens,
  };
  answer.reportedUsd = costIn(usage) ?? answer.reportedUsd;
}

export function viaChat(
  api: ModelApi,
  body: Json,
  gateway: Gateway,
  reasoning: ReasoningLog,
  quirks: ReadonlySet<string>,
): Exchange & { request: ChatRequest } {
  const translation = TRANSLATE[api](body);
  const { stream, stream_options, messages } = translation.request;
  const source = `${gateway.url} ${body.model}`;
  const request = withQuirks(
    {
      ...translation.request,
      messages: strictHistory(reasoning.restore(messages, source)),
      ...(stream && { stream_options: { ...(stream_options as Json), include_usage: true } }),
    },
    gateway.url,
    quirks,
  );

  async function* relay(response: Response, answer: Answer): AsyncGenerator<ServerEvent> {
    const read = readChunks(response, request, reasoning.has, (cost) => noteCost(answer, cost));
    const chunks = observed(reasoning.record(read, source), request, answer);
    if (!stream) return yield { event: 'json', data: JSON.stringify(await translation.whole(chunks)) };
    for await (const event of translation.stream(chunks)) yield eventOf(event);
    if (api === 'chat') yield { data: '[DONE]' };
  }

  return { request, relay };
}
