// What a new delegation's `continue` and `after` name.

import type { Tier } from '../config/schema.ts';
import { type Delegation, type DelegationOptions, WORKING } from '../model/records/delegation.ts';
import type { Task } from '../model/records/task.ts';
import { isSettled } from '../model/task.ts';
import { type Caller, requireCreator } from '../policy/access.ts';
import { amendDelegation, delegationOf, hasPendingChanges } from '../state/delegations.ts';
import { releaseDependents } from '../state/dependents.ts';
import { requireInHistory } from '../state/history.ts';
import { KEYS } from '../state/keys.ts';
import { amendTask, TASK_WRITER } from '../state/registry.ts';
import { readMessages } from '../state/steering.ts';
import type { Reader, Tx } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { sentences } from '../util/text.ts';
import { filesNoteOf, summaryOf } from '../views/handover.ts';

const FOLLOW_UPS_KEPT = 100;

export interface Earlier {
  task: Task;
  delegation?: Delegation;
}

export interface Links {
  continues?: string;
  after?: string[];
}

async function findEarlier(reader: Reader, caller: Caller, id: string): Promise<Earlier> {
  const task = await requireInHistory(reader, id);
  requireCreator(caller, task);
  return { task, delegation: await delegationOf(reader, task) };
}

async function findContinued(reader: Reader, caller: Caller, id: string): Promise<Required<Earlier>> {
  const { task, delegation } = await findEarlier(reader, caller, id);
  if (!delegation) {
    const message = `Task ${id} is a standing worker's, or an older release made it, so it has no follow-up.`;
    throw new BridgeError('invalid_request', message, `Use bridge_send with the session ${task.session}.`);
  }
  if (!isSettled(task))
    throw new BridgeError(
      'conflict',
      `Task ${id} has not ended yet.`,
      'Wait for it, or add to it with bridge_send and its task_id.',
    );
  if (delegation.writing)
    throw new BridgeError('conflict', `The changes of task ${id} are being written to the folder.`, 'Try again.');
  return { task, delegation };
}

export const findLinked = async (
  reader: Reader,
  caller: Caller,
  { continues, after = [] }: Links,
): Promise<{ continued?: Required<Earlier>; after: Earlier[] }> => ({
  continued: continues === undefined ? undefined : await findContinued(reader, caller, continues),
  after: await Promise.all(after.map((id) => findEarlier(reader, caller, id))),
});

/** The runner that has the earlier tasks' folder. */
export function sharedRunner(tier: Tier, earlier: Earlier[]): string | undefined {
  const [runner, ...others] = new Set(earlier.flatMap(({ delegation }) => delegation?.runner ?? []));
  if (runner === undefined || (others.length === 0 && (tier.runners?.includes(runner) ?? true))) return runner;
  const other = others[0] ? `and of runner ${others[0]}` : `which does not serve tier "${tier.name}"`;
  throw new BridgeError('invalid_request', `The earlier tasks are in the folder of runner ${runner}, ${other}.`);
}

/** What a follow-up takes from the earlier task, where its caller says nothing. */
export function inheritedBy(
  tier: Tier,
  { task, delegation }: Required<Earlier>,
): Partial<Pick<Tier, 'apply'>> & Omit<DelegationOptions, 'apply'> {
  if (tier.isolation !== 'worktree') return {};
  const { base, apply = false, unprotect, changes } = delegation;
  return {
    // Applied changes are not committed, so only the folder as it is has them.
    base: base === WORKING || changes?.state === 'applied' ? WORKING : undefined,
    apply: [task, ...(task.attempts ?? [])].some((one) => one.tier === tier.name) ? apply : undefined,
    unprotect,
  };
}

/** Gives the new task the earlier one's pending changes, and what its worker must be told of that task. */
export async function continueFrom(tx: Tx, id: string, { task, delegation }: Required<Earlier>): Promise<void> {
  const { changes } = delegation;
  const [message, earlier, added, reply] = await Promise.all([
    tx.get(KEYS.message(id)),
    tx.get(KEYS.message(task.id)),
    readMessages(tx, task),
    tx.get(KEYS.reply(task.id)),
  ]);
  tx.put(KEYS.message(id), {
    text: message?.text as string,
    summary: summaryOf(task, earlier, added, reply, delegation),
    filesNote: filesNoteOf(changes),
  });
  await amendDelegation(tx, task.id, { followUps: [...(delegation.followUps ?? []), id].slice(-FOLLOW_UPS_KEPT) });
  if (changes && hasPendingChanges(delegation)) {
    await amendDelegation(tx, id, { carried: changes });
    await amendDelegation(tx, task.id, { changes: { ...changes, state: 'moved', moved_to: id } });
  }
  const lacks =
    changes?.moved_to && `It lacks the changes of task ${task.id}, which had moved to task ${changes.moved_to}.`;
  await amendTask(tx, id, (made) => ({
    ...made,
    continues: { taskId: task.id },
    notice: sentences(made.notice, lacks),
  }));
}

/** The new task's worker is held, with these tasks in its `job.after`. */
export async function waitForAll(tx: Tx, id: string, earlier: Earlier[]): Promise<void> {
  for (const { task } of earlier) {
    if (isSettled(task)) await releaseDependents(tx, TASK_WRITER, task, [id]);
    else await amendTask(tx, task.id, (open) => ({ ...open, dependents: [...(open.dependents ?? []), id] }));
  }
}
