// The context window that a model has on its server. A local server gives a model less than the model's maximum, which
// it also reports, so no row here reads that maximum.

import { type Gateway, isLocal } from '../../core/policy/guard.ts';
import type { Network } from '../proxy/network/network.ts';
import { listedWindow } from '../proxy/prices.ts';
import { modelOf } from '../proxy/request.ts';
import { ownRouteOf } from '../proxy/urls.ts';
import { isSameModel, listModels, showModel } from './models.ts';
import { listAt, request, valueAt } from './request.ts';

export interface ContextWindow {
  /** Absent if the server does not tell. */
  tokens?: number;
  /** Says how to raise it to that size. Only a server that runs the model itself has a way. */
  raise?(tokens: number): string;
}

const RAISE = {
  ollama: (tokens: number) => `start Ollama with OLLAMA_CONTEXT_LENGTH=${tokens}, or set num_ctx in a Modelfile`,
  llamaCpp: (tokens: number) => `start llama-server with \`-c ${tokens} -np 1\``,
  lmStudio: (tokens: number) => `load the model in LM Studio with a context length of ${tokens}`,
  vllm: (tokens: number) => `start vLLM with \`--max-model-len ${tokens}\``,
};

function smallest(values: unknown[]): number | undefined {
  const counts = values.filter((value): value is number => Number.isSafeInteger(value) && Number(value) > 0);
  return counts.sort((one, other) => one - other)[0];
}

const named = (entries: unknown[], key: string, model: string): unknown[] =>
  entries.filter((entry) => isSameModel(valueAt(entry, key), model));

/** Each reads the answer of a route, and returns nothing if the server is another. */
const SERVERS: Record<string, (json: unknown, model: string) => ContextWindow | undefined> = {
  '/api/ps'(json, model) {
    const loaded = listAt(json, 'models');
    if (!loaded) return undefined;
    const own = [...named(loaded, 'name', model), ...named(loaded, 'model', model)];
    return { tokens: smallest(own.map((one) => valueAt(one, 'context_length'))), raise: RAISE.ollama };
  },
  '/props'(json) {
    const tokens = valueAt(json, 'default_generation_settings', 'n_ctx');
    return tokens === undefined ? undefined : { tokens: smallest([tokens]), raise: RAISE.llamaCpp };
  },
  '/api/v1/models'(json, model) {
    const models = listAt(json, 'models')?.filter((one) => listAt(one, 'loaded_instances'));
    if (!models?.length) return undefined;
    const instancesOf = (all: unknown[]): unknown[] => all.flatMap((one) => listAt(one, 'loaded_instances') ?? []);
    const byId = named(instancesOf(models), 'id', model);
    const own = byId.length > 0 ? byId : instancesOf(named(models, 'key', model));
    return { tokens: smallest(own.map((one) => valueAt(one, 'config', 'context_length'))), raise: RAISE.lmStudio };
  },
  '/model/info'(json, model) {
    const own = named(listAt(json, 'data') ?? [], 'model_name', model);
    // LiteLLM fills in the maximum of an Ollama model.
    if (own.some((one) => /^ollama(_chat)?\//.test(String(valueAt(one, 'litellm_params', 'model')))))
      return { raise: RAISE.ollama };
    const tokens = smallest(own.map((one) => valueAt(one, 'model_info', 'max_input_tokens')));
    return tokens === undefined ? undefined : { tokens };
  },
};

/** Reads a model's entry in the list of models. */
function windowIn(entry: unknown): ContextWindow {
  const at = (...paths: string[]): number | undefined =>
    smallest(paths.map((path) => valueAt(entry, ...path.split('.'))));
  if (at('max_model_len')) return { tokens: at('max_model_len'), raise: RAISE.vllm };
  // LM Studio's older list, in which `max_context_length` is the maximum.
  if (valueAt(entry, 'compatibility_type')) return { tokens: at('loaded_context_length'), raise: RAISE.lmStudio };
  return { tokens: at('context_length', 'top_provider.context_length', 'context_window', 'max_context_length') };
}

async function modelfileWindow(network: Network, gateway: Gateway, model: string): Promise<number | undefined> {
  const parameters = valueAt(await showModel(network, gateway, model), 'parameters');
  return smallest([Number(/^num_ctx\s+(\d+)/m.exec(String(parameters))?.[1])]);
}

/** Call the model first: Ollama and LM Studio tell only of a model that is loaded. */
export async function findWindow(network: Network, gateway: Gateway): Promise<ContextWindow> {
  const model = modelOf(gateway) ?? '';
  const asking = Object.entries(SERVERS).map(
    async ([route, read]) => read((await request(network, gateway, ownRouteOf(gateway.url, route))).json, model) ?? [],
  );
  const told = (await Promise.all(asking)).flat();
  const own = told.find(({ tokens }) => tokens) ?? told[0];
  if (own?.raise === RAISE.ollama) own.tokens ??= await modelfileWindow(network, gateway, model);
  if (own) return own;

  const { models } = await listModels(network, gateway);
  const listed = windowIn(models.find(({ id }) => isSameModel(id, model))?.entry);
  if (listed.tokens || listed.raise || isLocal(new URL(gateway.url).hostname)) return listed;
  return { tokens: await listedWindow(gateway) };
}
