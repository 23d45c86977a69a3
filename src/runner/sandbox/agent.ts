// Puts any agent in a sandbox, on any host.

import { chmod, mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Agent, Program } from '../../core/ports/agent.ts';
import type { Launch, Mode } from '../../core/ports/run.ts';
import type { RunnerDeps } from '../deps.ts';
import { boxFor, type Site } from './box.ts';

/** The agent gets only this part of the worker's folder. The rest has its launcher, its gate and the proxy's files. */
export const agentDirOf = (dir: string): string => join(dir, 'sandboxed');

export const gateFolderOf = (dir: string): string => join(dir, 'gate');

/** The agent's config is about to be written again, and an earlier run may have left a link or a pipe in a file's place. */
async function keepOnlyPlainFiles(folder: string): Promise<void> {
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) await keepOnlyPlainFiles(path);
    else if (!entry.isFile()) await rm(path);
  }
}

/** The daemon's URL as it is inside, where only loopback exists. */
export function urlInside(url: string): string {
  const inside = new URL(url);
  inside.hostname = '127.0.0.1';
  return inside.href.replace(/\/$/, '');
}

export function inSandbox(deps: RunnerDeps, agent: Agent, site: Site): Agent {
  const { observer } = agent.terminal;
  const { watch } = agent.acp;

  async function prepare(launch: Launch, mode: Mode): Promise<Program> {
    const { run, tier, command, clearance } = launch;
    const dir = agentDirOf(launch.dir);
    await mkdir(dir, { recursive: true, mode: 0o700 });
    await keepOnlyPlainFiles(dir);
    const [program, box] = await Promise.all([
      agent.prepare({ ...launch, dir }, mode),
      boxFor(deps, site, run.sandbox as NonNullable<typeof run.sandbox>, tier.deny_read),
    ]);
    const argv = await deps.sandbox.wrap(
      {
        ...box,
        mounts: [...box.mounts, { path: dir, access: 'write' }],
        // An ACP adapter finds its agent by a variable, and hooks run on the daemon's own runtime.
        programs: [
          ...command,
          ...(agent.programVariables ?? []).flatMap((name) => clearance.env[name] ?? []),
          process.execPath,
        ],
        network: { gate: gateFolderOf(launch.dir) },
        inTerminal: mode === 'terminal',
      },
      // The box's folder stays the worker's, since `deny_read` starts from there.
      program.cwd ? ['/bin/sh', '-c', 'cd "$0" && exec "$@"', program.cwd, ...program.argv] : program.argv,
      clearance.env,
    );
    // herdr would not know an agent that runs under another name. It reads this from the outermost process.
    return { ...program, argv, env: { ...program.env, ...(observer && { HERDR_AGENT: tier.agent }) } };
  }

  return {
    ...agent,
    prepare,
    terminal: {
      ...agent.terminal,
      observer: observer && { ...observer, watch: (dir) => observer.watch(agentDirOf(dir)) },
    },
    acp: { ...agent.acp, watch: watch && ((dir) => watch(agentDirOf(dir))) },
  };
}
