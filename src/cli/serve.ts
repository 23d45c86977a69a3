import { Command, InvalidArgumentError, Option } from 'commander';
import { loadConfig } from '../adapters/config/file.ts';
import { findConfig, type Project } from '../adapters/config/places.ts';
import { shellQuote } from '../adapters/shell.ts';
import { type Config, parseConfig } from '../core/config.ts';
import { type QuickFlags, withQuickTier } from './quick-tier.ts';

export interface Daemon {
  url: string;
  /** Where the owner's token is kept, unless it came from BRIDGED_TOKEN. */
  tokenFile?: string;
  /** Resolves if another daemon takes over this one's state. */
  superseded: Promise<void>;
  stop(): Promise<void>;
}

export type StartDaemon = (options: { config: Config; project: Project }) => Promise<Daemon>;

function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('Give a number from 0 to 65535.');
  return Number(text);
}

export function serveCommand(startDaemon: StartDaemon): Command {
  return new Command('serve')
    .description('run the daemon for the project in this folder')
    .option('--config <file>', 'default: bridged.yaml here, else in your config folder')
    .option('--port <number>', '0 picks a free one', parsePort)
    .option('--base-url <url>', 'with --model, serve a default tier on this endpoint')
    .option('--model <name>', 'the model to ask it for')
    .option('--token-env <name>', "the variable that holds the endpoint's token")
    .addOption(new Option('--role <role>', 'the parts to run').choices(['all']))
    .action((flags) => serve(startDaemon, flags));
}

type Flags = { config?: string; port?: number } & Partial<QuickFlags>;

async function configOf(
  project: Project,
  { config: named, port, baseUrl, model, tokenEnv }: Flags,
): Promise<{ config: Config; said?: string }> {
  const file = named ?? findConfig(project);
  const read = file === undefined ? parseConfig({}) : loadConfig(file);
  const config = { ...read, server: { ...read.server, port: port ?? read.server.port } };
  if (baseUrl && model) return withQuickTier(config, project, { baseUrl, model, tokenEnv });
  if ((baseUrl ?? model ?? tokenEnv) !== undefined)
    throw new Error('A tier from flags needs both --base-url and --model.');
  return { config };
}

async function serve(startDaemon: StartDaemon, flags: Flags): Promise<void> {
  const project: Project = { folder: process.cwd(), env: process.env };
  const { config, said } = await configOf(project, flags);
  if (said) console.log(said);

  const signalled = new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, resolve);
  });
  const daemon = await startDaemon({ config, project });
  // The shell fills the token in, so that it is never printed.
  const token = daemon.tokenFile ? `$(cat ${shellQuote(daemon.tokenFile)})` : '$BRIDGED_TOKEN';
  console.log(`listening on ${daemon.url}
Connect Claude Code with:
  claude mcp add --transport http bridged ${daemon.url}/mcp --header "Authorization: Bearer ${token}"`);
  if (Object.keys(config.tiers).length === 0)
    console.log('No tiers yet. Start again with --base-url and --model, or add one to bridged.yaml.');

  const superseded = await Promise.race([signalled.then(() => false), daemon.superseded.then(() => true)]);
  await daemon.stop();
  if (superseded) throw new Error('Another bridged took over this state while this one was not responding.');
  process.exit(0);
}
