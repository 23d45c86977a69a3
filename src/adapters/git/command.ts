import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { type Environment, inheritedEnv } from '../../core/policy/guard.ts';

const DEADLINE_MS = 120_000;
const IDENTITY = { NAME: 'bridged', EMAIL: 'bridged@localhost' };

/** Gives what git printed, less the last newline. */
export type Git = (folder: string, args: string[], more?: { index?: string; input?: string }) => Promise<string>;

/** It runs none of the repository's hooks, and takes no lock that would rewrite the user's index. */
export function gitIn(daemonEnv: Environment): Git {
  const author = Object.entries(IDENTITY).flatMap(([field, value]) =>
    ['AUTHOR', 'COMMITTER'].map((role) => [`GIT_${role}_${field}`, value]),
  );
  const base = {
    ...inheritedEnv(daemonEnv),
    XDG_CONFIG_HOME: daemonEnv.XDG_CONFIG_HOME,
    ...Object.fromEntries(author),
  };
  const flags = [
    '--no-optional-locks',
    '--literal-pathspecs',
    '-c',
    'core.hooksPath=/dev/null',
    '-c',
    'core.fsmonitor=false',
  ];
  return async (folder, args, { index, input } = {}) => {
    const env = { ...base, LC_ALL: 'C', GIT_INDEX_FILE: index };
    const running = promisify(execFile)('git', [...flags, '-C', folder, ...args], {
      env,
      timeout: DEADLINE_MS,
      maxBuffer: 1 << 28,
    });
    running.child.stdin?.on('error', () => {}).end(input);
    try {
      return (await running).stdout.replace(/\n$/, '');
    } catch (error) {
      const { code, stderr, message } = error as NodeJS.ErrnoException & { stderr?: string };
      throw new Error(code === 'ENOENT' ? 'git is not on PATH' : `git ${args[0]}: ${stderr?.trim() || message}`);
    }
  };
}
