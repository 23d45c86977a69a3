import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { ProcessId } from '../../core/model/records/worker.ts';
import { isAlive } from '../processes.ts';
import { findConfig, type Project, usualStateDir } from './directories.ts';
import { readRecord, writePrivately } from './private-files.ts';
import { digestOf } from './trust.ts';

/** What the other commands need to reach a project's daemon. */
export interface Running {
  url: string;
  process: ProcessId;
  runner?: string;
  tokenFile?: string;
  config?: ConfigNote;
}

/** `named` is the file that `--config` gave. There is no `digest` if the daemon started with no config. */
export interface ConfigNote {
  named?: string;
  digest?: string;
}

export function hasOldConfig(project: Project, { config }: Running): boolean {
  if (!config) return false;
  const file = config.named ?? findConfig(project);
  return config.digest !== (file && existsSync(file) ? digestOf(readFileSync(file)) : undefined);
}

/** On a shared store, several processes may serve one folder, so each has a note of its own. */
const notesOf = (project: Project): string => join(usualStateDir(project), 'running');

function readNotes(project: Project): { file: string; running?: Running }[] {
  const names = existsSync(notesOf(project)) ? readdirSync(notesOf(project)) : [];
  return names
    .filter((name) => name.endsWith('.json'))
    .map((name) => {
      const file = join(notesOf(project), name);
      const running = readRecord<Running>(file);
      // Another program may have a dead daemon's port by now, and must not be sent the token.
      return { file, running: running?.process && isAlive(running.process) ? running : undefined };
    });
}

export function noteRunning(project: Project, running: Running): void {
  for (const note of readNotes(project)) if (!note.running) rmSync(note.file, { force: true });
  writePrivately(join(notesOf(project), `${running.process.pid}.json`), `${JSON.stringify(running)}\n`);
}

export const allRunningIn = (project: Project): Running[] => readNotes(project).flatMap(({ running }) => running ?? []);

export const runningIn = (project: Project): Running | undefined => allRunningIn(project)[0];
