export interface FileReference {
  path: string;
  lines?: string;
  note?: string;
}

export interface Changes {
  branch: string;
  commit: string;
  files: { path: string; added: number; removed: number; binary?: true }[];
  /** How many more files changed than are listed. */
  more_files?: number;
}

/** Stored under its task's id. It outlives the worker and the task, and is deleted with the task's activity. */
export interface Delegation {
  /** The runner that has the folder. */
  runner: string;
  /** The folder of whoever delegated. */
  folder: string;
  /** The commit that its worktree began at. */
  base?: string;
  changes?: Changes;
}
