import { resolve } from 'node:path';
import { configIn, findConfig, type Project } from '../adapters/config/directories.ts';
import { loadConfigFile } from '../adapters/config/file.ts';
import { parseConfig } from '../adapters/config/parse.ts';
import { noteRunning } from '../adapters/config/running.ts';
import { digestOf, isTrusted, trust } from '../adapters/config/trust.ts';
import { identify } from '../adapters/processes.ts';
import { shellQuote } from '../adapters/shell.ts';
import { isShared, publicUrlOf } from '../core/config/lookup.ts';
import type { Config } from '../core/config/schema.ts';
import { messageOf } from '../core/util/errors.ts';
import { here } from './connection.ts';
import { serveDetached } from './detach.ts';
import { type JsonFlag, print, printJson, remark } from './output.ts';
import { type QuickFlags, withQuickTier } from './quick-tier.ts';
import type { Daemon, Role, Wiring } from './wiring.ts';

export type ServeFlags = JsonFlag &
  Partial<QuickFlags> & {
    config?: string;
    port?: number;
    role?: Role;
    name?: string;
    detach?: true;
    onlyIfTrusted?: true;
  };

/** If the home folder is read-only, other commands cannot find the daemon, but it can still serve. */
function noting(note: () => void): void {
  try {
    note();
  } catch (error) {
    remark(`bridged: the other commands will need BRIDGED_URL: ${messageOf(error)}`);
  }
}

function readConfig(
  project: Project,
  { config: named, onlyIfTrusted }: ServeFlags,
): { config: Config; digest?: string } {
  const file = named ?? findConfig(project);
  if (file === undefined) return { config: parseConfig({}) };
  const { config, bytes } = loadConfigFile(file);
  if (!onlyIfTrusted) noting(() => trust(project, bytes));
  else if (file === configIn(project.folder) && !isTrusted(project, bytes)) {
    throw new Error(
      `${file} is new or has changed, and a config can run commands. The user must read it, and run \`bridged init\` there to approve it.`,
    );
  }
  return { config, digest: digestOf(bytes) };
}

async function configOf(
  wiring: Wiring,
  project: Project,
  read: Config,
  flags: ServeFlags,
): Promise<{ config: Config; said?: string }> {
  const { port, baseUrl, model, tokenEnv } = flags;
  const config = {
    ...read,
    server: { ...read.server, port: port ?? read.server.port },
    runner: { ...read.runner, name: flags.name ?? read.runner.name },
  };
  if (baseUrl && model) return withQuickTier(wiring, config, project, { baseUrl, model, tokenEnv });
  if ((baseUrl ?? model ?? tokenEnv) !== undefined)
    throw new Error('A tier from flags needs both --base-url and --model.');
  return { config };
}

function banner({ url, tokenFile }: Daemon, config: Config): string {
  // The shell fills the token in, so that it is never printed.
  const token = tokenFile ? `$(cat ${shellQuote(tokenFile)})` : '$BRIDGED_TOKEN';
  const advice = Object.keys(config.tiers).length
    ? ''
    : '\nNo tiers yet. Run `bridged init`, or start again with --base-url and --model.';
  return `Connect Claude Code with:\n  claude mcp add --transport http bridged ${publicUrlOf(config) ?? url}/mcp --header "Authorization: Bearer ${token}"${advice}`;
}

export async function serve(wiring: Wiring, flags: ServeFlags): Promise<void> {
  const project = here();
  if (flags.detach)
    return print(
      await serveDetached(
        project,
        process.argv.slice(3).filter((word) => word !== '--detach'),
      ),
    );
  const { config: read, digest } = readConfig(project, flags);
  const { config, said } = await configOf(wiring, project, read, flags);

  // The daemon would join as a runner, and take other people's work.
  if (flags.onlyIfTrusted && isShared(config))
    throw new Error('On a shared store, a daemon never starts by itself. Set BRIDGED_URL, or run `bridged serve`.');

  const signalled = new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, resolve);
  });
  const daemon = await wiring.startDaemon({ config, project, role: flags.role });
  const { url, runner, tokenFile } = daemon;
  const note = { named: flags.config && resolve(flags.config), digest };
  noting(() => noteRunning(project, { url, runner, tokenFile, config: note, process: identify(process.pid) }));
  if (flags.json) printJson({ message: `listening on ${url}`, url, pid: process.pid, token_file: tokenFile });
  else
    print([said, `listening on ${url}`, flags.role !== 'runner' && banner(daemon, config)].filter(Boolean).join('\n'));

  const superseded = await Promise.race([signalled.then(() => false), daemon.superseded.then(() => true)]);
  await daemon.stop();
  if (superseded)
    throw new Error(
      'This runner lost its lease while it was not responding: another took over its name, or it was given up on.',
    );
  process.exit(0);
}
