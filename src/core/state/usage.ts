// Totals, which outlive the tasks. A tier that is moved to another gateway or model begins a new one.

import type { Provider, Spent, Task } from '../model/records/task.ts';
import { withWork } from '../model/task.ts';
import { KEYS, type Totals } from './keys.ts';
import type { Reader, Tx } from './transaction.ts';

/** With one record, every task that ends would make every other's commit retry. */
const SHARDS = 32;
const FIELDS = ['tasks', 'ms', 'turns', 'input_tokens', 'output_tokens'] as const;

type Amounts = Totals[string];

const shardOf = ({ workerId }: Task): string =>
  String([...workerId].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % SHARDS);

/** What is unknown on both sides stays unknown. */
export function sum(a: Amounts = {}, b: Amounts = {}, sign = 1): Amounts {
  const known = FIELDS.filter((field) => (a[field] ?? b[field]) !== undefined);
  return Object.fromEntries(known.map((field) => [field, (a[field] ?? 0) + sign * (b[field] ?? 0)]));
}

function amountsOf({ work, end }: Task): Amounts {
  return { ...work?.spent, ...(work && end && { tasks: 1, ms: Math.max(0, end.at - work.deliveredAt) }) };
}

export function addToTotals(tx: Tx, before: Task | undefined, after: Task): void {
  const growth = sum(amountsOf(after), before && amountsOf(before), -1);
  if (!Object.values(growth).some(Boolean)) return;
  tx.later(async () => {
    const key = KEYS.totals(shardOf(after));
    const totals = new Map(Object.entries((await tx.get(key)) ?? {}));
    const account = JSON.stringify([after.tier, after.work?.provider?.gateway, after.work?.provider?.model]);
    tx.put(key, Object.fromEntries(totals.set(account, sum(totals.get(account), growth))));
  });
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

/** A report is of the whole task so far, so a repeat changes nothing. Agents report zero for unknown counts. */
export function withSpent(task: Task, report: Spent): Task {
  const grown = Object.entries(report).filter(
    ([field, value]) => value > (task.work?.spent?.[field as keyof Spent] ?? 0),
  );
  return grown.length ? withWork(task, { spent: { ...task.work?.spent, ...Object.fromEntries(grown) } }) : task;
}
