import { hostname } from 'node:os';
import { join } from 'node:path';
import { hookDialects } from '../adapters/agents/dialects.ts';
import { sleepAwareClock, systemClock } from '../adapters/clock.ts';
import { logDirOf, type Project, sentinelDirOf, stateDirOf } from '../adapters/config/directories.ts';
import { lastAddress, ownerToken, rememberAddress } from '../adapters/config/state.ts';
import { createLog } from '../adapters/log.ts';
import { listenOnSocket, type SocketListener } from '../adapters/socket/listener.ts';
import { socketPathOf } from '../adapters/socket/path.ts';
import { networkRisk } from '../adapters/storage/network-risk.ts';
import { sentinelFiles } from '../adapters/storage/sentinels.ts';
import { createApp } from '../app.ts';
import type { ConfigSource, Daemon, Role } from '../cli/wiring.ts';
import { basePathOf, isShared } from '../core/config/lookup.ts';
import type { Config } from '../core/config/schema.ts';
import { LOCAL } from '../core/model/records/runner.ts';
import { type Environment, leadBaseUrlVariable } from '../core/policy/guard.ts';
import { secretsOf, variablesOf } from '../core/policy/secrets.ts';
import type { Clock, Log } from '../core/ports/core.ts';
import type { Store } from '../core/ports/store.ts';
import { openCore, withSecrets } from '../core/services/open-core.ts';
import { readerOf } from '../core/state/transaction.ts';
import { allWorkers } from '../core/state/worker-index.ts';
import { sha256 } from '../core/util/hashing.ts';
import { urlHost } from '../handlers/access.ts';
import { mcpServers } from '../handlers/mcp/server.ts';
import { claimLease, hasEnded, type Lease } from '../runner/lease.ts';
import { startMaintenance } from '../runner/maintenance/maintenance.ts';
import type { SentinelFolder } from '../runner/maintenance/sentinels.ts';
import { claimantOf } from './claimant.ts';
import { reloadable } from './config-file.ts';
import { listenOnSomePort } from './listen.ts';
import { pageFiles } from './page.ts';
import { startRunnerParts } from './runner.ts';
import { listen, type Startup } from './startup.ts';
import { inState, openStore } from './store.ts';

export interface DaemonOptions {
  config: Config;
  project: Project;
  role?: Role;
  source?: ConfigSource;
  clock?: Clock;
  log?: Log;
  store?: Store;
}

const EVERYWHERE: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** Wires the parts of its role into one process. If a part fails to start, those before it are closed. */
export async function startDaemon(options: DaemonOptions): Promise<Daemon> {
  const closers: ((isFinal: boolean) => unknown)[] = [];
  let closing: Promise<void> | undefined;
  const closeAll = async (isFinal: boolean): Promise<void> => {
    const failures: unknown[] = [];
    for (const close of closers.reverse())
      await Promise.resolve(isFinal)
        .then(close)
        .catch((error) => failures.push(error));
    if (failures.length) throw failures[0];
  };
  const stop: Daemon['stop'] = ({ isFinal = false } = {}) => (closing ??= closeAll(isFinal));
  try {
    return { ...(await startParts(options, (close) => closers.push(close))), stop };
  } catch (error) {
    await stop().catch(() => {});
    throw error;
  }
}

