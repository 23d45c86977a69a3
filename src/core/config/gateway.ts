// The keys of a tier that say where its model calls go, and what they may cost.
import * as v from 'valibot';
import { MODEL_APIS } from './agents.ts';
import { count, described, duration, text, variable, withoutLastSlash } from './fields.ts';

const dollars = v.pipe(v.number('expected a number of dollars, such as 0.5'), v.minValue(0), v.maxValue(1e9));
const tokens = v.pipe(v.number('expected a number of tokens, such as 2000000'), v.safeInteger(), v.minValue(1));
const dollarLimit = v.pipe(dollars, v.gtValue(0, 'expected an amount above zero'));

/** bridged writes these itself, and a wrong one would break the call or send it elsewhere. */
const OWN_HEADERS =
  /^(host|connection|upgrade|expect|keep-alive|content-(length|type|encoding)|(accept|transfer)-encoding)$/i;

const headerName = v.pipe(
  v.string(),
  v.regex(/^[\w!#$%&'*+.^`|~-]+$/, 'expected the name of an HTTP header, such as X-Team'),
  v.check((name) => !OWN_HEADERS.test(name), 'bridged sets this header itself'),
);
export const HEADER_VALUE = /^[\t\x20-\x7e]*$/;
const headerValue = v.pipe(v.string(), v.regex(HEADER_VALUE, "a header's value is one line of ASCII"));

const price = v.strictObject({
  input: described(dollars, 'Dollars for a million tokens sent.'),
  cached_input: described(
    v.optional(dollars),
    'Dollars for a million tokens read from the cache. Default: `price.input`.',
  ),
  output: described(dollars, 'Dollars for a million tokens received.'),
});

const budget = v.strictObject({
  task_usd: described(v.optional(dollarLimit), 'Dollars for one task, with its children.'),
  task_tokens: described(v.optional(tokens), 'Tokens for one task, with its children.'),
  day_usd: described(v.optional(dollarLimit), "Dollars for all of the tier's calls in a UTC day."),
  day_tokens: described(v.optional(tokens), "Tokens for all of the tier's calls in a UTC day."),
});

// The guard validates the URL, so that one bad tier does not stop the daemon.
const baseUrl = v.pipe(v.string(), withoutLastSlash);

/** A tier has these for its own gateway, and again for each fallback. */
const ONE_GATEWAY = {
  token_env: described(
    v.optional(variable),
    "The variable that holds the gateway's token. Leave it out for a server that needs none.",
  ),
  model: described(
    v.optional(text),
    "The model that every call asks for. `opencode` needs it. Default: the agent's choice.",
  ),
  api: described(
    v.optional(v.picklist(MODEL_APIS)),
    "What the gateway [speaks](models.md#apis): `chat`, `messages` or `responses`. Default: the agent's own.",
  ),
  price: described(v.optional(price), 'What the model [costs](models.md#usage-and-cost).'),
  headers: described(v.optional(v.record(headerName, headerValue)), 'Headers to add to each call.'),
  headers_env: described(
    v.optional(v.record(headerName, variable)),
    'Secret headers to add to each call, each with the variable that holds its value.',
  ),
};

const fallback = v.strictObject({ base_url: described(baseUrl, 'The other gateway.'), ...ONE_GATEWAY });

export const GATEWAY_KEYS = {
  base_url: described(
    v.optional(baseUrl),
    'The gateway or local server. It is required, unless the tier is attached. `none` is for a `custom` program that calls no model.',
  ),
  ...ONE_GATEWAY,
  fallback: described(
    v.optional(v.array(fallback)),
    '[Other gateways](models.md#retries-and-fallbacks) to try, in order. Each has a `base_url`, and its own `token_env`, `model`, `api`, `price`, `headers` and `headers_env`.',
  ),
  retry_for: described(
    v.optional(duration, '5m'),
    'How long one call is retried, over all its gateways, before the task fails.',
  ),
  max_concurrent: described(
    v.optional(count),
    'Calls in flight to the gateway. The rest wait. Tiers that share a gateway share the lowest limit. Default: no limit.',
  ),
  budget: described(v.optional(budget), 'What the tier may [spend](models.md#budgets).'),
  proxy: described(
    v.optional(v.boolean()),
    "Whether a `custom` program's model calls go through [the proxy](models.md). Those of other agents always do. Default: `false`.",
  ),
};

export type GatewaySettings = v.InferOutput<typeof fallback>;
export type Price = v.InferOutput<typeof price>;
export type Budget = v.InferOutput<typeof budget>;
