export interface FileReference {
  path: string;
  lines?: string;
  note?: string;
}

/** The worker's edits alone: what `commit` changes in `base`. Only a delegation has a `state`, and format 1 had no `base`. */
export interface Changes {
  branch: string;
  base?: string;
  commit: string;
  state?: 'pending' | 'applied' | 'discarded' | 'moved';
  /** The follow-up that has taken them over. */
  moved_to?: string;
  files: { path: string; added: number; removed: number; binary?: true }[];
  /** How many more files changed than are listed. */
  more_files?: number;
  /** The paths that kept the changes from being applied automatically. */
  held?: string[];
}

/** A base that stands for the folder as it is when the task starts. */
export const WORKING = 'working';

/** Where a delegation starts from, and what becomes of its changes. */
export interface DelegationOptions {
  /** `WORKING` or a commit. With none, the worktree begins at the folder's `HEAD`. */
  base?: string;
  apply?: true;
  /** Globs of protected files that the worker may change. */
  unprotect?: string[];
}

export type Direction = 'apply' | 'undo';

/** Stored under its task's id. It outlives the worker and the task, and is deleted with the task's history. */
export interface Delegation extends DelegationOptions {
  /** The runner that has the folder. */
  runner: string;
  /** The folder of whoever delegated. */
  folder: string;
  changes?: Changes;
  /** The pending changes of the task that it continues. Its worktree begins at their base, and then gets them. */
  carried?: Changes;
  /** The tasks that continue it. */
  followUps?: string[];
  /** Its worktree's `denyRead`, for an apply after the worker has gone. */
  denyRead?: string[];
  /** The diff, if it is short enough to go into a brief answer. */
  shortDiff?: string;
  /** The files that resulted from applying are not those that were checked. */
  stale?: true;
  /** How many merge conflicts have gone back to the worker, and the paths of the last. */
  conflicts?: { count: number; paths: string[] };
  /** The intent to write to the folder. It is committed before the first file is touched, and cleared after the last. */
  writing?: { direction: Direction; stale?: true };
}
