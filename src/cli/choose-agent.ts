// Finds the agent, the API and the window with which a new tier will work at a gateway.
import { AGENTS, DESCRIPTORS } from '../adapters/agents/index.ts';
import { listModels, nearestModels } from '../adapters/discovery/models.ts';
import { API_NAMES, type Probe, probeTools } from '../adapters/discovery/probe.ts';
import { type ContextWindow, findWindow } from '../adapters/discovery/window.ts';
import type { Failure } from '../adapters/proxy/failure.ts';
import type { Network } from '../adapters/proxy/network/network.ts';
import { describeFailure, remedyFor } from '../adapters/proxy/remedies.ts';
import type { ModelApi } from '../core/config/agents.ts';
import type { AgentName } from '../core/config/schema.ts';
import type { Gateway } from '../core/policy/guard.ts';
import { someOf } from '../core/util/text.ts';
import { counted } from '../format.ts';
import type { Installed } from './installed.ts';
import { CHOOSE_TOOLS, fits, GIVE_TOKEN, toolAdvice, windowAdvice } from './model-advice.ts';

/** An agent, and the API that its gateway would be called in. */
interface Option {
  agent: AgentName;
  api: ModelApi;
}

type Tried = Option & Probe;

export interface Choice {
  /** Keys of the tier. */
  keys: { agent: AgentName; host?: 'auto' | 'headless'; api?: 'chat'; context_tokens?: number };
  /** Completes "The worker runs". */
  why: string;
  warnings: string[];
}

function ownApiOf(agent: AgentName): ModelApi {
  const { api } = DESCRIPTORS[agent];
  return api === 'any' ? 'chat' : api;
}

/** Best first. The last always uses Chat Completions, which most servers speak. */
function optionsFor(installed: Installed, named?: AgentName): Option[] {
  const runnable = AGENTS.map(({ name }) => name).filter((name) => installed.hostFor(name));
  const own = (named ? [named] : runnable).map((agent) => ({ agent, api: ownApiOf(agent) }));
  return [...own, { agent: named ?? 'builtin', api: 'chat' }];
}

/** A local server that does not tell its window may have a very small one. */
const hasRoom = (agent: AgentName, { tokens, raise }: ContextWindow): boolean =>
  tokens ? fits(agent, tokens) : !raise;

/** Tries the options until one answers and has room. Each API is called at most once. */
async function tryOptions(
  network: Network,
  gateway: Gateway,
  options: Option[],
  isNamed: boolean,
): Promise<{ tried: Tried[]; window: ContextWindow }> {
  const tried: Tried[] = [];
  let window: ContextWindow | undefined;
  for (const option of options) {
    if (window && option !== options.at(-1) && !hasRoom(option.agent, window)) continue;
    const earlier = tried.find((one) => one.api === option.api || one.isSilent);
    const probe = earlier ?? (await probeTools(network, { ...gateway, api: option.api }, ownApiOf(option.agent)));
    tried.push({ ...probe, ...option });
    if (probe.failure) continue;
    window ??= await findWindow(network, gateway);
    if (isNamed || hasRoom(option.agent, window)) break;
  }
  return { tried, window: window ?? {} };
}

async function otherAgentRemedy(network: Network, gateway: Gateway, tried: Tried[]): Promise<string | undefined> {
  for (const { name, api } of AGENTS) {
    if (api === 'any' || tried.some((one) => one.api === api)) continue;
    if (!(await probeTools(network, gateway, api)).failure)
      return `It speaks ${API_NAMES[api]}, which only the ${name} agent calls. Install that, or give \`--agent ${name}\` to init.`;
  }
  return undefined;
}

async function remedyOf(network: Network, gateway: Gateway, failure: Failure, tried: Tried[]): Promise<string> {
  if (failure.kind === 'bad_key') return GIVE_TOKEN;
  if (failure.kind === 'no_credit') return remedyFor(failure, undefined);
  if (failure.kind === 'redirect')
    return 'bridged follows no redirect, so give --base-url the address that it leads to.';
  const other = failure.kind === 'no_route' && (await otherAgentRemedy(network, gateway, tried));
  if (other) return other;
  const names = nearestModels((await listModels(network, gateway)).models, gateway.model);
  return names.length > 0 && failure.kind !== 'refused'
    ? `Give --model one that it has: ${someOf(names)}.`
    : 'Check --base-url and --model.';
}

/** Returns the option to write although its call failed, since such a failure may pass. Throws for any other. */
async function withoutAnswer(network: Network, gateway: Gateway, tried: Tried[]): Promise<Tried> {
  const telling = tried.find(({ failure }) => failure?.kind !== 'no_route') ?? (tried[0] as Tried);
  const failure = telling.failure as Failure;
  const said = describeFailure(gateway.url, failure);
  if (telling.refusesTools) throw new Error(`${gateway.model} cannot be offered a tool. ${said} ${CHOOSE_TOOLS}`);
  if (failure.kind === 'gateway_error' || failure.kind === 'rate_limited') return telling;
  throw new Error(`${said} ${await remedyOf(network, gateway, failure, tried)}`);
}

function reasonFor(chosen: Tried, tried: Tried[], { tokens }: ContextWindow): string {
  if (chosen.agent !== 'builtin') return 'the endpoint speaks its API';
  const others = tried.filter(({ agent }) => agent !== 'builtin');
  if (others.length === 0) return 'no host here can run another';
  const tooLarge = others.find(({ failure }) => !failure);
  if (!tooLarge) return `the endpoint did not answer in ${others.map(({ api }) => API_NAMES[api]).join(' or ')}`;
  const window = tokens ? `a window of ${counted(tokens, 'token')} is` : 'the window may be';
  return `${window} too small for the ${tooLarge.agent} agent`;
}

/** Throws, with the cause, if no tier could work at that gateway with that model. */
export async function chooseAgent(
  network: Network,
  installed: Installed,
  gateway: Gateway,
  named?: AgentName,
): Promise<Choice> {
  const { tried, window } = await tryOptions(network, gateway, optionsFor(installed, named), named !== undefined);
  // With no answer to go by, a named agent keeps its own API, and otherwise the builtin agent is the safest.
  const chosen =
    tried.findLast(({ failure }) => !failure) ??
    (await withoutAnswer(network, gateway, named ? tried : tried.toReversed()));
  const { agent, api, answer, failure } = chosen;
  const isTranslated = api !== ownApiOf(agent);
  const advice = [answer && toolAdvice(answer), windowAdvice(agent, window, window.tokens)];
  const translated = isTranslated ? `, with its calls translated to ${API_NAMES.chat}` : '';
  return {
    keys: {
      agent,
      host: installed.hostFor(agent),
      api: isTranslated ? 'chat' : undefined,
      context_tokens: window.tokens,
    },
    why: `the ${agent} agent${named ? translated : `, since ${reasonFor(chosen, tried, window)}`}`,
    warnings: failure
      ? [`${describeFailure(gateway.url, failure)} So the tier is untested, and its window is unknown.`]
      : advice.flatMap((one) => (one ? `${one.detail} ${one.remedy}` : [])),
  };
}
