// The requests that bridged sends to a gateway outside the proxy, to learn what the gateway has.

import type { Gateway } from '../../core/policy/guard.ts';
import { redact } from '../../core/policy/secrets.ts';
import { messageOf } from '../../core/util/errors.ts';
import { truncate } from '../../core/util/text.ts';
import { type Failure, failureOf } from '../proxy/failure.ts';
import { asObject, jsonIn } from '../proxy/json.ts';
import { startOfBody } from '../proxy/network/body.ts';
import type { Network } from '../proxy/network/network.ts';
import { headersOf } from '../proxy/request.ts';
import type { Json } from '../proxy/translation.ts';

const DEADLINE_MS = 15_000;
/** A list of hundreds of models, each with its description, must fit. */
const MAX_BYTES = 8 * 1024 * 1024;
/** A shorter secret, such as a local server's `ollama`, could be a part of a model's name by chance. */
const MIN_SECRET_IN_JSON = 8;
const MAX_WORDS = 200;

/** With no `status`, the server could not be reached, and `text` says why. */
export interface Reply {
  status?: number;
  text: string;
  headers?: Headers;
  /** The body of a 200, if it is JSON. */
  json?: unknown;
}

const jsonOf = (text: string, { secrets }: Gateway): unknown =>
  jsonIn(secrets.filter(({ length }) => length >= MIN_SECRET_IN_JSON).reduce(redact, text));

export const noAnswerIn = (ms: number): string => `It gave no whole answer within ${ms / 1000} s.`;

/** A GET, or a POST if there is a body. It never throws, and the reply holds none of the gateway's secrets. */
export async function request(
  network: Network,
  gateway: Gateway,
  url: string,
  body?: Json,
  deadlineMs = DEADLINE_MS,
): Promise<Reply> {
  const signal = AbortSignal.timeout(deadlineMs);
  try {
    const response = await network.fetch(url, {
      method: body ? 'POST' : 'GET',
      // Anthropic's own list of models needs the version header, and other servers ignore it.
      headers: headersOf(gateway, 'messages'),
      body: body && JSON.stringify(body),
      signal,
    });
    const { status, headers } = response;
    const text = await startOfBody(response, MAX_BYTES);
    return {
      status,
      headers,
      text: gateway.secrets.reduce(redact, text),
      json: status === 200 && jsonOf(text, gateway),
    };
  } catch (error) {
    return { text: signal.aborted ? noAnswerIn(deadlineMs) : gateway.secrets.reduce(redact, messageOf(error)) };
  }
}

/** Why a reply is not what was asked for. A 200 is then a page that has no such API. */
export function failureIn({ status, text, headers }: Reply): Failure {
  if (status === undefined) return { kind: 'gateway_error', words: text };
  const failure = failureOf(status, text, headers);
  const words = truncate(failure.words.replace(/\s+/g, ' '), MAX_WORDS);
  return { ...failure, words, ...(status === 200 && { kind: 'no_route' }) };
}

/** The value at that path of keys, in JSON of any shape. */
export const valueAt = (json: unknown, ...keys: string[]): unknown =>
  keys.reduce((value, key) => asObject(value)[key], json);

export function listAt(json: unknown, ...keys: string[]): unknown[] | undefined {
  const value = valueAt(json, ...keys);
  return Array.isArray(value) ? value : undefined;
}
