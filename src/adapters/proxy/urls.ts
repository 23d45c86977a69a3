// Providers lay their APIs out differently, and people paste whichever URL the provider's page shows.
import type { ModelApi } from '../../core/config/agents.ts';

/** A URL with no path means the usual one. */
export const openAiBase = (url: string): string => (new URL(url).pathname === '/' ? `${url}/v1` : url);

/** Clients of this API add the /v1 themselves. */
export const anthropicBase = (url: string): string => url.replace(/\/v1$/, '');

const ENDPOINTS: Record<ModelApi, string> = {
  chat: '/chat/completions',
  responses: '/responses',
  messages: '/v1/messages',
};
const PASTED_ENDPOINT = /\/(chat\/completions|responses)$|(?<=\/v1)\/(messages|models)$/;
/** Where Ollama and LM Studio have APIs of their own, beside /v1. */
const NATIVE_API = /\/api(\/v1)?(\/(chat|generate|tags))?$/;

/**
 * The first row whose pattern matches the end of a path gives the other endings to try. Whatever comes before that end
 * is kept, since a company's gateway may choose the account by it.
 */
type Layouts = [end: RegExp, ...others: string[]][];

const OPENAI_LAYOUTS: Layouts = [
  // Z.ai. Its coding plan comes first, since the other path bills each call.
  [/\/api\/anthropic(\/v1)?$/, '/api/coding/paas/v4', '/api/paas/v4'],
  // DeepSeek and Moonshot
  [/\/anthropic(\/v1)?$/, '/v1', ''],
  // Azure's older form
  [/\/openai\/deployments\/[^/]+$/, '/openai', '/openai/v1'],
  // Gemini
  [/\/v1beta(\/openai)?$/, '/v1beta/openai'],
  // OpenRouter, then Ollama and LM Studio
  [NATIVE_API, '/api/v1', '/v1'],
  // A bare host: most servers, DeepSeek, Azure and Groq, OpenRouter, Gemini
  [/^$/, '/v1', '', '/openai/v1', '/api/v1', '/v1beta/openai'],
  [/\/v1$/, ''],
  [/(?<!\/v\d+)$/, '/v1'],
];

/** These match a path without its /v1. */
const ANTHROPIC_LAYOUTS: Layouts = [
  [/\/anthropic$/],
  // Z.ai, whose coding plan covers this path too
  [/\/api(\/coding)?\/paas\/v4$/, '/api/anthropic'],
  [NATIVE_API, ''],
  // A bare host: DeepSeek and Moonshot, OpenRouter
  [/^$/, '/anthropic', '/api'],
  [/$/, '/anthropic'],
];

function otherPaths(path: string, layouts: Layouts): string[] {
  const [end, ...others] = layouts.find(([pattern]) => pattern.test(path)) ?? [/$/];
  return others.map((other) => path.replace(end, other));
}

const pathOf = (baseUrl: string): string => new URL(baseUrl).pathname.replace(/\/+$/, '');

function basePaths(baseUrl: string, api: ModelApi): string[] {
  const given = pathOf(baseUrl);
  const path = given.replace(PASTED_ENDPOINT, '');
  if (api === 'messages') return [anthropicBase(path), ...otherPaths(anthropicBase(path), ANTHROPIC_LAYOUTS)];
  return [given === '' ? '/v1' : path, ...otherPaths(path, OPENAI_LAYOUTS)];
}

function urlsAt(baseUrl: string, paths: string[], end: string): string[] {
  const { origin, search } = new URL(baseUrl);
  return [...new Set(paths)].map((path) => origin + path + end + search);
}

/** Where a gateway may serve that API, likeliest first. All are on the origin of its `base_url`, with its query. */
export const endpointsOf = (baseUrl: string, api: ModelApi): string[] =>
  urlsAt(baseUrl, basePaths(baseUrl, api), ENDPOINTS[api]);

/** Where a gateway may list its models, likeliest first. */
export function modelListsOf(baseUrl: string): string[] {
  const [anthropic] = basePaths(baseUrl, 'messages');
  return urlsAt(baseUrl, [...basePaths(baseUrl, 'chat'), `${anthropic}/v1`], '/models');
}

/** The URL of a route that a server has beside its /v1, such as /props. */
export function ownRouteOf(baseUrl: string, route: string): string {
  const root = anthropicBase(pathOf(baseUrl).replace(PASTED_ENDPOINT, '')).replace(NATIVE_API, '');
  return urlsAt(baseUrl, [root], route)[0] as string;
}
