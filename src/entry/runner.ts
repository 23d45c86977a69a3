// Wires the runner and its model proxy into a daemon.

import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { lastAddress, rememberAddress } from '../adapters/config/state.ts';
import { openProxy } from '../adapters/proxy/server/proxy.ts';
import type { Daemon } from '../cli/wiring.ts';
import { publicUrlOf } from '../core/config/lookup.ts';
import type { Lease } from '../runner/lease.ts';
import { startRunner } from '../runner/runner.ts';
import { adaptersFor, loadAgents } from './adapters.ts';
import type { Listener } from './listen.ts';
import { listen, type Startup } from './startup.ts';
import { keepBuiltinAgent, preloadModules } from './upgrades.ts';

const HOST_GRACE_MS = 750;

/** On loopback alone, and on its last port if it can, because terminal workers still call that. */
async function serveProxy(
  { project, stateDir, onStop }: Startup,
  { core, name }: Lease,
  workersDir: string,
): Promise<string> {
  const proxy = openProxy({ core, runner: name, env: project.env, workersDir });
  const addressFile = join(stateDir, `proxy-${name}.json`);
  const listenAt = (port: number): Promise<Listener> => listen(proxy.fetch, '127.0.0.1', port);
  const listener = await listenAt(lastAddress(addressFile)?.port ?? 0).catch(() => listenAt(0));
  onStop(listener.close);
  onStop(proxy.close);
  const url = `http://127.0.0.1:${listener.port}`;
  rememberAddress(addressFile, { url, port: listener.port, pid: process.pid });
  return url;
}

export async function startRunnerParts(
  startup: Startup,
  lease: Lease,
  localUrl: string,
): Promise<Pick<Daemon, 'superseded'>> {
  const { core, project, stateDir, onStop } = startup;
  const { config, clock } = core;
  let onLeaseLost = (): void => {};
  const superseded = new Promise<void>((resolve) => {
    onLeaseLost = resolve;
  });
  const giveUp = new AbortController();
  setMaxListeners(0, giveUp.signal);
  const adapters = adaptersFor(config, project, lease.name, clock, giveUp.signal);
  const proxyUrl = await serveProxy(startup, lease, adapters.workersDir);
  const runner = await startRunner({
    lease,
    onLeaseLost,
    url: publicUrlOf(config) ?? localUrl,
    localUrl,
    proxyUrl,
    env: project.env,
    ...adapters,
    agents: await loadAgents(keepBuiltinAgent(stateDir, lease.name)),
    projectFolder: project.folder,
  });
  await preloadModules(config);
  core.configFile?.onReload(() =>
    preloadModules(config).catch((err) => core.log.warn({ err }, 'could not load a module')),
  );
  onStop((isFinal) => {
    // No later start could adopt what only this process's memory knows of.
    const endsWorkers = isFinal || config.storage.url === 'memory';
    // What a hung host leaves undone is otherwise finished by the next start.
    const cancel = endsWorkers ? undefined : clock.after(HOST_GRACE_MS, () => giveUp.abort());
    return runner.stop({ endsWorkers }).finally(cancel);
  });
  return { superseded };
}
