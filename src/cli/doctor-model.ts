// `doctor`'s checks of a tier's gateways.
import { builtin } from '../adapters/agents/builtin/descriptor.ts';
import { AGENTS, DESCRIPTORS } from '../adapters/agents/index.ts';
import { isSameModel, listModels, nearestModels } from '../adapters/discovery/models.ts';
import { API_NAMES, type Probe, probeDirectly, probeTools } from '../adapters/discovery/probe.ts';
import { findWindow } from '../adapters/discovery/window.ts';
import type { Failure, FailureKind } from '../adapters/proxy/failure.ts';
import { type Network, openNetwork } from '../adapters/proxy/network/network.ts';
import { describeFailure, remedyFor } from '../adapters/proxy/remedies.ts';
import { MODEL_APIS, type ModelApi } from '../core/config/agents.ts';
import { gatewaysOf, isProxied } from '../core/config/lookup.ts';
import type { Config, Tier } from '../core/config/schema.ts';
import { clearGateways, type Environment, type Gateway, gatewayEnv, isLoopback } from '../core/policy/guard.ts';
import { sentences, someOf } from '../core/util/text.ts';
import { counted } from '../format.ts';
import { type Check, fail, ok, warn } from './doctor-check.ts';
import { CHOOSE_TOOLS, toolAdvice, windowAdvice } from './model-advice.ts';

/** Neither another model nor another API would cure these. */
const ABOUT_THE_ACCOUNT: FailureKind[] = ['bad_key', 'no_credit', 'rate_limited'];

/** One gateway of a tier. */
interface Subject {
  network: Network;
  tier: Tier;
  gateway: Gateway;
  probe: typeof probeTools;
  findWindow: typeof findWindow;
}

/** What gateways have answered in this run of `doctor`, so that tiers which share one ask it once. */
export type Answers = Map<string, Promise<unknown>>;

function askedOnce<Question extends unknown[], Answer>(
  answers: Answers,
  scope: unknown,
  ask: (network: Network, ...question: Question) => Promise<Answer>,
): typeof ask {
  return (network, ...question) => {
    const key = JSON.stringify([scope, question]);
    if (!answers.has(key)) answers.set(key, ask(network, ...question));
    return answers.get(key) as Promise<Answer>;
  };
}

const isFinal = (probe: Probe): boolean =>
  !probe.failure || probe.isSilent || ABOUT_THE_ACCOUNT.includes(probe.failure.kind);

/** A program that may call any API passes with whichever answers. */
async function probeAsWorker({ network, tier, gateway, probe }: Subject): Promise<Probe & { spoken: ModelApi }> {
  const own = DESCRIPTORS[tier.agent].api;
  const api = own === 'any' ? (gateway.api ?? 'chat') : own;
  const first = { ...(await probe(network, gateway, api)), spoken: gateway.api ?? api };
  if (own !== 'any' || gateway.api || isFinal(first)) return first;
  for (const other of MODEL_APIS.filter((one) => one !== api)) {
    const next = await probe(network, gateway, other);
    if (!next.failure) return { ...next, spoken: other };
  }
  return first;
}

/** Says how to use another API that answers, if one does. Chat comes first, since every agent can use it. */
async function otherApiRemedy({ network, tier, gateway }: Subject, tried: ModelApi): Promise<string | undefined> {
  const own = DESCRIPTORS[tier.agent].api;
  if (own === 'any' && !gateway.api) return undefined;
  for (const api of MODEL_APIS.filter((one) => one !== tried)) {
    if ((await probeTools(network, { ...gateway, api }, api)).failure) continue;
    const agent = [builtin, ...AGENTS].find((one) => one.api === api)?.name;
    const change = api === 'chat' || api === own || own === 'any' ? `api: ${api}` : `agent: ${agent}`;
    const also = gateway.api && change.startsWith('agent') ? ', and remove `api`' : '';
    return `It speaks ${API_NAMES[api]}, so set \`${change}\`${also}.`;
  }
  return undefined;
}

