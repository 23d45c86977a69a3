import { setMaxListeners } from 'node:events';
import { mkdirSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { hookDialects } from '../adapters/agents/dialects.ts';
import { systemClock } from '../adapters/clock.ts';
import { childCommands } from '../adapters/commands.ts';
import { logDirOf, type Project, sentinelDirOf, stateDirOf } from '../adapters/config/places.ts';
import { lastAddress, ownerToken, rememberAddress } from '../adapters/config/state.ts';
import { createLog } from '../adapters/log.ts';
import { identify, isAlive } from '../adapters/processes.ts';
import { listenOnSocket } from '../adapters/socket/listener.ts';
import { socketPathOf } from '../adapters/socket/path.ts';
import { lmdbStore } from '../adapters/storage/lmdb.ts';
import { memoryStore } from '../adapters/storage/memory.ts';
import { sentinelFiles } from '../adapters/storage/sentinels.ts';
import { createApp } from '../app.ts';
import type { Daemon } from '../cli/serve.ts';
import type { Config } from '../core/config.ts';
import { openCore } from '../core/create.ts';
import { messageOf } from '../core/errors.ts';
import { leadBaseUrlVariable } from '../core/guard.ts';
import { RUNNER_NAME } from '../core/orders.ts';
import type { Clock, Log, Store } from '../core/ports.ts';
import { secretsOf } from '../core/secrets.ts';
import { urlHost } from '../handlers/access.ts';
import { mcpServers } from '../handlers/mcp/server.ts';
import { claimLease } from '../runner/lease.ts';
import { startRunner } from '../runner/runner.ts';
import { adaptersFor } from './adapters.ts';
import { type Listen, listenOnSomePort } from './listen.ts';
import { pageFiles } from './page.ts';

export interface DaemonOptions {
  config: Config;
  project: Project;
  listen: Listen;
  clock?: Clock;
  log?: Log;
  store?: Store;
}

const HOST_GRACE_MS = 750;

function openState({ config, store }: DaemonOptions, stateDir: string): Store {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    if (store) return store;
    if (config.storage.url === 'memory') return memoryStore();
    mkdirSync(join(stateDir, 'store'), { recursive: true, mode: 0o700 });
    return lmdbStore(join(stateDir, 'store'));
  } catch (error) {
    throw new Error(`Cannot open the state in ${stateDir}: ${messageOf(error)}. Check the folder, or set state_dir.`);
  }
}

/** Wires the handlers and the runner into one process. If a part fails to start, those before it are closed. */
export async function startDaemon(options: DaemonOptions): Promise<Daemon> {
  const closers: (() => unknown)[] = [];
  let closing: Promise<void> | undefined;
  const closeAll = async (): Promise<void> => {
    const failures: unknown[] = [];
    for (const close of closers.reverse())
      await Promise.resolve()
        .then(close)
        .catch((error) => failures.push(error));
    if (failures.length) throw failures[0];
  };
  const stop = (): Promise<void> => (closing ??= closeAll());
  try {
    return { ...(await startParts(options, (close) => closers.push(close))), stop };
  } catch (error) {
    await stop().catch(() => {});
    throw error;
  }
}

async function startParts(
  options: DaemonOptions,
  onStop: (close: () => unknown) => void,
): Promise<Omit<Daemon, 'stop'>> {
  const { config, project, listen, clock = systemClock } = options;
  const { env } = project;
  const stateDir = stateDirOf(project, config);
  const store = openState(options, stateDir);
  onStop(() => store.close());

  const log = options.log ?? createLog(config.log_level, logDirOf(project, config));
  const core = await openCore({ config, store, clock, log, secrets: secretsOf(config, env) });
  const lease = await claimLease(core, {
    name: RUNNER_NAME,
    machine: hostname(),
    process: identify(process.pid),
    isAlive,
  });
  onStop(() => lease.release().catch((error) => log.warn({ err: error }, 'the lease is left to run out')));

  const owner = ownerToken(stateDir, env);
  const socketPath = socketPathOf(project, config);
  const app = createApp({ core, socketPath, ownerToken: owner.token, hooks: hookDialects, page: pageFiles });
  const { host } = config.server;
  const listener = await listenOnSomePort(
    (port) => listen(app.fetch, host, port),
    host,
    config.server.port,
    lastAddress(stateDir)?.port,
  );
  onStop(listener.close);
  onStop(core.waits.close);
  const socketServer = mcpServers(core, 'socket');
  const socket = await listenOnSocket(core, socketPath, () => socketServer({ role: 'owner' }));
  onStop(socket.close);

  const everywhere: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };
  const url = `http://${urlHost(everywhere[host] ?? host)}:${listener.port}`;
  rememberAddress(stateDir, { url, port: listener.port, pid: process.pid, socket: socketPath });

  let onLeaseLost = (): void => {};
  const superseded = new Promise<void>((resolve) => {
    onLeaseLost = resolve;
  });
  const giveUp = new AbortController();
  setMaxListeners(0, giveUp.signal);
  const sentinelDir = sentinelDirOf(project, config);
  const runner = await startRunner({
    lease,
    onLeaseLost,
    url,
    env,
    sentinels: sentinelDir === undefined ? undefined : sentinelFiles(sentinelDir),
    ...adaptersFor(config, project, clock, giveUp.signal),
    commands: childCommands,
    worktreesDir: join(stateDir, 'worktrees'),
    projectFolder: project.folder,
    workersDir: join(stateDir, 'workers'),
  });
  onStop(() => {
    // What a hung host leaves undone is finished by the next start, unless the store ends with this one.
    const cancel = config.storage.url === 'memory' ? undefined : clock.after(HOST_GRACE_MS, () => giveUp.abort());
    return runner.stop().finally(cancel);
  });
  onStop(socket.refuseNewClients);

  const variable = leadBaseUrlVariable(env);
  if (variable) log.warn({ variable, primary: config.guard.primary }, "a base URL is set in the lead's environment");
  log.info({ url, socket: socketPath, state_dir: stateDir, tiers: Object.keys(config.tiers) }, 'started');
  return { url, runner: lease.name, tokenFile: owner.file, superseded };
}
