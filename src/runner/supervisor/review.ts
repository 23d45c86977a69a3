// Takes a reply to its task's end: commit, merge with the lead's folder, check, apply.

import type { Delegation } from '../../core/model/records/delegation.ts';
import type { ActiveTask } from '../../core/model/records/task.ts';
import type { Worker, Worktree } from '../../core/model/records/worker.ts';
import { isFinal } from '../../core/model/task.ts';
import type { CheckResult } from '../../core/model/verification.ts';
import {
  canResolve,
  concludeConflict,
  concludeReview,
  earnsRevision,
  withCheck,
} from '../../core/model/verification.ts';
import { currentTask, markApplying, markReported, withWorker } from '../../core/model/worker.ts';
import type { SavedWork } from '../../core/state/delegations.ts';
import { amendDelegation, delegationOf, withSavedWork } from '../../core/state/delegations.ts';
import { KEYS } from '../../core/state/keys.ts';
import { changeWorker } from '../../core/state/registry.ts';
import { readerOf } from '../../core/state/transaction.ts';
import { messageOf, problemOf } from '../../core/util/errors.ts';
import { sentences, someOf } from '../../core/util/text.ts';
import { CHANGED_NOTHING, UNCHECKED } from '../../core/views/warnings.ts';
import { checkBase, scratchOf, withFolderLock } from '../changes/base.ts';
import { commitWork } from '../changes/commit.ts';
import { runCheck } from '../changes/folder-commands.ts';
import { finishWrite } from '../changes/write.ts';
import type { RunnerDeps } from '../deps.ts';
import { retryCommit } from '../retry-commit.ts';

interface Review {
  deps: RunnerDeps;
  worker: Worker;
  task: ActiveTask;
  signal: AbortSignal;
}

interface Findings {
  saved: SavedWork;
  check?: CheckResult;
  /** `resolves` says whether the worker is to get another go. */
  conflict?: { paths: string[]; resolves: boolean };
}

const MAX_ROUNDS = 3;

const check = ({ deps, worker, task, signal }: Review): Promise<CheckResult | undefined> | undefined =>
  task.phase === 'validating' ? runCheck(deps, worker, task.rules, signal) : undefined;

const canApply = ({ changes }: SavedWork): boolean => Boolean(changes?.files.length) && !changes?.held;

/** Tasks for one folder take turns, so that each is checked on top of the last. Returns nothing if it is aborted meanwhile. */
function inTurn<T>({ deps, signal }: Review, root: string, work: () => Promise<T>): Promise<T | undefined> {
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

async function withWorktree(review: Review, worktree: Worktree): Promise<Review> {
  const { deps, worker } = review;
  await retryCommit(deps, () => changeWorker(deps.core, worker.name, (pair) => withWorker(pair, { worktree })));
  return { ...review, worker: { ...worker, worktree } };
}

/** Before a delegation's worktree is committed again, so that what its check wrote is not taken for the worker's work. */
async function withoutCheckOutput(review: Review, { changes }: SavedWork): Promise<Review> {
  const { worktree, job } = review.worker;
  if (!worktree || !job || !changes) return review;
  const next = await review.deps
    .git(review.signal)
    .setAside(worktree, changes.commit)
    .catch(() => worktree);
  return next === worktree ? review : withWorktree(review, next);
}

/** Adds a warning if the check, or the worker, changed files after they were committed. */
async function withDrift(
  { deps, worker: { worktree }, signal }: Review,
  { saved, check }: Findings,
): Promise<SavedWork> {
  const drift =
    check &&
    worktree &&
    saved.changes &&
    (await deps
      .git(signal)
      .changedSince(worktree, saved.changes.commit)
      .catch(() => undefined));
  return { ...saved, warning: sentences(saved.warning, drift && deps.core.redact(drift)) };
}

/** Commits the intent to apply, unless the task has ended meanwhile, and writes. Returns the files that stood in the way. */
async function apply(review: Review, worktree: Worktree, findings: Findings): Promise<string[]> {
  const { deps, worker, task, signal } = review;
  const { changes, shortDiff, warning } = await withDrift(review, findings);
  const range = { base: worktree.base, commit: changes?.commit as string };
  // A check that rewrites files has passed on other bytes than those of the commit.
  const isRewritten =
    warning !== findings.saved.warning && (await deps.git(signal).isRewritten(worktree, range.commit));
  return withFolderLock(deps, worktree.origin, async () => {
    const { conflicts, stale = isRewritten || undefined } = await deps
      .git(signal)
      .planApply(task.id, worktree.origin, range);
    if (conflicts.length > 0) return conflicts;
    await changeWorker(deps.core, worker.name, async (pair, _, tx) => {
      const current = currentTask(pair);
      if (current?.id !== task.id) return pair;
      await amendDelegation(tx, task.id, { changes, shortDiff, writing: { direction: 'apply', stale } });
      const checked = {
        ...withCheck(current, findings.check),
        warning: sentences(warning, !findings.check && UNCHECKED),
      };
      return markApplying({ ...pair, task: checked }, true);
    });
    return (await finishWrite(deps, task.id, false)).changed;
  });
}

/** Returns nothing once the task has been applied, which also ends it. */
async function mergeCheckAndApply(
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
    if (inTheWay.length === 0) return undefined;
    if (round === MAX_ROUNDS) throw new Error(`it conflicts with the folder in ${someOf(inTheWay)}.`);
    review = await withoutCheckOutput(review, saved);
  }
}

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
  return inTurn(review, (await git.locate(delegation.folder)).root, () =>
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
  const base = await checkBase(deps, worker, scratchOf(worktree), task.rules, signal).catch(() => undefined);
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
  const goesOn = conflict ? conflict.resolves : earnsRevision(task, result);
  if (goesOn && result) await withoutCheckOutput(review, saved);
  if (saved.changes && worker.worktree && worker.job && !goesOn)
    await deps
      .git()
      .free(worker.worktree)
      .catch(() => {});
  await changeWorker(deps.core, worker.name, async (pair, ctx, tx) => {
    if (pair.task?.id !== task.id) return pair;
    if (conflict) {
      const count = ((await delegationOf(tx, task))?.conflicts?.count ?? 0) + 1;
      await amendDelegation(tx, task.id, { conflicts: { count, paths: conflict.paths } });
    }
    const next = conflict
      ? concludeConflict(pair, conflict.paths, conflict.resolves, ctx)
      : concludeReview(pair, result, ctx);
    if (!isFinal(next.task)) return next;
    const committed = saved.changes ? markReported(next) : withWorker(next, { unsaved: undefined });
    return { ...committed, task: await withSavedWork(tx, next.task, saved) };
  });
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