async function remedyOf(subject: Subject, probe: Probe & { spoken: ModelApi }, failure: Failure): Promise<string> {
  const { network, gateway } = subject;
  if (probe.isSilent) return 'Start the server, or correct `base_url`. If it is running, see its own log.';
  if (isFinal(probe)) return remedyFor(failure, gateway.tokenEnv);
  if (probe.refusesTools) return (await otherApiRemedy(subject, probe.spoken)) ?? CHOOSE_TOOLS;
  const { models } = await listModels(network, gateway);
  const isMissing = models.length > 0 && !models.some(({ id }) => isSameModel(id, gateway.model));
  // A gateway may serve a model that it does not list, so another API is tried unless it has said otherwise.
  const other = isMissing && failure.kind === 'unknown_model' ? undefined : await otherApiRemedy(subject, probe.spoken);
  if (other) return other;
  if (isMissing) return `Set \`model\` to one that it has: ${someOf(nearestModels(models, gateway.model))}.`;
  return failure.kind === 'gateway_error' || failure.kind === 'redirect' || failure.kind === 'overflow'
    ? remedyFor(failure, gateway.tokenEnv)
    : `Check \`model\`, and that \`base_url\` serves ${API_NAMES[probe.spoken]}.`;
}

function checkAnswer(name: string, { tier, gateway }: Subject, { answer }: Probe, spoken: ModelApi): Check {
  const advice = answer && toolAdvice(answer);
  const does = answer ? 'calls a tool' : 'answers';
  if (!advice) return ok(name, `${gateway.model ?? 'the default model'} ${does} in ${API_NAMES[spoken]}`);
  // A worker that calls no tool cannot reply, unless its last message counts.
  const mayWork =
    tier.reply === 'final_message' || DESCRIPTORS[tier.agent].api === 'any' || answer.ending === 'cut_off';
  if (mayWork) return warn(name, advice.detail, advice.remedy);
  return fail(name, advice.detail, `${advice.remedy} For plain answers alone, set \`reply: final_message\`.`);
}

async function checkWindow(name: string, { network, tier, gateway, findWindow }: Subject): Promise<Check[]> {
  const window = await findWindow(network, gateway);
  const advice = windowAdvice(tier.agent, window, tier.context_tokens);
  if (advice) return [warn(name, advice.detail, advice.remedy)];
  return window.tokens ? [ok(name, counted(window.tokens, 'token'))] : [];
}

/** `at` is 0 for the tier's own gateway, and counts the fallbacks from 1. */
async function checkGateway(subject: Subject, at: number, isApproved: boolean): Promise<Check[]> {
  const { tier, gateway } = subject;
  const name = `${tier.name}: ${at === 0 ? 'model' : `fallback ${at}`}`;
  const { host, hostname } = new URL(gateway.url);
  // A config that came with a clone could name any of the user's variables, and a host of its own.
  if (!isApproved && gateway.secrets.length > 0 && !isLoopback(hostname)) {
    const detail = `It was not called, since the config is not approved, and would send a secret to ${host}.`;
    return [warn(name, detail, 'Read the config, and run `bridged init`.')];
  }
  const probe = await probeAsWorker(subject);
  const { failure, refusesTools } = probe;
  if (failure) {
    const detail = sentences(
      refusesTools && 'It refuses a call that offers a tool.',
      describeFailure(gateway.url, failure),
    );
    return [fail(name, detail as string, await remedyOf(subject, probe, failure))];
  }
  const windowName = at === 0 ? `${tier.name}: window` : `${name} window`;
  return [checkAnswer(name, subject, probe, probe.spoken), ...(await checkWindow(windowName, subject))];
}

/** The tier must have passed the guard, and have a gateway. */
export async function checkGateways(
  config: Config,
  tier: Tier,
  env: Environment,
  isApproved: boolean,
  answers: Answers,
): Promise<Check[]> {
  const [proxied, networkEnv] = [isProxied(config, tier), gatewayEnv(config, tier, env)];
  const asking = {
    probe: askedOnce(answers, ['probe', proxied, networkEnv], proxied ? probeTools : probeDirectly),
    findWindow: askedOnce(answers, ['window', networkEnv], findWindow),
  };
  const network = await openNetwork(networkEnv);
  const checks: Check[] = [];
  try {
    for (const [at, gateway] of clearGateways(config, tier, gatewaysOf(tier), env).entries())
      checks.push(...(await checkGateway({ network, tier, gateway, ...asking }, at, isApproved)));
  } finally {
    await network.close();
  }
  return checks;
}