async function startParts(options: DaemonOptions, onStop: Startup['onStop']): Promise<Omit<Daemon, 'stop'>> {
  const { role = 'all', source } = options;
  // A copy, since a reload changes it.
  const config = { ...options.config };
  const clock = options.clock ?? clockFor(config, onStop);
  if (role !== 'all' && !isShared(config))
    throw new Error(`--role ${role} needs a store that processes can share. Set storage.url to redis://….`);
  if (role === 'api' && !options.project.env.BRIDGED_TOKEN?.trim())
    throw new Error('--role api needs BRIDGED_TOKEN, with the same value on every replica.');
  const stateDir = stateDirOf(options.project, config);
  const owner = inState(stateDir, () => ownerToken(stateDir, options.project.env));
  // The guard and the redaction look for the owner's token here, wherever it came from.
  const env: Environment = { ...options.project.env, BRIDGED_TOKEN: owner.token };
  const project = { ...options.project, env };
  const secrets = secretsOf(config, env);
  const log = options.log ?? createLog(config.log_level, logDirOf(project, config), secrets);
  const warning = await networkRisk(config, stateDir);
  if (warning) log.warn({ risks: [warning] }, 'tasks that were acknowledged could be lost');
  const store = options.store ?? (await openStore(config, env, stateDir, log));
  onStop(() => store.close());
  const opened = await openCore({
    config,
    store,
    clock,
    log,
    hasEnded: (lease) => hasEnded(lease, claimantOf(config)),
  });
  const earlier = (await allWorkers(readerOf(opened))).map(({ rules }) => rules);
  secrets.push(...secretsOf(config, env, earlier).filter((secret) => !secrets.includes(secret)));
  const core = { ...withSecrets(opened, secrets), configFile: source && reloadable(config, secrets, env, source) };
  onStop(() => Promise.all(core.readMarks));
  const startup: Startup = { core, project, role, stateDir, onStop };

  const lease = role === 'api' ? undefined : await takeLease(startup);
  onStop(await startMaintenance(core, sentinelFolder(startup), lease?.name));
  const socket = role === 'runner' ? undefined : await openSocket(startup);
  const app = createApp({
    core,
    socketPath: socket?.path,
    ownerToken: owner.token,
    hooks: hookDialects,
    page: pageFiles,
  });
  // A runner answers only its own workers and the command line, so it keeps to loopback.
  const host = role === 'runner' ? '127.0.0.1' : config.server.host;
  const addressFile = join(stateDir, role === 'runner' ? `runner-${lease?.name}.json` : 'daemon.json');
  const listener = await listenOnSomePort(
    (port) => listen(app.fetch, host, port),
    host,
    config.server.port,
    lastAddress(addressFile)?.port,
  );
  onStop(listener.close);
  onStop(core.waits.close);
  const url = `http://${urlHost(EVERYWHERE[host] ?? host)}:${listener.port}${basePathOf(config)}`;
  rememberAddress(addressFile, { url, port: listener.port, pid: process.pid, socket: socket?.path });

  const { superseded } = lease
    ? await startRunnerParts(startup, lease, url)
    : { superseded: new Promise<void>(() => {}) };
  if (socket) onStop(socket.refuseNewClients);
  const unknown = role === 'api' ? variablesOf(config).filter((name) => !env[name]) : [];
  if (unknown.length) log.warn({ variables: unknown }, 'these are unset, so this replica cannot redact their values');
  const variable = leadBaseUrlVariable(env);
  if (variable) log.warn({ variable, primary: config.guard.primary }, "a base URL is set in the lead's environment");
  log.info(
    { url, role, runner: lease?.name, socket: socket?.path, state_dir: stateDir, tiers: Object.keys(config.tiers) },
    'started',
  );
  return { url, runner: lease?.name, tokenFile: owner.file, warning, superseded };
}

/** On a shared store, other machines stay awake and go by the same records, so a sleep cannot be left out. */
function clockFor(config: Config, onStop: Startup['onStop']): Clock {
  if (isShared(config)) return systemClock;
  const clock = sleepAwareClock();
  onStop(clock.close);
  return clock;
}

async function takeLease({ core, onStop }: Startup): Promise<Lease> {
  const lease = await claimLease(core, claimantOf(core.config));
  onStop(() => lease.release().catch((error) => core.log.warn({ err: error }, 'the lease is left to run out')));
  return lease;
}

/** An api replica may be one of many that come and go, so it keeps sentinels only if its config names a folder. */
function sentinelFolder({ core: { config }, project, role }: Startup): SentinelFolder {
  const path = sentinelDirOf(project, config);
  const isWanted = path !== undefined && (role !== 'api' || (config.sentinels.root ?? config.log_dir) !== undefined);
  const id = isShared(config) ? sha256(`${hostname()} ${isWanted && path}`).slice(0, 16) : LOCAL;
  return { id, files: isWanted ? sentinelFiles(path) : undefined };
}

async function openSocket({
  core,
  project,
  onStop,
}: Startup): Promise<(SocketListener & { path: string }) | undefined> {
  const path = socketPathOf(project, core.config);
  const newServer = mcpServers(core, 'socket');
  try {
    const socket = await listenOnSocket(core, path, () => newServer({ role: 'owner' }));
    onStop(socket.close);
    return { ...socket, path };
  } catch (error) {
    // Another replica in the same folder may have it, and serves the same tasks.
    if (!isShared(core.config)) throw error;
    core.log.warn({ err: error }, 'this replica has no socket');
  }
}
