import type { Changes, Direction } from '../model/records/delegation.ts';
import type { Worktree } from '../model/records/worker.ts';
import type { Checkout, Found, Tip } from '../policy/artifacts.ts';
import type { Mount } from './sandbox.ts';
import type { Worktrees } from './worktrees.ts';

/** Where a folder is in its git checkout. The prefixes are relative to `root`, and end in a slash unless they are empty. */
export interface Location {
  root: string;
  prefix: string;
  /** The project's part of this checkout. Nothing outside it is ever written. */
  projectPrefix: string;
}

export interface ChangedFile {
  path: string;
  kind: 'added' | 'changed' | 'deleted';
  /** What it is after the change, or was before a deletion. */
  type: 'file' | 'symlink' | 'submodule';
}

export type CommitRange = { base: string; commit: string };

/** Reads the user's repository. Each method takes any folder in a checkout, and paths are relative to its root. */
export interface Repository {
  /** Throws why git cannot be used in the folder. */
  locate(folder: string): Promise<Location>;
  /** Whether the folder is the project, or in it, in any worktree of the project's repository. */
  isInProject(folder: string): Promise<boolean>;
  /** Returns the commit that a ref names. */
  resolve(folder: string, ref: string): Promise<string>;
  /** Throws if this git is too old to merge without a checkout. */
  requireMerging(folder: string): Promise<void>;
  /** Commits the files as they are on disk, less the ignored ones. It changes no ref, and not the user's index. The denied files are as in `HEAD`. */
  snapshot(folder: string, denyRead?: string[]): Promise<{ base: string; warning?: string }>;
  /** Whether a snapshot would have that file. Here the path is relative to the folder. */
  wouldSnapshot(folder: string, path: string): Promise<boolean>;
  /** The commit's files that match, each with its mode and its content's id. A repository with no commit has none. */
  filesMatching(folder: string, commit: string, globs: string[]): Promise<{ path: string; id: string }[]>;
  /** A name for a new branch that none of the user's branches blocks. */
  branchName(folder: string, name: string): Promise<string>;
  changedFiles(folder: string, range: CommitRange): Promise<ChangedFile[]>;
  /** A file's text or a symlink's target, or nothing if the commit lacks it. */
  readFile(folder: string, commit: string, path: string): Promise<string | undefined>;
  /** A patch for `git apply`, or nothing if it would be longer than `mostBytes`. */
  diff(folder: string, range: CommitRange, mostBytes: number): Promise<string | undefined>;
  /** The files in which a conflict of bridged's own merge is still there. */
  unresolved(folder: string, range: CommitRange): Promise<string[]>;
  /** Whether git ignores that path from the folder, or else the folder itself. */
  isIgnored(folder: string, path?: string): Promise<boolean>;
  /** The folder that the user's `core.hooksPath` names. */
  hooksFolder(folder: string): Promise<string | undefined>;
}

export interface Branches {
  /** The branches and refs whose names begin as bridged's do, and all checkouts. Nothing, if there is no repository. */
  listBranches(folder: string): Promise<{ branches: Found['branches']; checkouts: Checkout[] } | undefined>;
  /** Returns nothing for the `HEAD` of a checkout that has no commit yet. */
  describeTip(folder: string, commit: string): Promise<Tip | undefined>;
  /** The size of the commit's objects that none of the user's branches has, if this git can tell. */
  bytesOnlyIn(folder: string, commit: string): Promise<number | undefined>;
  /** Throws if the user has checked the branch out or committed to it. */
  deleteBranch(folder: string, changes: Pick<Changes, 'branch' | 'commit'>): Promise<void>;
}

export interface WorktreeMerging {
  /** Whether a file of that commit has been changed or deleted in the worktree since. */
  isRewritten(worktree: Worktree, commit: string): Promise<boolean>;
  /** Commits what has been written since that commit to a second branch, and leaves it out of the worker's later work. */
  setAside(worktree: Worktree, commit: string): Promise<Worktree>;
  /** Gives a new worktree the files and the history of a commit that began at its base. */
  carry(worktree: Worktree, commit: string): Promise<void>;
  /** Checks out the submodules that the user has. Returns a warning if the worker's differ. */
  addSubmodules(worktree: Worktree): Promise<string | undefined>;
  /**
   * Merges the worktree's commit with what its origin holds now, and moves the worktree onto that base. If they conflict,
   * it moves only with `writeMarkers`. A move is not abandoned half-way, even if the signal is aborted.
   */
  mergeOrigin(
    worktree: Worktree,
    commit: string,
    writeMarkers: boolean,
  ): Promise<{ worktree: Worktree; conflicts: string[] }>;
}

/** Writes changes to the user's folder in two steps, so that the caller can commit its intent between them. */
export interface FolderWriter {
  /** Saves each file's content before and after. `stale` means that the folder will then differ from the commit. Throws `apply_conflict` for a path that bridged never writes. */
  planApply(
    taskId: string,
    folder: string,
    range: CommitRange,
    denyRead?: string[],
  ): Promise<{ conflicts: string[]; stale?: true }>;
  planUndo(taskId: string): Promise<{ conflicts: string[] }>;
  /**
   * Writes what was planned, and returns the files that have changed since. If there are any, or if it throws, it has
   * written nothing. When `resuming` after a crash, it leaves such files alone and writes the others.
   */
  write(taskId: string, direction: Direction, resuming: boolean): Promise<string[]>;
  /** Holds the saved content, in a folder for each task. */
  plansDir: string;
  /** The tasks whose saved content is still on disk. */
  planned(): Promise<string[]>;
  forget(taskId: string): Promise<void>;
}

export interface Git extends Worktrees, Repository, Branches, WorktreeMerging, FolderWriter {
  /**
   * The mounts with which git works in a box, and cannot change the project's refs, hooks or config. The first is the
   * outermost folder of the checkout that the box sees.
   */
  mountsFor(site: { id: string; cwd: string; worktree?: Worktree }): Promise<Mount[]>;
  /** Deletes what the repository in `folder` still has of a worktree that has been deleted, apart from its branch. */
  forgetWorktree(folder: string, path: string): Promise<void>;
  /** Removes what `mountsFor` put in the user's own folder, unless another worker needs it. */
  releaseMounts(site: { id: string; cwd: string }): Promise<void>;
  /** Kills the git processes that an earlier daemon left, and deletes their temporary files. */
  recover(): Promise<void>;
}
