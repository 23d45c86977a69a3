import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Program } from '../../core/ports/agent.ts';
import type { Launch } from '../../core/ports/run.ts';
import { RUN_VARIABLE } from '../processes.ts';
import { shellQuote } from '../shell.ts';

/** A program's whole environment: what the guard cleared, what its agent needs, and the daemon's URL and token. */
export function environmentOf({ clearance, url, token, run }: Launch, program: Program): Record<string, string> {
  return { ...program.env, ...clearance.env, BRIDGE_URL: url, BRIDGE_TOKEN: token, [RUN_VARIABLE]: run.id };
}

export const launcherName = (runId: string): string => `launch-${runId}.sh`;

export const launcherPath = ({ dir, run }: Launch): string => join(dir, launcherName(run.id));

export const removeLauncher = (launch: Launch): Promise<void> => rm(launcherPath(launch), { force: true });

/**
 * A pane inherits its server's environment, and its argv is visible to all users. So it runs this instead: a shell with
 * an empty environment that reads a private file, deletes it, and becomes the program. No shell is left to type into.
 */
export async function writeLauncher(launch: Launch, program: Program, term: string): Promise<string[]> {
  const path = launcherPath(launch);
  const env = { TERM: term, ...environmentOf(launch, program) };
  const script = [
    'command -p rm -f -- "$0"',
    `cd ${shellQuote(launch.worker.cwd)} || exit`,
    'unset OLDPWD',
    ...Object.entries(env).map(([name, value]) => `export ${name}=${shellQuote(value)}`),
    `exec ${program.argv.map(shellQuote).join(' ')}`,
  ];
  await writeFile(path, `${script.join('\n')}\n`, { mode: 0o600, flag: 'wx' });
  return ['/usr/bin/env', '-i', `${RUN_VARIABLE}=${launch.run.id}`, '/bin/sh', path];
}
