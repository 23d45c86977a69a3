import type { Changes } from '../model/records/delegation.ts';
import type { Worktree } from '../model/records/worker.ts';

export interface Worktrees {
  /** The commit that a worktree of this folder would begin at. `warning` names what it would not have. */
  inspect(folder: string, denyRead?: string[]): Promise<{ base: string; warning?: string }>;
  /** Whether a worktree of this folder would have that file. */
  isCommitted(folder: string, path: string, commit?: string): Promise<boolean>;
  /** Creates the worktree afresh, and returns the folder in it that corresponds to `origin`. */
  create(worktree: Worktree): Promise<string>;
  /**
   * The id of a tree that holds its files as they are. It is safe from `git gc` until the worktree is removed.
   * `isUntouched` says that nothing has run there since the checkout, so its files need not be read in a sandbox.
   */
  tree(worktree: Worktree, isUntouched?: boolean): Promise<string>;
  /** Commits all that has changed to its branch. `missing` has the paths whose work the commit lacks. */
  save(worktree: Worktree, message: string): Promise<{ changes: Changes; warning?: string; missing?: string[] }>;
  /** A warning, if its files are no longer those of that commit. */
  changedSince(worktree: Worktree, commit: string): Promise<string | undefined>;
  /** Releases the worktree's branch, which git would otherwise not check out elsewhere. */
  free(worktree: Worktree): Promise<void>;
  /** Commits and removes the worktree, and deletes an unchanged branch. Throws instead if work would be lost. */
  remove(worktree: Worktree): Promise<void>;
}
