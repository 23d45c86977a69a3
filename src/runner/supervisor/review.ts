// Reviews a reply: reads its citations, commits the work, has it checked and applied, and ends the task or sends it back.

import type { ActiveTask } from '../../core/model/records/task.ts';
import type { Worker } from '../../core/model/records/worker.ts';
import { reopenForMessages } from '../../core/model/steering.ts';
import { isFinal } from '../../core/model/task.ts';
import { hasUnseenMessages } from '../../core/model/updates.ts';
import type { CheckResult } from '../../core/model/verification.ts';
import {
  canResolve,
  concludeCitations,
  concludeConflict,
  concludeReview,
  earnsRevision,
  mayCiteAgain,
} from '../../core/model/verification.ts';
import { markReported, withWorker } from '../../core/model/worker.ts';
import { amendDelegation, delegationOf, withSavedWork } from '../../core/state/delegations.ts';
import { KEYS } from '../../core/state/keys.ts';
import { changeWorker } from '../../core/state/registry.ts';
import { readerOf } from '../../core/state/transaction.ts';
import { messageOf, problemOf } from '../../core/util/errors.ts';
import { sentences } from '../../core/util/text.ts';
import { checkBase, scratchOf, withFolderLock } from '../changes/base.ts';
import { commitWork } from '../changes/commit.ts';
import { finishWrite } from '../changes/write.ts';
import type { RunnerDeps } from '../deps.ts';
import { checkCitations } from './citations.ts';
import { canApply, mergeCheckAndApply, withApplyLock } from './merge-and-apply.ts';
import { startsFromParentsWork } from './prepare.ts';
import { check, type Findings, type Review, withDrift, withoutCheckOutput } from './review-steps.ts';

async function examine(review: Review): Promise<Findings | undefined> {
  const { deps, worker, task, signal } = review;
  const delegation = await delegationOf(readerOf(deps.core), task);
  // The commit comes first, so that the commit that is reported is the one that was checked.
  const saved = await commitWork(deps, worker, task, signal);
  if (!delegation?.apply || !saved.changes || task.review?.phase !== 'done')
    return { saved, check: await check(review) };

  const git = deps.git(signal);
  const range = { base: worker.worktree?.base as string, commit: saved.changes.commit };
  const unresolved = await git.unresolved(delegation.folder, range);
  if (unresolved.length > 0)
    return { saved, conflict: { paths: unresolved, resolves: canResolve(worker, delegation) } };
  if (!canApply(saved)) return { saved, check: await check(review) };
  return withApplyLock(review, (await git.locate(delegation.folder)).root, () =>
    mergeCheckAndApply(review, delegation, saved),
  );
}

/** The work is still committed and checked when it cannot be applied, as when the folder has been moved. */
async function examineWithoutApplying(review: Review, error: unknown): Promise<Findings> {
  const { deps, task, signal } = review;
  const saved = await commitWork(deps, review.worker, task, signal);
  const warning = sentences(saved.warning, `It could not be applied: ${deps.core.redact(messageOf(error))}`);
  return { saved: { ...saved, warning }, check: await check(review) };
}

/** Tells a check that the worker broke from one that it did not mend. */
async function withBaseResult(
  { deps, worker, task, signal }: Review,
  { saved, check }: Findings,
): Promise<CheckResult | undefined> {
  const { worktree, job } = worker;
  if (check?.passed !== false || earnsRevision(task, check) || !worktree || !job) return check;
  if (saved.changes?.files.length === 0) return { ...check, base_passed: false };
  const site = { ...worker, isUntrusted: await startsFromParentsWork(deps, worker) };
  const base = await checkBase(deps, site, scratchOf(worktree), task.rules, signal).catch(() => undefined);
  return { ...check, base_passed: base?.check?.passed };
}

async function conclude(review: Review, findings: Findings): Promise<void> {
  const { deps, worker, task, signal } = review;
  const conflict = findings.conflict && {
    ...findings.conflict,
    paths: findings.conflict.paths.map((path) => deps.core.redact(path)),
  };
  const saved = await withDrift(review, findings);
  const result = await withBaseResult(review, findings);
  if (signal.aborted) return;
  const { citationProblems } = findings;
  const isSteered = hasUnseenMessages(await readerOf(deps.core).get(KEYS.task(task.id)));
  const goesOn =
    isSteered || (citationProblems ? mayCiteAgain(task) : (conflict?.resolves ?? earnsRevision(task, result)));
  if (goesOn && result) await withoutCheckOutput(review, saved);
  if (saved.changes && worker.worktree && worker.job && !goesOn)
    await deps
      .git()
      .free(worker.worktree)
      .catch(() => {});
  const after = await changeWorker(deps.core, worker.name, async (pair, ctx, tx) => {
    if (pair.task?.id !== task.id || (hasUnseenMessages(pair.task) && !goesOn)) return pair;
    if (conflict) {
      const count = ((await delegationOf(tx, task))?.conflicts?.count ?? 0) + 1;
      await amendDelegation(tx, task.id, { conflicts: { count, paths: conflict.paths } });
    }
    const next =
      hasUnseenMessages(pair.task) && !conflict?.resolves
        ? reopenForMessages(pair, result, ctx)
        : conflict
          ? concludeConflict(pair, conflict.paths, conflict.resolves, ctx)
          : citationProblems
            ? concludeCitations(pair, citationProblems, ctx)
            : concludeReview(pair, result, ctx);
    if (!isFinal(next.task)) return next;
    const committed = saved.changes ? markReported(next) : withWorker(next, { unsaved: undefined });
    return { ...committed, task: await withSavedWork(tx, next.task, saved) };
  });
  // A message came just now, so the worktree has yet to be readied for more work.
  if (!goesOn && after?.worker.current === task.id && after.task?.review) await conclude(review, findings);
}

export async function reviewReply(
  deps: RunnerDeps,
  worker: Worker,
  task: ActiveTask,
  signal: AbortSignal,
): Promise<void> {
  // The commit of the intent lost its answer, so nothing has been written yet.
  if (task.progress.applying)
    return void (await withFolderLock(deps, worker.worktree?.origin as string, () =>
      finishWrite(deps, task.id, false),
    ));
  const review = { deps, worker, task, signal };
  // Outside the `catch` below, which would go on without the citations.
  const citationProblems = await checkCitations(review);
  if (signal.aborted) return;
  // Even a reply that may go back is committed, since the task ends if its worker has gone by then.
  if (citationProblems)
    return conclude(review, { saved: await commitWork(deps, worker, task, signal), citationProblems });
  // A merge moves the worktree's base.
  const latest = async (): Promise<Review> => ({
    ...review,
    worker: (await readerOf(deps.core).get(KEYS.worker(worker.name))) ?? worker,
  });
  const findings = await examine(review).catch(async (error) => {
    if (signal.aborted) return undefined;
    if (problemOf(error).code === 'storage_unavailable') throw error;
    return examineWithoutApplying(await latest(), error);
  });
  if (findings && !signal.aborted) await conclude(await latest(), findings);
}
