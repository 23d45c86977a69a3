// Commits a worktree, and says what the lead should know of its changes.

import type { Changes } from '../../core/model/records/delegation.ts';
import type { Task } from '../../core/model/records/task.ts';
import type { Worker, Worktree } from '../../core/model/records/worker.ts';
import { withWorker } from '../../core/model/worker.ts';
import { redactDiff } from '../../core/policy/secrets.ts';
import type { SavedWork } from '../../core/state/delegations.ts';
import { amendDelegation, delegationOf } from '../../core/state/delegations.ts';
import { taskOrArchived } from '../../core/state/history.ts';
import { KEYS } from '../../core/state/keys.ts';
import { changeWorker, saveWorkOf } from '../../core/state/registry.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';
import { messageOf, problemOf } from '../../core/util/errors.ts';
import { sentences, truncate } from '../../core/util/text.ts';
import { withoutContext } from '../../core/views/prompts.ts';
import { CHANGED_NOTHING, describeConcerns } from '../../core/views/warnings.ts';
import type { RunnerDeps } from '../deps.ts';
import { repositoryOf } from './base.ts';
import { concernsOf } from './held.ts';

/** A longer diff is left out of a brief answer. */
const SHORT_DIFF_CHARS = 4000;
const SUBJECT_CHARS = 72;

function subjectOf(text: string): string {
  const [line = ''] = text.trimStart().split('\n', 1);
  const [sentence = ''] = line
    .replace(/[\p{Cc}\p{Cf}\s]+/gu, ' ')
    .replace(/^[\s#>*-]+/, '')
    .trim()
    .split(/\.(?: |$)/, 1);
  const fits = sentence.length <= SUBJECT_CHARS;
  return (
    (fits ? sentence : truncate(sentence, SUBJECT_CHARS - 1).replace(/ \S{0,20}…$/, '…')) || 'Work of a delegated task'
  );
}

async function commitMessageOf({ core }: RunnerDeps, { tier }: Worker, task: Task): Promise<string> {
  const { text = '' } = (await readerOf(core).get(KEYS.message(task.id))) ?? {};
  return `${subjectOf(core.redact(withoutContext(text)))}\n\nTier: ${tier}\nTask: ${task.id}`;
}

async function commitAndDescribe(
  deps: RunnerDeps,
  worker: Worker,
  worktree: Worktree,
  task: Task,
  signal?: AbortSignal,
): Promise<SavedWork> {
  const git = deps.git(signal);
  const delegation = await delegationOf(readerOf(deps.core), task);
  const { denyRead } = worktree;
  if (delegation && String(delegation.denyRead) !== String(denyRead))
    await transact(deps.core, KEYS.delegation(task.id), (tx) => amendDelegation(tx, task.id, { denyRead }));
  const rules = (task.workerId === worker.id && task.rules) || worker.rules;
  const {
    changes: committed,
    warning,
    missing = [],
  } = await git.save(worktree, await commitMessageOf(deps, worker, task));
  const files = committed.files.map((file) => ({ ...file, path: deps.core.redact(file.path) }));
  const changes: Changes = { ...committed, files, state: delegation && 'pending' };
  if (changes.files.length === 0) {
    const isWorthSaying = delegation && !warning && rules.permissions !== 'read_only' && task.review?.phase === 'done';
    return { changes, warning: isWorthSaying ? CHANGED_NOTHING : warning };
  }

  const origin = repositoryOf(deps, worktree.origin);
  const subject = {
    worktree: { ...worktree, origin },
    commit: changes.commit,
    rules,
    unprotect: delegation?.unprotect,
  };
  const all = delegation?.apply || rules.verify ? [...(await concernsOf(git, subject))] : [];
  const concerns = delegation?.apply ? all : all.filter(([concern]) => concern === 'tests' || concern === 'check');
  const held = delegation?.apply ? [...new Set([...concerns.flatMap(([, paths]) => paths), ...missing])] : [];
  // UTF-8 takes up to three bytes for each UTF-16 unit.
  const diff =
    delegation && (await git.diff(origin, { base: worktree.base, commit: changes.commit }, 3 * SHORT_DIFF_CHARS));
  return {
    changes: {
      ...changes,
      held: held.length > 0 ? held.slice(0, 500).map((path) => deps.core.redact(path)) : undefined,
    },
    shortDiff: diff !== undefined && diff.length <= SHORT_DIFF_CHARS ? redactDiff(diff, deps.core.redact) : undefined,
    warning: sentences(describeConcerns(new Map(concerns)), warning),
  };
}

export async function commitWork(
  deps: RunnerDeps,
  worker: Worker,
  task: Task,
  signal?: AbortSignal,
): Promise<SavedWork> {
  const { worktree } = worker;
  if (!worktree) return {};
  // A standing worker's worktree may be older than the user's changes.
  const unseen = worker.job
    ? worktree
    : await deps
        .git(signal)
        .inspect(worktree.origin, worktree.denyRead)
        .catch(() => undefined);
  const saved = await commitAndDescribe(deps, worker, worktree, task, signal).catch((error): SavedWork => {
    if (problemOf(error).code === 'storage_unavailable') throw error;
    return {
      warning: `The changes could not be committed, and are in ${worktree.path}: ${messageOf(error)}`,
    };
  });
  const warning = sentences(saved.warning, unseen?.warning);
  return { ...saved, warning: warning && deps.core.redact(warning) };
}

/** For a task that ended with no review, once its worker's turn is over. */
export async function saveWork(deps: RunnerDeps, worker: Worker, taskId: string): Promise<void> {
  const task = await taskOrArchived(readerOf(deps.core), taskId);
  const saved = task ? await commitWork(deps, worker, task, deps.stopped) : {};
  deps.stopped.throwIfAborted();
  await changeWorker(deps.core, worker.name, (pair, _, tx) => {
    tx.later(() => saveWorkOf(tx, taskId, saved));
    const worktree = pair.worker.worktree && {
      ...pair.worker.worktree,
      reported: worker.job && saved.changes && (true as const),
    };
    return withWorker(pair, { unsaved: undefined, worktree });
  });
}
