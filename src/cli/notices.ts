// Tells the user that a daemon has an older config than the file, or is another release than this command.

import { existsSync, readFileSync } from 'node:fs';
import manifest from '../../package.json' with { type: 'json' };
import { findConfig, type Project } from '../adapters/config/directories.ts';
import type { Release, Running } from '../adapters/config/running.ts';
import { digestOf } from '../adapters/config/trust.ts';

/** What is out of date about a daemon, and what to run. */
export interface Notice {
  detail: string;
  remedy: string;
}

export const noticeText = ({ detail, remedy }: Notice): string => `${detail} ${remedy}`;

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

/** The entry file imports its chunks by their hashes, so the entry's hash identifies the build. */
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
