import { existsSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { HOST_VARIABLES, noteRunning, ownNoteOf, type Running, storeIdOf } from '../adapters/config/running.ts';
import { digestOf, trust } from '../adapters/config/trust.ts';
import { identify } from '../adapters/processes.ts';
import { shellQuote } from '../adapters/shell.ts';
import { isShared, publicUrlOf } from '../core/config/lookup.ts';
import type { Config } from '../core/config/schema.ts';
import { variablesOf } from '../core/policy/secrets.ts';
import { messageOf } from '../core/util/errors.ts';
import { serveDetached } from './detach.ts';
import { configNotice, noticeText, ownRelease } from './notices.ts';
import { type JsonFlag, print, printJson, remark } from './output.ts';
import { here } from './project.ts';
import { flagOverrides, loadServeConfig, type ServeConfigFlags } from './serve-config.ts';
import { watchProjectFolder } from './watch-project.ts';
import type { ConfigSource, Daemon, Role, Wiring } from './wiring.ts';

export type ServeFlags = JsonFlag & ServeConfigFlags & { role?: Role; detach?: true; onlyIfTrusted?: true };

const SUPERSEDED =
  'This runner lost its lease while it was not responding: another took over its name, or it was given up on.';

/** If the home folder is read-only, other commands cannot find the daemon, but it can still serve. */
function warnOnFailure(note: () => void): void {
  try {
    note();
  } catch (error) {
    remark(`bridged: the other commands will need BRIDGED_URL: ${messageOf(error)}`);
  }
}

function banner({ url, tokenFile }: Daemon, config: Config): string {
  // The shell fills the token in, so that it is never printed.
  const token = tokenFile ? `$(cat ${shellQuote(tokenFile)})` : '$BRIDGED_TOKEN';
  const advice = Object.keys(config.tiers).length
    ? ''
    : '\nNo tiers yet. Run `bridged init`, or start again with --base-url and --model.';
  return `Connect Claude Code with:\n  claude mcp add --transport http bridged ${publicUrlOf(config) ?? url}/mcp --header "Authorization: Bearer ${token}"${advice}`;
}

/** The flags as arguments for another process, however they were spelt here. */
const argsOf = ({ detach, ...flags }: ServeFlags): string[] =>
  Object.entries(flags).flatMap(([key, value]) => {
    const flag = `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
    return value === true ? flag : [flag, String(value)];
  });

export async function serve(wiring: Wiring, flags: ServeFlags): Promise<void> {
  const project = here();
  const args = argsOf(flags);
  if (flags.detach) return print(await serveDetached(project, args));
  const { config: first, bytes } = loadServeConfig(project, flags.config, {
    mustBeApproved: flags.onlyIfTrusted === true,
  });
  if (bytes && !flags.onlyIfTrusted) warnOnFailure(() => trust(project, bytes));
  const { withFlags, said } = await flagOverrides(wiring, project, first, flags);
  const config = withFlags(first);

  // The daemon would join as a runner, and take other people's work.
  if (flags.onlyIfTrusted && isShared(config))
    throw new Error('On a shared store, a daemon never starts by itself. Set BRIDGED_URL, or run `bridged serve`.');

  const named = flags.config && resolve(flags.config);
  const describe = (inUse: Config, file?: Buffer, needsRestart?: string[]): Pick<Running, 'config' | 'variables'> => ({
    config: { named, digest: file && digestOf(file), needsRestart },
    variables: variablesOf(inUse).filter((name) => project.env[name]),
  });
  let loaded = describe(config, bytes);
  let writeNote = (): void => {};
  const source: ConfigSource = {
    read() {
      const found = loadServeConfig(project, named, { mustBeApproved: true });
      const read = withFlags(found.config);
      const adopt = (needsRestart: string[]): void => {
        loaded = describe(read, found.bytes, needsRestart);
        warnOnFailure(writeNote);
      };
      return { config: read, adopt };
    },
    staleNotice() {
      const notice = configNotice(project, loaded);
      return notice && noticeText(notice);
    },
  };

  const signalled = new Promise<void>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => resolve());
  });
  const release = ownRelease();
  const daemon = await wiring.startDaemon({ config, project, role: flags.role, source });
  const { url, runner, tokenFile } = daemon;
  const hostEnv = Object.fromEntries(HOST_VARIABLES.map((name) => [name, project.env[name]]));
  const store = storeIdOf(project, config);
  const own = { url, runner, tokenFile, release, args, hostEnv, store, process: identify(process.pid) };
  writeNote = () => noteRunning(project, { ...own, ...loaded });
  warnOnFailure(() => {
    writeNote();
    process.on('exit', () => rmSync(ownNoteOf(project), { force: true }));
  });
  // A daemon on a shared store is reached by its URL, and serves more than its own folder.
  const projectLost = isShared(config)
    ? new Promise<string>(() => {})
    : watchProjectFolder(project, config, () => existsSync(ownNoteOf(project)) || writeNote());
  // On standard output, which is all that `--detach` shows.
  if (daemon.warning && !flags.json) print(`Warning: ${daemon.warning}.`);
  if (flags.json) printJson({ message: `listening on ${url}`, url, pid: process.pid, token_file: tokenFile });
  else
    print([said, `listening on ${url}`, flags.role !== 'runner' && banner(daemon, config)].filter(Boolean).join('\n'));

  const end = await Promise.race([
    signalled.then(() => ({ error: undefined, isFinal: false })),
    daemon.superseded.then(() => ({ error: SUPERSEDED, isFinal: false })),
    projectLost.then((cause) => ({
      error: `${cause}, so the daemon has stopped its workers and itself.`,
      isFinal: true,
    })),
  ]);
  await daemon.stop(end);
  if (end.error) throw new Error(end.error);
  process.exit(0);
}
