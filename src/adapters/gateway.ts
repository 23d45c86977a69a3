// The requests that bridged itself sends to a gateway, to set up a tier and to test it.

import type { ModelApi } from '../core/config/agents.ts';
import type { Clearance } from '../core/policy/guard.ts';
import { redact } from '../core/policy/secrets.ts';
import { messageOf } from '../core/util/errors.ts';
import { truncate } from '../core/util/text.ts';
import { anthropicBase, openAiBase } from './proxy/urls.ts';

export type Gateway = NonNullable<Clearance['gateway']>;

/** A local server may have to load the model first. */
const DEADLINE_MS = 60_000;
const HELLO = [{ role: 'user', content: 'Hi' }];

export const MODEL_APIS: Record<ModelApi, { name: string; url(base: string): string; body: object; sign: RegExp }> = {
  messages: {
    name: 'the Anthropic Messages API',
    url: (base: string) => `${anthropicBase(base)}/v1/messages`,
    body: { max_tokens: 1, messages: HELLO },
    sign: /"type":\s*"message(_start)?"/,
  },
  responses: {
    name: "OpenAI's Responses API",
    url: (base: string) => `${openAiBase(base)}/responses`,
    body: { max_output_tokens: 16, input: HELLO },
    sign: /"(type|object)":\s*"response[."]/,
  },
  chat: {
    name: "OpenAI's Chat Completions",
    url: (base: string) => `${openAiBase(base)}/chat/completions`,
    body: { max_tokens: 1, messages: HELLO },
    sign: /"choices"/,
  },
};

/** With no `status`, the server could not be reached, and `text` says why. */
export interface Answer {
  status?: number;
  text: string;
}

async function ask({ token }: Gateway, url: string, body?: object): Promise<Answer> {
  try {
    const response = await fetch(url, {
      method: body ? 'POST' : 'GET',
      // A redirect could lead to a host that the guard never saw.
      redirect: 'manual',
      signal: AbortSignal.timeout(DEADLINE_MS),
      headers: {
        authorization: `Bearer ${token}`,
        'anthropic-version': '2023-06-01',
        'content-type': 'application/json',
      },
      body: body && JSON.stringify(body),
    });
    return { status: response.status, text: redact(await response.text(), token) };
  } catch (error) {
    return { text: redact(messageOf((error as Error).cause ?? error) || 'it refused the connection', token) };
  }
}

export const quote = ({ status, text }: Answer): string =>
  `${status === undefined ? 'could not be reached' : `answered ${status}`}${text ? `: ${truncate(text.replace(/\s+/g, ' '), 200)}` : ''}`;

/** Asks for one token. Returns the response only if it is not a model's answer in that API. */
export async function faultOf(gateway: Gateway, api: ModelApi, model = 'default'): Promise<Answer | undefined> {
  const { url, body, sign } = MODEL_APIS[api];
  const answer = await ask(gateway, url(gateway.url), { model, stream: true, ...body });
  return answer.status === 200 && sign.test(answer.text) ? undefined : answer;
}

export async function listModels(gateway: Gateway): Promise<{ models: string[]; answer: Answer }> {
  const answer = await ask(gateway, `${openAiBase(gateway.url)}/models`);
  try {
    const ids: unknown[] = JSON.parse(answer.text).data.map(({ id }: { id: unknown }) => id);
    return { models: ids.filter((id) => typeof id === 'string'), answer };
  } catch {
    return { models: [], answer };
  }
}
