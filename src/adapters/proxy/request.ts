// What a gateway gets of a worker's request. The worker chooses neither the key, nor the model, nor the route.

import type { ModelApi } from '../../core/config/agents.ts';
import type { Gateway } from '../../core/policy/guard.ts';
import { without } from './json.ts';
import { headersFor } from './providers.ts';
import type { Json } from './translation.ts';

/** Gateways admit known agents by these, and keep a conversation on one cache. */
const AGENT_HEADERS =
  /^(user-agent|originator|(session|thread)-id|x-app|x-client-request-id|x-(claude-code|codex|opencode|session|stainless)-.+)$/;
const API_HEADERS: Record<ModelApi, RegExp | undefined> = {
  messages: /^anthropic-(version|beta)$/,
  responses: /^openai-beta$/,
  chat: undefined,
};

/** With these, OpenRouter or LiteLLM would call another model, or another host. */
const REROUTING = ['models', 'route', 'fallbacks', 'context_window_fallbacks', 'api_base', 'base_url'];

/** Claude Code takes this suffix to mean a long window, and no gateway knows it. */
export const modelOf = ({ model }: Pick<Gateway, 'model'>): string | undefined => model?.replace(/\[1m\]$/i, '');

export const bodyFor = (gateway: Gateway, body: Json): Json => ({
  ...without(body, REROUTING),
  model: modelOf(gateway) ?? body.model,
});

export function headersOf(gateway: Gateway, api: ModelApi, workers = new Headers()): Record<string, string> {
  const passed = [...workers].filter(([name]) => AGENT_HEADERS.test(name) || API_HEADERS[api]?.test(name));
  return {
    ...(api === 'messages' && { 'anthropic-version': '2023-06-01' }),
    ...Object.fromEntries(passed),
    ...headersFor(gateway.url, gateway.token),
    ...gateway.headers,
    'content-type': 'application/json',
  };
}
