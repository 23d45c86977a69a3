// A task holds only its latest check. Those before it are kept apart, so that the task stays cheap to rewrite.

import { workOf } from '../model/attempts.ts';
import type { Task, Verification } from '../model/records/task.ts';
import { canonicalJson } from '../util/json.ts';
import { KEYS } from './keys.ts';
import type { Reader, Tx } from './transaction.ts';

const KEPT = 20;

export function keepReplacedCheck(tx: Tx, before: Task | undefined, after: Task): void {
  const check = before?.work?.verification;
  if (!check) return;
  const { id, workerId } = before;
  const latest = workOf(after, workerId)?.verification;
  if (latest && canonicalJson(latest) === canonicalJson(check)) return;
  tx.later(async () => {
    const { checks = [] } = (await tx.get(KEYS.earlierChecks(id))) ?? {};
    tx.put(KEYS.earlierChecks(id), { checks: [...checks, { workerId, check }].slice(-KEPT) });
  });
}

/** The checks of every attempt, oldest first. */
export async function readChecks(reader: Reader, task: Task): Promise<(Verification & { tier: string })[]> {
  const { checks = [] } = (await reader.get(KEYS.earlierChecks(task.id))) ?? {};
  return [...(task.attempts ?? []), task].flatMap(({ tier, workerId, work }) => {
    const earlier = checks.filter((one) => one.workerId === workerId).map(({ check }) => check);
    return [...earlier, work?.verification].flatMap((check) => (check ? { ...check, tier } : []));
  });
}
