import { type GatewaySettings, HEADER_VALUE } from '../config/gateway.ts';
import { gatewaysOf } from '../config/lookup.ts';
import type { Config, Tier } from '../config/schema.ts';
import { BridgeError } from '../util/errors.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** A gateway that has passed the guard, with its secrets read from the environment. */
export interface Gateway extends Pick<GatewaySettings, 'model' | 'api' | 'price'> {
  url: string;
  token: string;
  tokenEnv?: string;
  /** By lower-case name. */
  headers: Record<string, string>;
  /** Its token and secret headers, which must be redacted from whatever it says. */
  secrets: string[];
}

/** A worker's environment before the agent adds to it, and the one address that it may call a model at. */
export interface Clearance {
  env: Record<string, string>;
  gateway?: { url: string; token: string };
}

type GuardedTier = Pick<Tier, 'name' | 'agent' | 'env' | 'pass_env'>;

const INHERITED =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LANGUAGE|LC_\w+|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS)$/;
const LEAD_BASE_URL = /^(ANTHROPIC_(\w+_)?BASE_URL|OPENAI_BASE_URL|OPENAI_API_BASE)$/;
/** These choose a worker's provider, login or identity, which bridged alone sets. Each agent names more of its own. */
const RESERVED = [
  LEAD_BASE_URL,
  /^ANTHROPIC_(API_KEY|AUTH_TOKEN|CUSTOM_HEADERS|UNIX_SOCKET|PROFILE|CONFIG_DIR)$/,
  /^OPENAI_API_KEY$/,
  /^(BRIDGED_TOKEN|BRIDGE_(URL|TOKEN|GATEWAY_TOKEN|RUN))$/,
];
const ROUTES_TRAFFIC = /(_BASE_URL|_API_BASE|^(HTTPS?|ALL)_PROXY)$/i;
const PROXY_VARIABLE = /^(HTTPS?|ALL)_PROXY$/i;
const SUBSCRIPTION_TOKEN = /sk-ant-o[ar]t/;
/** A shorter secret could be a part of a value by chance. */
const MIN_CONTAINED_LENGTH = 8;
/** An agent with an empty token falls back on a stored login, and sends that to the gateway. */
const PLACEHOLDER_TOKEN = 'bridged-no-token';

export const isLoopback = (hostname: string): boolean =>
  hostname === 'localhost' || hostname === '[::1]' || /^127(\.\d+){3}$/.test(hostname);

