// Which models a gateway has, and which of them could do a task.

import type { Gateway } from '../../core/policy/guard.ts';
import type { Network } from '../proxy/network/network.ts';
import { modelListsOf, ownRouteOf } from '../proxy/urls.ts';
import { listAt, type Reply, request, valueAt } from './request.ts';

/** A server lists these too, which cannot hold a conversation. */
const NOT_FOR_CHAT = /embed|rerank|whisper|tts|moderation|guard|dall-e|imagen/i;
/** Ollama needs a request for each model. */
const MAX_SHOW_REQUESTS = 20;

export interface ListedModel {
  id: string;
  /** All that the gateway says of it. */
  entry: unknown;
}

/** Gemini lists its models with a prefix, and Ollama with a tag, that a call may leave out. */
const bare = (name: unknown): string =>
  String(name)
    .toLowerCase()
    .replace(/^models\/|:latest$/g, '');

export const isSameModel = (one: unknown, other: unknown): boolean => bare(one) === bare(other);

const modelsIn = (json: unknown): ListedModel[] =>
  (listAt(json, 'data') ?? listAt(json) ?? []).flatMap((entry) => {
    const id = valueAt(entry, 'id');
    return typeof id === 'string' && id ? { id, entry } : [];
  });

/** `reply` is the one that best explains an empty list. */
export async function listModels(network: Network, gateway: Gateway): Promise<{ models: ListedModel[]; reply: Reply }> {
  const replies: Reply[] = [];
  for (const url of modelListsOf(gateway.url)) {
    const reply = await request(network, gateway, url);
    const models = modelsIn(reply.json);
    if (models.length > 0 || reply.status === undefined) return { models, reply };
    replies.push(reply);
  }
  return { models: [], reply: replies.find(({ status }) => status !== 404) ?? (replies[0] as Reply) };
}

/** Azure's older form has the model in its path, and lists models that may not be deployed. */
export const deploymentOf = ({ url }: Gateway): string | undefined =>
  /\/openai\/deployments\/([^/]+)/.exec(new URL(url).pathname)?.[1];

/** What Ollama says of a model. Any other server gives nothing. */
export const showModel = async (network: Network, gateway: Gateway, model: string): Promise<unknown> =>
  (await request(network, gateway, ownRouteOf(gateway.url, '/api/show'), { model })).json;

/** OpenRouter and Mistral say so in their lists. */
const isListedWithTools = ({ entry }: ListedModel): boolean =>
  listAt(entry, 'supported_parameters')?.includes('tools') ||
  valueAt(entry, 'capabilities', 'function_calling') === true;

async function shownWithTools(network: Network, gateway: Gateway, models: ListedModel[]): Promise<ListedModel[]> {
  const found: ListedModel[] = [];
  for (const model of models.slice(0, MAX_SHOW_REQUESTS)) {
    const capabilities = listAt(await showModel(network, gateway, model.id), 'capabilities');
    if (!capabilities) break;
    if (capabilities.includes('tools')) found.push(model);
  }
  return found;
}

/** The names of the models, in the gateway's order, but with those that are likeliest to call tools first. */
export async function rankModels(network: Network, gateway: Gateway, models: ListedModel[]): Promise<string[]> {
  const forChat = models.filter(({ id }) => !NOT_FOR_CHAT.test(id));
  const listed = forChat.filter(isListedWithTools);
  const withTools = listed.length > 0 || forChat.length < 2 ? listed : await shownWithTools(network, gateway, forChat);
  return [...new Set([...withTools, ...forChat, ...models].map(({ id }) => id))];
}

/** The names of the models, with those that share the most words with `wanted` first. */
export function nearestModels(models: ListedModel[], wanted = ''): string[] {
  const words = wanted.toLowerCase().match(/[a-z]+|[\d.]+/g) ?? [];
  const shared = (id: string): number => words.filter((word) => id.toLowerCase().includes(word)).length;
  return models.map(({ id }) => id).sort((one, other) => shared(other) - shared(one));
}
