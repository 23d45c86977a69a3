import type { PriceCalculation } from '@pydantic/genai-prices';
import type { Price } from '../../core/config/gateway.ts';
import { type Gateway, isLocal } from '../../core/policy/guard.ts';
import { lazy } from '../../core/util/lazy.ts';
import type { Tokens } from './answer.ts';
import { reportsCost } from './providers.ts';
import { modelOf } from './request.ts';

type Priced = Pick<Gateway, 'url' | 'model' | 'price'>;

/** A local gateway can only forward these. It may run any other model itself, and then no provider's price applies. */
const CLOSED_WEIGHTS = /(^|\/)(claude|gemini|grok|o\d|gpt-\d)/i;

/** Loaded on first use, since it takes 50 ms and 18 MB. */
const loadTable = lazy(() => import('@pydantic/genai-prices'));

/** A gateway with no `model` gets whichever the agent asks for. */
const mayBeListed = (url: string, model: string | undefined): boolean =>
  !model || !isLocal(new URL(url).hostname) || CLOSED_WEIGHTS.test(model);

export async function preloadPrices(gateways: Priced[]): Promise<void> {
  if (gateways.some((one) => !one.price && mayBeListed(one.url, modelOf(one)))) await loadTable();
}

/** Looks the model up at the gateway's provider or, for a gateway that the table does not know, at the model's maker. */
async function listed(gateway: Priced, tokens: Tokens, now: number): Promise<PriceCalculation | undefined> {
  const model = modelOf(gateway);
  if (!model || !mayBeListed(gateway.url, model)) return undefined;
  const { calcPrice, findProvider } = await loadTable();
  const provider = findProvider({ providerApiUrl: gateway.url });
  const usage = {
    input_tokens: tokens.input,
    output_tokens: tokens.output,
    cache_read_tokens: tokens.cached,
    cache_write_tokens: tokens.cacheWritten,
  };
  const name = provider ? model : model.replace(/^.*\//, '');
  return calcPrice(usage, name, { providerId: provider?.id, timestamp: new Date(now) }) ?? undefined;
}

const lookUp = (gateway: Priced): Promise<PriceCalculation | undefined> =>
  listed(gateway, { input: 1, output: 1 }, Date.now());

export const hasPrice = async (gateway: Priced): Promise<boolean> =>
  gateway.price !== undefined || reportsCost(gateway.url) || (await lookUp(gateway)) !== undefined;

/** The window of a hosted model, if the price table has it. */
export const listedWindow = async (gateway: Priced): Promise<number | undefined> =>
  (await lookUp(gateway))?.model.context_window;

const atPrice = ({ input, cached_input = input, output }: Price, { cached = 0, ...tokens }: Tokens): number =>
  ((tokens.input - cached) * input + cached * cached_input + tokens.output * output) / 1e6;

/** One call's cost in dollars: by the tier's price, else the gateway's own report, else the table. */
export async function costOf(
  gateway: Priced,
  tokens: Tokens,
  reported: number | undefined,
  now: number,
): Promise<number | undefined> {
  if (gateway.price) return atPrice(gateway.price, tokens);
  // A table that cannot be read must not keep the call's tokens from being counted.
  return reported ?? (await listed(gateway, tokens, now).catch(() => undefined))?.total_price;
}
