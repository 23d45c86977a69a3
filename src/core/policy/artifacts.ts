// An artifact is something that a task has left behind. These rules say which of them `gc` removes, and what that costs.

import { allBranches, stemOf } from '../model/branches.ts';
import type { TaskBranches } from '../model/records/branches.ts';
import type { GcOptions } from '../model/records/runner.ts';

/** In the order of their removal: a worktree holds its branch, and an undo must not leave changes with no branch. */
export const ARTIFACT_KINDS = ['worktree', 'undo', 'branch', 'conversation'] as const;
export const ARTIFACT_STATES = ['applied', 'discarded', 'merged', 'empty', 'pending', 'unknown'] as const;

type State = (typeof ARTIFACT_STATES)[number];

/** Why something stays that a flag of gc would remove. */
export const keptUntilAsked = (state: 'pending' | 'unknown'): string => `it is ${state}`;

export interface Artifact {
  kind: (typeof ARTIFACT_KINDS)[number];
  /** A branch, a whole ref or a folder. */
  name: string;
  state: State;
  task?: KnownTask;
  commit?: string;
  /** Why it stays. */
  kept?: string;
  loses?: string;
}

export interface KnownTask extends TaskBranches {
  id: string;
  /** The runner that has its files, if that is known. */
  runner?: string;
  workerIds: string[];
  isInHistory?: true;
  isUnread?: boolean;
}

/** What the workers that exist now need, and their tasks. */
export interface InUse {
  taskIds: Set<string>;
  stems: Set<string>;
  worktrees: Set<string>;
  commits: Set<string>;
}

export interface Tip {
  commit: string;
  /** bridged made the commit, and not a person or a worker. */
  isByBridged: boolean;
  /** The branch that is checked out in the project has the commit. */
  isMerged: boolean;
}

/** One of the repository's git worktrees, the main one included. */
export interface Checkout {
  path: string;
  head: string;
  branch?: string;
  isLocked: boolean;
}

/** What is on disk. */
export interface Found {
  branches: (Tip & { name: string })[];
  /** Those in the state folder. git may not know one, or may know one whose folder has been deleted. */
  worktrees: { path: string; exists: boolean; checkout?: Checkout; tip?: Tip }[];
  otherCheckouts: Checkout[];
  /** Folders that are named after their task. */
  folders: { kind: 'undo' | 'conversation'; path: string }[];
}

const IN_USE = 'an unfinished task or a worker needs it';
const HAS_USERS_COMMITS = 'it has commits that no task made';

const lastPart = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

/** The name of the worktree that a ref of a set-up, or of the check of a base, serves. */
function worktreeServedBy(ref: string): string | undefined {
  const [, purpose, name] = /^refs\/bridged\/(setup|base)\/([^/]+)$/.exec(ref) ?? [];
  return purpose === 'base' ? `${name}-base` : name;
}

export function isInUse({ kind, name, task, commit = '' }: Artifact, inUse: InUse): boolean {
  if (task && inUse.taskIds.has(task.id)) return true;
  const worktree = kind === 'worktree' ? lastPart(name) : worktreeServedBy(name);
  if (worktree) return inUse.worktrees.has(worktree.replace(/-base$/, ''));
  return inUse.stems.has(stemOf(name) ?? '') || inUse.commits.has(commit);
}

interface Tasks {
  byId: Map<string, KnownTask>;
  byStem: Map<string | undefined, KnownTask[]>;
}

function indexed(tasks: KnownTask[]): Tasks {
  const byStem: Tasks['byStem'] = new Map();
  for (const task of tasks)
    for (const { name } of allBranches(task)) byStem.set(stemOf(name), [...(byStem.get(stemOf(name)) ?? []), task]);
  return { byId: new Map(tasks.map((task) => [task.id, task])), byStem };
}

/** Changes that moved to a follow-up share its fate. */
function stateOf(task: KnownTask, tasks: Tasks): State {
  if (task.state === 'applied' || task.state === 'discarded') return task.state;
  if (task.state !== 'moved') return task.own && !task.own.isEmpty ? 'pending' : 'empty';
  const followUp = tasks.byId.get(task.movedTo ?? '');
  return orPending(followUp && stateOf(followUp, tasks));
}

/** For work that another task or attempt took over. If that one made nothing, this is all there is. */
const orPending = (state: State | undefined): State => (state && state !== 'empty' ? state : 'pending');

