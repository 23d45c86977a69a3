/** Whose file is read. */
export interface CitingWorker {
  cwd: string;
  /** The root of the worktree that `cwd` is in. */
  worktree?: string;
  denyRead?: string[];
}

/** `path` is from the worker's folder. `isPartial` means that the file goes on after `text`. */
export interface CitedFile {
  path: string;
  text: string;
  isPartial: boolean;
}

/** Reads a file only if the worker may. `problem` completes a sentence that begins with the path. */
export type ReadCitedFile = (worker: CitingWorker, path: string) => Promise<CitedFile | { problem: string }>;