const PRIVATE_HOST =
  /^(10|192\.168|172\.(1[6-9]|2\d|3[01]))(\.\d+)+$|^\[f[cd][\da-f]{2}:|^[^.[]+$|\.(local|lan|internal|home\.arpa)$/;

/** On this machine, or by its name or address on a private network. */
export const isLocal = (hostname: string): boolean => isLoopback(hostname) || PRIVATE_HOST.test(hostname);

export function inheritedEnv(env: Environment): Record<string, string> {
  const kept = Object.entries(env).filter(([name, value]) => value !== undefined && INHERITED.test(name));
  return Object.fromEntries(kept) as Record<string, string>;
}

/** The variable that takes the lead off its subscription, if one is set. */
export const leadBaseUrlVariable = (env: Environment): string | undefined =>
  Object.keys(env).find((name) => LEAD_BASE_URL.test(name) && env[name]?.trim());

export const parseUrl = (text: string): URL | undefined => (URL.canParse(text) ? new URL(text) : undefined);

const refusal = (tier: GuardedTier, cause: string, hint: string): BridgeError =>
  new BridgeError('subscription_boundary', `Tier "${tier.name}" was refused: ${cause}.`, hint);

/** No message quotes the URL, which may hold a password. */
function checkUrl(config: Config, tier: GuardedTier, what: string, text: string): URL {
  const url = parseUrl(text);
  // Parsers disagree on backslashes and white space, so the agent's might find another host than ours.
  if (!url || !/^https?:\/\/[^\s\\]+$/i.test(text)) {
    throw refusal(tier, `its ${what} is not an http or https URL`, 'Write it like https://gateway.example.');
  }
  if (/^[^/]*\/\/+[^/]*@/.test(text)) {
    throw refusal(tier, `its ${what} holds a user name or password`, 'Remove that, and name the secret in token_env.');
  }
  const port = url.port || (url.protocol === 'https:' ? '443' : '80');
  const listed = config.guard.allowlist.some((entry) => entry === url.hostname || entry === `${url.hostname}:${port}`);
  if (!listed && !isLoopback(url.hostname)) {
    const cause = `the host of its ${what}, ${url.host}, is not on guard.allowlist`;
    throw refusal(tier, cause, 'If that is your gateway, add the host to guard.allowlist.');
  }
  return url;
}

function holdsSecret(value: string, untrimmed = ''): boolean {
  const secret = untrimmed.trim();
  return secret.length >= MIN_CONTAINED_LENGTH ? value.includes(secret) : secret !== '' && value.trim() === secret;
}

function checkSecret(config: Config, tier: GuardedTier, name: string, value: string, env: Environment): void {
  const logins = Object.values(config.agents).flatMap(({ variables }) => variables?.login ?? []);
  if (SUBSCRIPTION_TOKEN.test(value) || logins.some((login) => holdsSecret(value, env[login]))) {
    throw refusal(tier, `${name} holds a subscription login`, "Give the worker the gateway's own token.");
  }
  if (holdsSecret(value, env.BRIDGED_TOKEN)) {
    throw refusal(tier, `${name} holds the owner's token`, 'A worker gets a token of its own, as BRIDGE_TOKEN.');
  }
}

/** Reads a secret that a gateway is sent. `key` is the config key that names the variable. */
function secretIn(config: Config, tier: GuardedTier, key: string, variable: string, env: Environment): string {
  const value = env[variable]?.trim();
  if (!value) {
    const hint = `Export ${variable} and run \`bridged restart\`, or leave ${key} out for a server that needs no token.`;
    throw refusal(tier, `its ${key}, ${variable}, is unset or empty`, hint);
  }
  if (!HEADER_VALUE.test(value))
    throw refusal(tier, `its ${key}, ${variable}, is not one line of ASCII`, `Copy the secret into ${variable} again.`);
  checkSecret(config, tier, variable, value, env);
  return value;
}

/** Throws `subscription_boundary` unless each gateway is allowed, and has its secrets. The first is the tier's own. */
export function clearGateways(
  config: Config,
  tier: GuardedTier,
  gateways: GatewaySettings[],
  env: Environment,
): Gateway[] {
  return gateways.map(({ base_url, token_env, model, api, price, headers = {}, headers_env = {} }, at) => {
    const key = (name: string): string => (at === 0 ? name : `fallback's ${name}`);
    const url = checkUrl(config, tier, key('base_url'), base_url).href.replace(/\/+$/, '');
    const token = token_env && secretIn(config, tier, key('token_env'), token_env, env);
    for (const [name, value] of Object.entries(headers)) checkSecret(config, tier, `its header ${name}`, value, env);
    const secretHeaders = Object.entries(headers_env).map(
      ([name, variable]) => [name, secretIn(config, tier, key('headers_env'), variable, env)] as const,
    );
    const all = [...Object.entries(headers), ...secretHeaders].map(([name, value]) => [name.toLowerCase(), value]);
    // A gateway may quote `Bearer abc` without its scheme.
    const secrets = [
      token ?? [],
      secretHeaders.map(([, value]) => value.replace(/^(Bearer|Basic|Token) +/i, '')),
    ].flat();
    return {
      url,
      token: token ?? PLACEHOLDER_TOKEN,
      tokenEnv: token_env,
      model,
      api,
      price,
      headers: Object.fromEntries(all),
      secrets,
    };
  });
}

function gatewaysFor(config: Config, tier: Tier, env: Environment): Gateway[] {
  if (tier.base_url === 'none') {
    if (config.agents[tier.agent].api === 'any') return [];
    throw refusal(tier, 'base_url: none is only for custom programs that call no model', "Name the tier's gateway.");
  }
  if (!tier.base_url) {
    const hint = 'Name its gateway, or write base_url: none for a custom program that calls no model.';
    throw refusal(tier, 'it has no base_url, so its agent would use the subscription', hint);
  }
  const lead = leadBaseUrlVariable(env);
  if (lead && config.guard.primary === 'strict') {
    const cause = `${lead} is set where bridged was started, so a lead started there has left its subscription`;
    throw refusal(tier, cause, `Unset ${lead} and run \`bridged restart\`, or set guard.primary: warn.`);
  }
  return clearGateways(config, tier, gatewaysOf(tier), env);
}

/** Throws `subscription_boundary` unless a worker of this tier can reach only allowed gateways, with their own tokens. */
export function guard(config: Config, tier: Tier, env: Environment): Clearance {
  const [own] = gatewaysFor(config, tier, env);
  return { gateway: own && { url: own.url, token: own.token }, env: workerEnv(config, tier, env) };
}

const reservedIn = ({ agents }: Config, tier: GuardedTier): RegExp[] => [
  ...RESERVED,
  ...Object.values(agents).flatMap(({ variables }) => variables?.reserved ?? []),
  ...(agents[tier.agent].variables?.reservedInOwnTiers ?? []),
];

export function workerEnv(config: Config, tier: GuardedTier, env: Environment): Record<string, string> {
  const asked: Environment = { ...Object.fromEntries(tier.pass_env.map((name) => [name, env[name]])), ...tier.env };
  const cleared = inheritedEnv(env);
  for (const [name, value] of Object.entries(asked)) {
    if (reservedIn(config, tier).some((names) => names.test(name))) {
      const hint = 'Remove it from env and pass_env. base_url and token_env choose the gateway.';
      throw refusal(tier, `it sets ${name}, which could change who pays for the worker`, hint);
    }
    if (value === undefined) continue;
    if (value && ROUTES_TRAFFIC.test(name)) checkUrl(config, tier, name, value);
    checkSecret(config, tier, name, value, env);
    cleared[name] = value;
  }
  return cleared;
}

/** The environment that calls to the tier's gateways follow: the daemon's, under the tier's own, in either case of a name. */
export function gatewayEnv(config: Config, tier: GuardedTier, env: Environment): Environment {
  const own = workerEnv(config, tier, env);
  const names = new Set(Object.keys(own).map((name) => name.toUpperCase()));
  return { ...Object.fromEntries(Object.entries(env).filter(([name]) => !names.has(name.toUpperCase()))), ...own };
}

/** The worker gets the proxy in its gateway's place, and must not reach that, or the daemon, through a company's proxy. */
export function throughProxy({ env }: Clearance, url: string, token: string): Clearance {
  const hasProxy = Object.keys(env).some((name) => PROXY_VARIABLE.test(name));
  const direct = [env.no_proxy ?? env.NO_PROXY, '127.0.0.1', 'localhost'].filter(Boolean).join(',');
  return {
    gateway: { url, token },
    env: hasProxy && !direct.startsWith('*,') ? { ...env, NO_PROXY: direct, no_proxy: direct } : env,
  };
}