function judgeBranch(branch: Found['branches'][number], tasks: Tasks): Artifact {
  const { name, commit, isByBridged, isMerged } = branch;
  // A standing worker's tasks share one branch.
  const candidates = tasks.byStem.get(stemOf(name)) ?? [];
  const reports = candidates.flatMap((task) => allBranches(task).map((reported) => ({ task, reported })));
  const match = reports.find(({ reported }) => reported.name === name && reported.commit === commit);
  const task = match?.task ?? candidates[0];
  const artifact = { kind: 'branch' as const, name, commit, task };
  const fate = task ? stateOf(task, tasks) : 'unknown';

  if (!match) {
    const state = !task || fate === 'discarded' ? fate : 'pending';
    // The ref of a task that changed nothing names a commit of the user's own.
    const isUsers = !isByBridged && !(isMerged && name.startsWith('refs/'));
    if (isUsers) return { ...artifact, state, kept: HAS_USERS_COMMITS };
    if (isMerged) return { ...artifact, state: 'merged' };
    return { ...artifact, state, loses: task ? "edits that are not in the task's changes" : 'the work on it' };
  }
  if (match.reported.isEmpty) return { ...artifact, state: 'empty' };
  if (isMerged) return { ...artifact, state: 'merged' };
  if (match.reported !== match.task.own)
    return { ...artifact, state: orPending(fate), loses: "a failed attempt's edits" };
  return { ...artifact, state: fate, loses: fate === 'pending' ? 'the changes' : 'the diff' };
}

function judgeWorktree({ path, exists, checkout, tip }: Found['worktrees'][number], tasks: Tasks): Artifact {
  const all = [...tasks.byId.values()];
  const endedHere = all.filter((task) => allBranches(task).some(({ commit }) => commit === checkout?.head));
  // A follow-up's worktree may be named after the earlier task's worker.
  const task =
    endedHere.find(({ own }) => !own?.isEmpty) ?? all.find(({ workerIds }) => workerIds.includes(lastPart(path)));
  const isUsers = endedHere.length === 0 && tip && !tip.isByBridged && !tip.isMerged;
  const isOnUsersBranch = checkout?.branch !== undefined && !stemOf(checkout.branch);
  const reasons = [
    checkout?.isLocked && 'it is locked',
    isOnUsersBranch && `it has ${checkout.branch} checked out`,
    isUsers && HAS_USERS_COMMITS,
  ];
  const artifact = { kind: 'worktree' as const, name: path, task, kept: reasons.find(Boolean) || undefined };
  if (!exists) return { ...artifact, state: 'empty' };
  // A worktree is kept only for work that is in no commit, so applying the task's changes has not saved it.
  return { ...artifact, state: task ? 'pending' : 'unknown', loses: 'work that is on no branch' };
}

function judgeFolder({ kind, path }: Found['folders'][number], tasks: Tasks): Artifact {
  const task = tasks.byId.get(lastPart(path));
  const state = task ? stateOf(task, tasks) : 'unknown';
  const loses = kind === 'conversation' ? "a follow-up's memory" : task?.state === 'applied' ? 'undo' : undefined;
  return { kind, name: path, task, state, loses };
}

/** Another project's daemon may have a worktree on a ref, which git does not count as checked out. */
const checkoutOf = ({ name, commit }: Artifact, checkouts: Checkout[]): Checkout | undefined =>
  checkouts.find(
    ({ path, head, branch }) =>
      branch === name ||
      (branch === undefined && head === commit) ||
      stemOf(name)?.endsWith(`-${lastPart(path).slice(0, 8)}`),
  );

/** Returns the artifacts of one runner. `gc` removes those that have no `kept`. */
export function judgeArtifacts(
  found: Found,
  known: KnownTask[],
  inUse: InUse,
  runner: string,
  options: GcOptions,
): Artifact[] {
  const tasks = indexed(known);
  function decide(artifact: Artifact, holder?: Checkout): Artifact {
    const { state, task, kept } = artifact;
    const reasons = [
      isInUse(artifact, inUse) && IN_USE,
      holder && `it is checked out in ${holder.path}`,
      kept,
      task?.isUnread && "the task's result is unread",
      (state === 'pending' || state === 'unknown') && !options[state] && keptUntilAsked(state),
    ];
    return { ...artifact, kept: reasons.find(Boolean) || undefined };
  }

  const worktrees = found.worktrees.map((worktree) => decide(judgeWorktree(worktree, tasks)));
  const staying = found.worktrees.flatMap(({ checkout }, at) => (worktrees[at]?.kept && checkout) || []);
  const holders = [...found.otherCheckouts, ...staying.filter(({ branch }) => branch !== undefined)];
  const worktreeNames = new Set([...found.worktrees, ...found.otherCheckouts].map(({ path }) => lastPart(path)));
  // Tasks get such names only while a branch named `bridged` rules out `bridged/…`.
  const usesDashes = found.branches.some(({ name }) => name === 'bridged');
  const branches = found.branches.flatMap((branch): Artifact[] => {
    const { name, commit } = branch;
    const served = worktreeServedBy(name);
    // Such a ref is removed with its worktree.
    if (served) return worktreeNames.has(served) ? [] : [decide({ kind: 'branch', name, commit, state: 'empty' })];
    if (!stemOf(name)) return [];
    const artifact = judgeBranch(branch, tasks);
    if (name.startsWith('bridged-') && !artifact.task && !usesDashes) return [];
    return [decide(artifact, checkoutOf(artifact, holders))];
  });
  const folders = found.folders.map((folder) => decide(judgeFolder(folder, tasks)));
  return [...worktrees, ...branches, ...folders].filter(({ task }) => (task?.runner ?? runner) === runner);
}
