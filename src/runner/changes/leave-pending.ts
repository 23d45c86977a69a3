import type { Changes } from '../../core/model/records/delegation.ts';
import { amendDelegation } from '../../core/state/delegations.ts';
import { KEYS } from '../../core/state/keys.ts';
import { retryCommit } from '../../core/state/retry-commit.ts';
import { transact } from '../../core/state/transaction.ts';
import { BridgeError } from '../../core/util/errors.ts';
import type { RunnerDeps } from '../deps.ts';

const changeState = (deps: RunnerDeps, taskId: string, from: Changes['state'], to: Changes['state']): Promise<void> =>
  retryCommit(deps, () =>
    transact(deps.core, KEYS.delegation(taskId), async (tx) => {
      const { changes } = (await tx.get(KEYS.delegation(taskId))) ?? {};
      if (changes?.state === to) return;
      if (!changes || changes.state !== from)
        throw new BridgeError('conflict', `The changes have meanwhile been ${changes?.state ?? 'deleted'}.`);
      await amendDelegation(tx, taskId, { changes: { ...changes, state: to } });
    }),
  );

/** The new state is committed before the branch goes, since a follow-up does not wait for the folder's lock. */
export async function leavePending(
  deps: RunnerDeps,
  taskId: string,
  state: 'discarded' | 'applied',
  deleteBranch: () => Promise<void>,
): Promise<void> {
  await changeState(deps, taskId, 'pending', state);
  try {
    await deleteBranch();
  } catch (error) {
    await changeState(deps, taskId, state, 'pending');
    throw error;
  }
}
