// Totals, which outlive the tasks. A tier that is moved to another gateway or model begins a new one.

import type { EndedTask, Provider } from '../model/records/task.ts';
import { addDollars } from '../policy/budgets.ts';
import { KEYS, type Totals } from './keys.ts';
import type { Reader, Tx } from './transaction.ts';

/** With one record, every task that ends would make every other's commit retry. */
const SHARDS = 32;
const FIELDS = ['tasks', 'ms', 'turns', 'input_tokens', 'output_tokens', 'cached_tokens'] as const;

type Amounts = Totals[string];

const shardOf = (workerId: string): string =>
  String([...workerId].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % SHARDS);

/** What is unknown on both sides stays unknown. */
export function sum(a: Amounts = {}, b: Amounts = {}): Amounts {
  const known = FIELDS.filter((field) => (a[field] ?? b[field]) !== undefined);
  const cost_usd = addDollars(a.cost_usd, b.cost_usd);
  return {
    ...Object.fromEntries(known.map((field) => [field, (a[field] ?? 0) + (b[field] ?? 0)])),
    ...(cost_usd !== undefined && { cost_usd }),
    ...((a.estimated || b.estimated) && { estimated: true }),
  };
}

export function addToTotals(
  tx: Tx,
  { tier, workerId, provider }: { tier: string; workerId: string; provider?: Provider },
  growth: Amounts,
): void {
  tx.later(async () => {
    const key = KEYS.totals(shardOf(workerId));
    const totals = new Map(Object.entries((await tx.get(key)) ?? {}));
    const account = JSON.stringify([tier, provider?.gateway, provider?.model]);
    tx.put(key, Object.fromEntries(totals.set(account, sum(totals.get(account), growth))));
  });
}

/** Counts a task that has just ended, if it was delivered. */
export function addEndedTask(tx: Tx, { tier, workerId, work, end }: EndedTask): void {
  if (work)
    addToTotals(
      tx,
      { tier, workerId, provider: work.provider },
      { tasks: 1, ms: Math.max(0, end.at - work.deliveredAt) },
    );
}

function sumBy(entries: [string, Amounts][]): [string, Amounts][] {
  const totals = new Map<string, Amounts>();
  for (const [name, amounts] of entries) totals.set(name, sum(totals.get(name), amounts));
  return [...totals].sort(([a], [b]) => a.localeCompare(b));
}

export type Account = Provider & { tier: string; amounts: Amounts };

export async function readAccounts(reader: Reader): Promise<Account[]> {
  const shards = await Promise.all(Array.from({ length: SHARDS }, (_, at) => reader.get(KEYS.totals(String(at)))));
  return sumBy(shards.flatMap((shard) => Object.entries(shard ?? {}))).map(([account, amounts]) => {
    const [tier, gateway, model] = JSON.parse(account);
    return { tier, gateway: gateway ?? undefined, model: model ?? undefined, amounts };
  });
}

export const byTier = (accounts: Account[]): [string, Amounts][] =>
  sumBy(accounts.map(({ tier, amounts }) => [tier, amounts]));
