// One attempt at a model call, at one gateway. Workers' calls and the probes of `init` and `doctor` both come here.

import type { ModelApi } from '../../core/config/agents.ts';
import type { Gateway } from '../../core/policy/guard.ts';
import { redact } from '../../core/policy/secrets.ts';
import { messageOf } from '../../core/util/errors.ts';
import { truncate } from '../../core/util/text.ts';
import { type Answer, dollarsOf, newAnswer } from './answer.ts';
import { type ReasoningLog, reasoningLog } from './chat/reasoning.ts';
import type { ChatRequest } from './chat/types.ts';
import type { ServerEvent } from './events.ts';
import type { Exchange } from './exchange.ts';
import { type Failure, failureOf, GatewayError } from './failure.ts';
import { startOfBody } from './network/body.ts';
import type { Network } from './network/network.ts';
import { passThrough } from './pass-through.ts';
import { quirkFor } from './quirks.ts';
import { bodyFor, headersOf } from './request.ts';
import type { Json } from './translation.ts';
import { endpointsOf } from './urls.ts';
import { viaChat } from './via-chat.ts';

const MAX_ERROR_BYTES = 64 * 1024;
const MAX_WORDS = 1000;

export interface Attempt {
  gateway: Gateway;
  /** The worker's API, which `body` is in. */
  api: ModelApi;
  body: Json;
  signal: AbortSignal;
  /** The worker's own, of which a few are passed on. */
  headers?: Headers;
  reasoning?: ReasoningLog;
  /** Called for a request that may be billed although `ask` will return no answer to it. */
  onLost?(answer: Answer): Promise<void>;
}

export interface Relayed {
  /** Whether `events` is a stream. Otherwise it holds one JSON body. */
  isStream: boolean;
  /** Read it to the end, or abort the attempt. It throws `GatewayError` if the answer breaks off. */
  events: AsyncGenerator<ServerEvent>;
  /** It grows as `events` is read. */
  answer: Answer;
}

export interface Upstream {
  /** Resolves once the answer has begun. Throws `GatewayError`, with the gateway's secrets redacted. */
  ask(attempt: Attempt): Promise<Relayed>;
}

/** What the calls so far have shown of a gateway. */
interface Learned {
  endpoint?: string;
  quirks: Set<string>;
}

/** Secrets are redacted before the words are shortened, which could otherwise leave half of one. */
function quotable(error: unknown, { secrets }: Gateway): unknown {
  if (!(error instanceof GatewayError)) return error;
  // The words may be raw JSON, in which some servers escape a slash.
  const spellings = secrets.flatMap((secret) => [secret, secret.replaceAll('/', '\\/')]);
  const words = truncate(spellings.reduce(redact, error.failure.words).replace(/\s+/g, ' ').trim(), MAX_WORDS);
  return new GatewayError({ ...error.failure, words });
}

export function openUpstream(network: Network, now: () => number = Date.now): Upstream {
  const learned = new Map<string, Learned>();

  async function post(
    endpoint: string,
    request: Json,
    { gateway, api, headers: workers, signal }: Attempt,
  ): Promise<Response> {
    const headers = headersOf(gateway, gateway.api ?? api, workers);
    const response = await network
      .fetch(endpoint, { method: 'POST', headers, body: JSON.stringify(request), signal })
      .catch((error) => Promise.reject(new GatewayError({ kind: 'gateway_error', words: messageOf(error) })));
    if (response.ok) return response;
    const text = await startOfBody(response, MAX_ERROR_BYTES).catch(() => '');
    throw new GatewayError(failureOf(response.status, text, response.headers, now()));
  }

  async function send(endpoint: string, { request, relay }: Exchange, attempt: Attempt): Promise<Relayed> {
    const { gateway, signal } = attempt;
    const answer = newAnswer();
    async function* answering(): AsyncGenerator<ServerEvent> {
      const response = await post(endpoint, request, attempt);
      // LiteLLM sends a zero here when it does not know yet.
      answer.reportedUsd = dollarsOf(Number(response.headers.get('x-litellm-response-cost'))) || undefined;
      yield* relay(response, answer);
    }
    const rest = answering();
    const first = await rest.next().catch(async (error) => {
      // An opening event reports one token before any has been written.
      const hasOutput = answer.textChars + answer.otherChars > 0 || (answer.tokens.output ?? 0) > 1;
      if (signal.aborted || hasOutput) await attempt.onLost?.(answer);
      throw error;
    });
    async function* events(): AsyncGenerator<ServerEvent> {
      try {
        if (!first.done) yield first.value;
        yield* rest;
      } catch (error) {
        throw quotable(error, gateway);
      }
    }
    return { isStream: first.value?.event !== 'json', events: events(), answer };
  }

  /** Tries the usual paths until one has the API, and mends what the server refuses of a request. */
  async function ask(attempt: Attempt): Promise<Relayed> {
    const { gateway, api, reasoning = reasoningLog() } = attempt;
    const spoken = gateway.api ?? api;
    const body = bodyFor(gateway, attempt.body);
    const key = `${spoken} ${gateway.url} ${gateway.model}`;
    const known = learned.get(key) ?? { quirks: new Set<string>() };
    learned.set(key, known);
    const endpoints = known.endpoint ? [known.endpoint] : endpointsOf(gateway.url, spoken);
    const quirks = new Set(known.quirks);
    let firstMiss: Failure | undefined;
    while (endpoints[0]) {
      const exchange = spoken === 'chat' ? viaChat(api, body, gateway, reasoning, quirks) : passThrough(spoken, body);
      try {
        const relayed = await send(endpoints[0], exchange, attempt);
        Object.assign(known, { endpoint: endpoints[0], quirks });
        return relayed;
      } catch (error) {
        if (!(error instanceof GatewayError)) throw error;
        const quirk = spoken === 'chat' && quirkFor(error.failure, exchange.request as ChatRequest);
        if (quirk && !quirks.has(quirk)) quirks.add(quirk);
        else if (error.failure.kind !== 'no_route') throw error;
        // The path has worked before, so a load balancer may be between two servers.
        else if (known.endpoint) throw new GatewayError({ ...error.failure, kind: 'gateway_error' });
        else {
          firstMiss ??= error.failure;
          endpoints.shift();
        }
      }
    }
    throw new GatewayError(firstMiss as Failure);
  }

  return { ask: (attempt) => ask(attempt).catch((error) => Promise.reject(quotable(error, attempt.gateway))) };
}
