import type { Changes } from './delegation.ts';

/** A branch, or a whole ref, as a task's result named it. */
export interface ReportedBranch {
  name: string;
  commit: string;
  isEmpty?: true;
}

/** A task's branches, and what became of its changes. It is stored when a delegation leaves the history, for `gc`. */
export interface TaskBranches {
  state?: Changes['state'];
  movedTo?: string;
  own?: ReportedBranch;
  attempts: ReportedBranch[];
}
