import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '../../core/config/schema.ts';
import type { ProcessId } from '../../core/model/records/worker.ts';
import type { Environment } from '../../core/policy/guard.ts';
import { sha256 } from '../../core/util/hashing.ts';
import { identify, isAlive } from '../processes.ts';
import { type Project, stateDirOf, usualStateDir } from './directories.ts';
import { readRecord, writePrivately } from './private-files.ts';

/** What the other commands need to reach a project's daemon. */
export interface Running {
  url: string;
  process: ProcessId;
  runner?: string;
  tokenFile?: string;
  config?: ConfigNote;
  /** The rest is absent from the note of a release that had no `restart`. */
  release?: Release;
  /** The flags of `serve`. */
  args?: string[];
  /** The names of the variables that its config asked for, and that it had. */
  variables?: string[];
  /** The values that it had for `HOST_VARIABLES`. */
  hostEnv?: Environment;
  /** From `storeIdOf`. */
  store?: string;
}

/** These choose the tmux server and the herdr session, so a daemon needs the same ones to adopt another's workers. */
export const HOST_VARIABLES = ['TMUX', 'TMUX_TMPDIR', 'HERDR_SOCKET_PATH', 'HERDR_SESSION'];

/** Equal for two configs that open the same store. It is a hash, since a store's URL may hold a password. */
export const storeIdOf = (project: Project, config: Config): string =>
  sha256(JSON.stringify([stateDirOf(project, config), config.storage]));

/** `build` tells apart two builds of one version. */
export interface Release {
  version: string;
  build: string;
}

/** `named` is the file that `--config` gave. There is no `digest` if the daemon started with no config. */
export interface ConfigNote {
  named?: string;
  digest?: string;
  /** The keys that a reload had to leave as they were. */
  needsRestart?: string[];
}

/** On a shared store, several processes may serve one folder, so each has a note of its own. */
const notesOf = (project: Project): string => join(usualStateDir(project), 'running');

export const ownNoteOf = (project: Project): string => join(notesOf(project), `${process.pid}.json`);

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
  writePrivately(ownNoteOf(project), `${JSON.stringify(running)}\n`);
}

export const allRunningIn = (project: Project): Running[] => readNotes(project).flatMap(({ running }) => running ?? []);

export const runningIn = (project: Project): Running | undefined => allRunningIn(project)[0];

const restartNoteOf = (project: Project): string => join(usualStateDir(project), 'restarting.json');

/** Lasts as long as this process. Meanwhile no other command starts a daemon, which would lack the old one's flags. */
export const noteRestarting = (project: Project): void =>
  writePrivately(restartNoteOf(project), JSON.stringify(identify(process.pid)));

export function isBeingRestarted(project: Project): boolean {
  const restarter = readRecord<ProcessId>(restartNoteOf(project));
  return restarter !== undefined && restarter.pid !== process.pid && isAlive(restarter);
}
