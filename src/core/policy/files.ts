// What a decision knows of a worker's files, which may be on another machine.

/** What the worker's side found at a path. */
export interface FileFact {
  /** Where it leads through symlinks, with ".." resolved both before and after them. Empty if that is unknown. */
  leadsTo: string[];
  /** Absent if nothing is there. */
  kind?: 'file' | 'folder' | 'other';
}

/** By absolute path. */
export type FileFacts = Record<string, FileFact>;

/** A longer word is no path. */
export const MAX_PATH_CHARS = 4096;

/** Unlike `resolve`, this keeps each "..", whose meaning depends on the symlinks before it. */
export const absolute = (folder: string, path: string): string => (path.startsWith('/') ? path : `${folder}/${path}`);

/** Resolves "." and ".." in an absolute path, by the names alone. */
export function normalize(path: string): string {
  const parts: string[] = [];
  for (const part of path.split('/')) {
    if (part === '..') parts.pop();
    else if (part && part !== '.') parts.push(part);
  }
  return `/${parts.join('/')}`;
}

/** The rest of a normalized path after the folder, or nothing if the path is outside it. */
export function below(folder: string, path: string): string | undefined {
  const start = folder.replace(/\/?$/, '/');
  return `${path}/`.startsWith(start) ? path.slice(start.length) : undefined;
}
