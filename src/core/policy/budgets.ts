import type { Budget } from '../config/gateway.ts';
import type { Charged, Spent, Task } from '../model/records/task.ts';
import { dollars } from '../util/text.ts';

export const chargeOf = ({ input_tokens = 0, output_tokens = 0, cost_usd }: Spent = {}): Charged => ({
  tokens: input_tokens + output_tokens,
  usd: cost_usd,
});

/** Rounded, so that a sum of cents does not show as 0.30000000000000004. */
export const addDollars = (a: number | undefined, b: number | undefined): number | undefined =>
  (a ?? b) === undefined ? undefined : Number(((a ?? 0) + (b ?? 0)).toFixed(12));

export const addCharges = (a: Charged | undefined, b: Charged | undefined): Charged => ({
  tokens: (a?.tokens ?? 0) + (b?.tokens ?? 0),
  usd: addDollars(a?.usd, b?.usd),
});

/** Which limit has been reached, in words. */
function limitReached(
  budget: Budget | undefined,
  period: 'task' | 'day',
  { tokens, usd = 0 }: Charged,
): string | undefined {
  const [mostUsd, mostTokens] = [budget?.[`${period}_usd`], budget?.[`${period}_tokens`]];
  if (mostUsd !== undefined && usd >= mostUsd) return `${dollars(usd)}, and budget.${period}_usd is ${mostUsd}`;
  if (mostTokens !== undefined && tokens >= mostTokens)
    return `${tokens.toLocaleString('en')} tokens, and budget.${period}_tokens is ${mostTokens.toLocaleString('en')}`;
  return undefined;
}

/** Why no more calls may be made for this task, or for one below it. */
export function taskOverBudget({ id, request, work }: Task): string | undefined {
  const reached = limitReached(request.budget, 'task', addCharges(chargeOf(work?.spent), work?.spentBelow));
  return reached && `Task ${id}${work?.spentBelow ? ', with its children,' : ''} has spent ${reached}.`;
}

export function dayOverBudget(tier: string, budget: Budget | undefined, today: Charged): string | undefined {
  const reached = limitReached(budget, 'day', today);
  return reached && `Today, tier "${tier}" has spent ${reached}. A new day begins at 00:00 UTC.`;
}

export const hasDayLimit = (budget: Budget | undefined): boolean =>
  (budget?.day_usd ?? budget?.day_tokens) !== undefined;
