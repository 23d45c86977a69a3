// What reviewing a reply and applying its change have in common.

import type { ActiveTask } from '../../core/model/records/task.ts';
import type { Worker, Worktree } from '../../core/model/records/worker.ts';
import type { CheckResult } from '../../core/model/verification.ts';
import { withWorker } from '../../core/model/worker.ts';
import type { SavedWork } from '../../core/state/delegations.ts';
import { changeWorker } from '../../core/state/registry.ts';
import { retryCommit } from '../../core/state/retry-commit.ts';
import { sentences } from '../../core/util/text.ts';
import { runCheck } from '../changes/folder-commands.ts';
import type { RunnerDeps } from '../deps.ts';
import { noteRefusals } from '../sandbox/gates.ts';
import { sandboxedSite } from '../sandbox/run.ts';

export interface Review {
  deps: RunnerDeps;
  worker: Worker;
  task: ActiveTask;
  signal: AbortSignal;
}

export interface Findings {
  saved: SavedWork;
  check?: CheckResult;
  citationProblems?: string;
  /** `resolves` says whether the worker is to get another go. */
  conflict?: { paths: string[]; resolves: boolean };
}

export async function check({ deps, worker, task, signal }: Review): Promise<CheckResult | undefined> {
  if (task.phase !== 'validating') return undefined;
  const site = task.rules.sandbox ? await sandboxedSite(deps.core, worker) : worker;
  return runCheck(deps, { ...site, onRefused: noteRefusals(deps.core, worker) }, task.rules, signal);
}

export async function withWorktree(review: Review, worktree: Worktree): Promise<Review> {
  const { deps, worker } = review;
  await retryCommit(deps, () => changeWorker(deps.core, worker.name, (pair) => withWorker(pair, { worktree })));
  return { ...review, worker: { ...worker, worktree } };
}

/** Before a delegation's worktree is committed again, so that what its check wrote is not taken for the worker's work. */
export async function withoutCheckOutput(review: Review, { changes }: SavedWork): Promise<Review> {
  const { worktree, job } = review.worker;
  if (!worktree || !job || !changes) return review;
  const next = await review.deps
    .git(review.signal)
    .setAside(worktree, changes.commit)
    .catch(() => worktree);
  return next === worktree ? review : withWorktree(review, next);
}

/** Adds a warning if the check, or the worker, changed files after they were committed. */
export async function withDrift(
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
