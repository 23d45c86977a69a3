import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import manifest from '../../../package.json' with { type: 'json' };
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
  /** The rest is absent from the note of a release that had no `restart`. */
  release?: Release;
  /** The flags of `serve`. */
  args?: string[];
  /** The names of the variables that its config asked for, and that it had. */
  variables?: string[];
}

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

/** What is out of date about a daemon, and what to run. */
export interface Notice {
  detail: string;
  remedy: string;
}

export const textOf = ({ detail, remedy }: Notice): string => `${detail} ${remedy}`;

export function configNotice(project: Project, { config }: Pick<Running, 'config'>): Notice | undefined {
  if (!config) return undefined;
  const file = config.named ?? findConfig(project);
  if (config.digest !== (file && existsSync(file) ? digestOf(readFileSync(file)) : undefined)) {
    return {
      detail: 'The config has changed since the daemon read it.',
      remedy: config.named
        ? 'Run `bridged restart`.'
        : 'The user must read it, and run `bridged init` to approve and load it.',
    };
  }
  if (!config.needsRestart?.length) return undefined;
  return {
    detail: `The daemon still has the old ${config.needsRestart.join(', ')}.`,
    remedy: 'Run `bridged restart`.',
  };
}

/** The entry file names the other files of its build by their hashes, so its own hash stands for them all. */
export const ownRelease = (): Release => ({
  version: manifest.version,
  build: digestOf(readFileSync(process.argv[1] as string)).slice(0, 12),
});

export function releaseNotice({ release }: Running): Notice | undefined {
  const own = ownRelease();
  if (release?.build === own.build && release.version === own.version) return undefined;
  const order = release ? release.version.localeCompare(own.version, 'en', { numeric: true }) : -1;
  if (order > 0)
    return {
      detail: `The daemon is newer (${release?.version}) than this command.`,
      remedy: 'Upgrade this copy of bridged.',
    };
  const detail =
    order < 0 ? 'The daemon is older than this command.' : 'The daemon is another build than this command.';
  return { detail, remedy: '`bridged restart` replaces it, and keeps its tasks.' };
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
