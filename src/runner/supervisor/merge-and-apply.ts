// Merges a delegation's change with the lead's folder, checks the result, and applies it.

import type { Delegation } from '../../core/model/records/delegation.ts';
import type { Worktree } from '../../core/model/records/worker.ts';
import { hasUnseenMessages } from '../../core/model/updates.ts';
import { canResolve, withCheck } from '../../core/model/verification.ts';
import { currentTask, markApplying } from '../../core/model/worker.ts';
import type { SavedWork } from '../../core/state/delegations.ts';
import { amendDelegation } from '../../core/state/delegations.ts';
import { changeWorker } from '../../core/state/registry.ts';
import { sentences, someOf } from '../../core/util/text.ts';
import { CHANGED_NOTHING, UNCHECKED } from '../../core/views/warnings.ts';
import { withFolderLock } from '../changes/base.ts';
import { commitWork } from '../changes/commit.ts';
import { finishWrite } from '../changes/write.ts';
import { check, type Findings, type Review, withDrift, withoutCheckOutput, withWorktree } from './review-steps.ts';

const MAX_ROUNDS = 3;

export const canApply = ({ changes }: SavedWork): boolean => Boolean(changes?.files.length) && !changes?.held;

/** Tasks for one folder take turns, so that each is checked on top of the last. Returns nothing if it is aborted meanwhile. */
export function withApplyLock<T>(
  { deps, signal }: Review,
  root: string,
  work: () => Promise<T>,
): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const leave = (): void => resolve(undefined);
    signal.addEventListener('abort', leave);
    if (signal.aborted) leave();
    void deps.core.locks(`turn ${root}`, async () => {
      signal.removeEventListener('abort', leave);
      if (!signal.aborted) await work().then(resolve, reject);
    });
  });
}

/**
 * Commits the intent to apply, unless the task has ended meanwhile, and writes. Returns the files that stood in the way,
 * or nothing if the worker must first see a message.
 */
async function apply(review: Review, worktree: Worktree, findings: Findings): Promise<string[] | undefined> {
  const { deps, worker, task, signal } = review;
  const { changes, shortDiff, warning } = await withDrift(review, findings);
  const range = { base: worktree.base, commit: changes?.commit as string };
  // A check that rewrites files has passed on other bytes than those of the commit.
  const isRewritten =
    warning !== findings.saved.warning && (await deps.git(signal).isRewritten(worktree, range.commit));
  return withFolderLock(deps, worktree.origin, async () => {
    const { conflicts, stale = isRewritten || undefined } = await deps
      .git(signal)
      .planApply(task.id, worktree.origin, range, worktree.denyRead);
    if (conflicts.length > 0) return conflicts;
    const after = await changeWorker(deps.core, worker.name, async (pair, _, tx) => {
      const current = currentTask(pair);
      if (current?.id !== task.id || hasUnseenMessages(current)) return pair;
      await amendDelegation(tx, task.id, { changes, shortDiff, writing: { direction: 'apply', stale } });
      const checked = {
        ...withCheck(current, findings.check),
        warning: sentences(warning, !findings.check && UNCHECKED),
      };
      return markApplying({ ...pair, task: checked }, true);
    });
    if (hasUnseenMessages(after?.task)) return undefined;
    return (await finishWrite(deps, task.id, false)).changed;
  });
}

/** Returns nothing once the task has been applied, which also ends it. */
export async function mergeCheckAndApply(
  first: Review,
  delegation: Delegation,
  committed: SavedWork,
): Promise<Findings | undefined> {
  const { deps, task, signal } = first;
  const resolves = canResolve(first.worker, delegation);
  let [review, saved] = [first, committed];
  // A round is repeated only if the user has edited the same lines during the check.
  for (let round = 1; ; round++) {
    // A warning of uncommitted changes that the worker could not see no longer holds after a merge.
    const isFirstMerge = round === 1 && delegation.base === undefined && !delegation.conflicts;
    const before = { ...(review.worker.worktree as Worktree), ...(isFirstMerge && { warning: undefined }) };
    const { worktree, conflicts } = await withFolderLock(deps, before.origin, () =>
      deps.git(signal).mergeOrigin(before, saved.changes?.commit as string, resolves),
    );
    if (worktree !== before) {
      review = await withWorktree(review, worktree);
      saved = await commitWork(deps, review.worker, task, signal);
      saved.warning = saved.warning?.replace(
        CHANGED_NOTHING,
        'There was nothing to apply, since the merge left your folder as it is.',
      );
    }
    if (conflicts.length > 0) return { saved, conflict: { paths: conflicts, resolves } };
    const findings = { saved, check: await check(review) };
    if (findings.check?.passed === false || !canApply(saved)) return findings;
    const inTheWay = await apply(review, worktree, findings);
    if (!inTheWay) return findings;
    if (inTheWay.length === 0) return undefined;
    if (round === MAX_ROUNDS) throw new Error(`it conflicts with the folder in ${someOf(inTheWay)}.`);
    review = await withoutCheckOutput(review, saved);
  }
}
