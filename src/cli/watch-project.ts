// Detects that the project folder or the state has gone, after which no command can reach the daemon.

import { existsSync, fstatSync, openSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Project, stateDirOf } from '../adapters/config/directories.ts';
import type { Config } from '../core/config/schema.ts';

const CHECK_MS = 1000;
/** A folder may be missing for a moment, while a copy takes its place. */
const MISSES = 3;

/** Resolves with the cause, once either has gone. Until then, `onCheck` is called after each check. */
export function watchProjectFolder(project: Project, config: Config, onCheck: () => void): Promise<string> {
  const stateDir = stateDirOf(project, config);
  const watched = config.storage.url === 'lmdb' ? join(stateDir, 'store') : stateDir;
  // While the folder is held open, no new one can be given its inode.
  const held = openSync(watched, 'r');

  function cause(): string | undefined {
    if (!existsSync(project.folder)) return `The project folder ${project.folder} was moved or deleted`;
    if (statSync(watched, { throwIfNoEntry: false })?.ino !== fstatSync(held).ino)
      return `The state in ${stateDir} was moved or deleted`;
    // Another folder may have taken the project's path, and the programs that the daemon starts inherit its own.
    process.chdir(project.folder);
    onCheck();
  }

  return new Promise((resolve) => {
    let misses = 0;
    setInterval(() => {
      try {
        const found = cause();
        misses = found ? misses + 1 : 0;
        if (found && misses >= MISSES) resolve(found);
      } catch {
        // A disk that fails to answer is no reason to end the workers.
      }
    }, CHECK_MS).unref();
  });
}
