// OpenAI's Responses API.

import { type Answer, addText, costIn, countOf } from '../answer.ts';
import { asObject, asText, objectsIn } from '../json.ts';
import { type Json, TRANSLATED } from '../translation.ts';
import type { PassedApi, WorkerApi } from './api.ts';

/** Codex opens a command's output with its time and an id, which differ at every run. */
const COMMAND_HEADER = /^(Chunk ID|Wall time):.*\n/gm;

const isCall = ({ type }: Json): boolean => asText(type).endsWith('_call');
const isTranslated = ({ id }: Json): boolean => asText(id).startsWith(`rs_${TRANSLATED}`);
const isResult = ({ type }: Json): boolean => asText(type).endsWith('_output');

const itemsOf = ({ input }: Json): Json[] =>
  typeof input === 'string' ? [{ role: 'user', content: input }] : objectsIn(input);

function readEnd(event: Json, answer: Answer): void {
  const response = asObject(event.response);
  const usage = asObject(response.usage);
  const cached = countOf(asObject(usage.input_tokens_details).cached_tokens);
  answer.tokens = { input: countOf(usage.input_tokens), output: countOf(usage.output_tokens), cached };
  answer.reportedUsd = costIn(usage) ?? answer.reportedUsd;
  const { reason } = asObject(response.incomplete_details);
  const isWhole = !reason && event.type === 'response.completed' && (response.status ?? 'completed') === 'completed';
  answer.ending = isWhole ? 'whole' : reason === 'content_filter' ? 'filtered' : 'cut_off';
  answer.isOver = true;
}

function read(event: Json, answer: Answer): void {
  const item = event.type === 'response.output_item.done' ? asObject(event.item) : {};
  if (isCall(item)) answer.calls.push(asText(item.name ?? item.type));
  if (event.type === 'response.output_text.delta') addText(answer, asText(event.delta));
  else answer.otherChars += asText(event.delta).length;
  // A server need not send deltas.
  if (item.type === 'message' && answer.textChars === 0)
    for (const { text, refusal } of objectsIn(item.content)) addText(answer, asText(text ?? refusal));
  if (event.type === 'response.completed' || event.type === 'response.incomplete') readEnd(event, answer);
}

function eventsOf(response: Json): Json[] {
  if (!Array.isArray(response.output)) return [];
  return [
    { type: 'response.created', response: { ...response, status: 'in_progress', output: [] } },
    ...response.output.flatMap((item, output_index) => [
      { type: 'response.output_item.added', output_index, item },
      { type: 'response.output_item.done', output_index, item },
    ]),
    { type: response.status === 'incomplete' ? 'response.incomplete' : 'response.completed', response },
  ];
}

export const responses: WorkerApi & PassedApi = {
  route: '/v1/responses',
  asksForFormat: (body) => (asObject(asObject(body.text).format).type ?? 'text') !== 'text',
  isMainLoop: (body) =>
    objectsIn(body.tools).length > 0 || itemsOf(body).some(({ type }) => type === 'additional_tools'),
  lastExchange(body) {
    const items = itemsOf(body);
    const resultsFrom = items.findLastIndex((item) => !isResult(item)) + 1;
    const ids = items.slice(resultsFrom).map(({ call_id }) => call_id);
    const calls = items.slice(0, resultsFrom).filter((item) => isCall(item) && ids.includes(item.call_id));
    return [...calls.slice(-ids.length), ...items.slice(resultsFrom)].map(
      ({ name, arguments: given, input, output }) => [
        name,
        given ?? input,
        typeof output === 'string' ? output.replace(COMMAND_HEADER, '') : output,
      ],
    );
  },
  withNotice: (body, text) => ({
    ...body,
    input: [...itemsOf(body), { type: 'message', role: 'user', content: [{ type: 'input_text', text }] }],
  }),
  // Codex would retry a 402.
  stopStatus: 400,
  errorEvent: ({ code = 'server_error', message }) => ({
    type: 'response.failed',
    response: { status: 'failed', error: { code, message } },
  }),
  // Codex takes no comment for a sign of life.
  keepAlive: 'event: keepalive\ndata: {"type":"keepalive"}\n\n',
  withoutTranslated: (body) =>
    itemsOf(body).some(isTranslated) ? { ...body, input: itemsOf(body).filter((item) => !isTranslated(item)) } : body,
  read,
  errorIn(event) {
    const { error, status } = asObject(event.response);
    if (event.type === 'response.failed' || status === 'failed')
      return error ? event.response : { message: 'The response failed.' };
    return event.error || event.type === 'error' ? event : undefined;
  },
  isPreamble: ({ type }) => /^(keepalive|response\.(created|queued|in_progress))$/.test(asText(type)),
  eventsOf,
};
