import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import type { Config } from '../../core/config/schema.ts';
import type { Environment } from '../../core/policy/guard.ts';
import { sha256 } from '../../core/util/hashing.ts';

export interface Project {
  folder: string;
  env: Environment;
}

export const homeOf = (env: Environment): string => env.HOME || homedir();

/** A path from the config: `~` is the home folder, and a relative one starts at the project folder. */
export const pathIn = ({ folder, env }: Project, path: string): string =>
  resolve(
    folder,
    path.replace(/^~(?=\/|$)/, () => homeOf(env)),
  );

/** The folder and all those above it, nearest first. */
export const andAbove = (folder: string): string[] =>
  folder === dirname(folder) ? [folder] : [folder, ...andAbove(dirname(folder))];

export const configIn = (folder: string): string | undefined =>
  [join(folder, 'bridged.yaml'), join(folder, 'bridged.yml')].find(existsSync);

export const findConfig = ({ folder, env }: Project): string | undefined =>
  configIn(folder) ?? configIn(join(env.XDG_CONFIG_HOME || join(homeOf(env), '.config'), 'bridged'));

export const stateDirOf = (project: Project, config: Config): string =>
  config.state_dir ? pathIn(project, config.state_dir) : usualStateDir(project);

/** No config can move this folder, so it also holds what must be known before a config is read. */
export function usualStateDir({ folder, env }: Project): string {
  const name = basename(folder)
    .replace(/[^\w.-]/g, '_')
    .slice(0, 32);
  const hash = sha256(folder).slice(0, 12);
  return join(env.XDG_STATE_HOME || join(homeOf(env), '.local/state'), 'bridged', `${name}-${hash}`);
}

export function logDirOf(project: Project, config: Config): string | undefined {
  if (config.log_dir === false) return undefined;
  return config.log_dir ? pathIn(project, config.log_dir) : join(stateDirOf(project, config), 'logs');
}

export function sentinelDirOf(project: Project, config: Config): string | undefined {
  const root = config.sentinels.root ? pathIn(project, config.sentinels.root) : logDirOf(project, config);
  return root && join(root, 'async');
}
