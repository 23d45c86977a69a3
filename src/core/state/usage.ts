// Totals, which outlive the tasks. A tier that is moved to another gateway or model begins a new one.

import type { EndedTask, Provider } from '../model/records/task.ts';
import { type Amounts, sum } from '../policy/amounts.ts';
import { KEYS } from './keys.ts';
import type { Reader, Tx } from './transaction.ts';

/** With one record, every task that ends would make every other's commit retry. */
const SHARDS = 32;

const shardOf = (workerId: string): string =>
  String([...workerId].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % SHARDS);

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

/** Counts a tier's try at a task, if that was delivered. */
export function addAttempt(tx: Tx, { tier, workerId, work, end }: EndedTask, outcome: Amounts): void {
  if (work)
    addToTotals(
      tx,
      { tier, workerId, provider: work.provider },
      { tasks: 1, ms: Math.max(0, end.at - work.deliveredAt), ...outcome },
    );
}

export function addEndedTask(tx: Tx, task: EndedTask, revisions = 0): void {
  addAttempt(tx, task, task.phase === 'done' ? { [revisions > 0 ? 'passed_revised' : 'passed_first']: 1 } : {});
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
