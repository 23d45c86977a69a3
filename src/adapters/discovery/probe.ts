// One small model call, to learn whether a worker's calls would work.

import type { ModelApi } from '../../core/config/agents.ts';
import type { Gateway } from '../../core/policy/guard.ts';
import type { Answer } from '../proxy/answer.ts';
import { type Failure, GatewayError } from '../proxy/failure.ts';
import type { Network, Outgoing } from '../proxy/network/network.ts';
import type { Json } from '../proxy/translation.ts';
import { openUpstream } from '../proxy/upstream.ts';
import { endpointsOf } from '../proxy/urls.ts';
import { failureIn, noAnswerIn, request } from './request.ts';

/** A local server may have to load the model first, and the model may think before it answers. */
const DEADLINE_MS = 120_000;
/** Room for a model that reasons, within a window of 4,096 tokens. */
const OUTPUT_LIMIT = 2048;
/** The least that every provider accepts. */
const LEAST_OUTPUT = 16;
/** The Messages API must have a limit. */
const FALLBACK_MESSAGES_LIMIT = 256;

const TOOL = { name: 'bridge_reply', description: 'Sends the result of your task.' };
const INPUT = { type: 'object', properties: { result: { type: 'string' } }, required: ['result'] };
const ASK_FOR_CALL = [{ role: 'user', content: `Call the tool ${TOOL.name} now, with the result "hello".` }];
const GREETING = [{ role: 'user', content: 'Hi' }];

export const API_NAMES: Record<ModelApi, string> = {
  messages: 'the Anthropic Messages API',
  responses: "OpenAI's Responses API",
  chat: "OpenAI's Chat Completions",
};

const FORMS: Record<ModelApi, { body(messages: Json[], limit?: number): Json; tool: Json; sign: RegExp }> = {
  messages: {
    body: (messages, limit = FALLBACK_MESSAGES_LIMIT) => ({ messages, max_tokens: limit }),
    tool: { ...TOOL, input_schema: INPUT },
    sign: /"type":\s*"message(_start)?"/,
  },
  responses: {
    body: (messages, limit) => ({
      input: messages.map(({ role, content }) => ({
        type: 'message',
        role,
        content: [{ type: 'input_text', text: content }],
      })),
      max_output_tokens: limit,
      store: false,
    }),
    tool: { type: 'function', ...TOOL, parameters: INPUT },
    sign: /"(type|object)":\s*"response[."]/,
  },
  chat: {
    body: (messages, limit) => ({ messages, max_tokens: limit }),
    tool: { type: 'function', function: { ...TOOL, parameters: INPUT } },
    sign: /"choices"/,
  },
};

export interface Probe {
  failure?: Failure;
  /** The server could not be reached, or took too long, so no other API is worth trying. */
  isSilent?: boolean;
  /** The call failed, and the same call without a tool did not. */
  refusesTools?: boolean;
  /** Set if the model was offered the tool, and answered. */
  answer?: Answer;
}

/** Most agents send no output limit, so a server that refuses the probe's may still serve them. */
async function withAcceptedLimit(limit: number, call: (limit?: number) => Promise<Probe>): Promise<Probe> {
  const first = await call(limit);
  const { kind, words = '' } = first.failure ?? {};
  return kind === 'overflow' || (kind === 'refused' && /max_\w*tokens/.test(words)) ? call() : first;
}

async function callThrough(network: Network, gateway: Gateway, api: ModelApi, body: Json): Promise<Probe> {
  const signal = AbortSignal.timeout(DEADLINE_MS);
  // A failure has no status both when nothing answered and when an answer broke off.
  let isSilent = true;
  async function fetch(url: string, outgoing: Outgoing): Promise<Response> {
    const response = await network.fetch(url, outgoing);
    isSilent = false;
    return response;
  }
  try {
    const attempt = { gateway, api, body: { model: 'default', stream: true, ...body }, signal };
    const { events, answer } = await openUpstream({ ...network, fetch }).ask(attempt);
    for await (const _ of events);
    return { answer };
  } catch (error) {
    if (signal.aborted) return { failure: { kind: 'gateway_error', words: noAnswerIn(DEADLINE_MS) }, isSilent: true };
    if (error instanceof GatewayError) return { failure: error.failure, isSilent };
    throw error;
  }
}

/** Asks the model to call a tool, through the proxy's own code. `api` is the worker's. */
export async function probeTools(network: Network, gateway: Gateway, api: ModelApi): Promise<Probe> {
  const { body, tool } = FORMS[api];
  const probe = await withAcceptedLimit(OUTPUT_LIMIT, (limit) =>
    callThrough(network, gateway, api, { ...body(ASK_FOR_CALL, limit), tools: [tool] }),
  );
  const { failure } = probe;
  // llama.cpp refuses tools with a 500, and OpenRouter with a 404.
  if (!failure || probe.isSilent || (failure.kind !== 'refused' && !/tool|function/i.test(failure.words))) return probe;
  const plain = await withAcceptedLimit(LEAST_OUTPUT, (limit) =>
    callThrough(network, gateway, api, body(GREETING, limit)),
  );
  return { failure, refusesTools: !plain.failure };
}

/** For a program that calls the gateway itself, so it gets no other path, no translation, and perhaps uses no tools. */
export const probeDirectly = (network: Network, gateway: Gateway, api: ModelApi): Promise<Probe> =>
  withAcceptedLimit(LEAST_OUTPUT, async (limit) => {
    const { body, sign } = FORMS[api];
    const url = endpointsOf(gateway.url, api)[0] as string;
    const asked = { model: gateway.model ?? 'default', stream: true, ...body(GREETING, limit) };
    const reply = await request(network, gateway, url, asked, DEADLINE_MS);
    if (reply.status === 200 && sign.test(reply.text)) return {};
    return { failure: failureIn(reply), isSilent: reply.status === undefined };
  });
