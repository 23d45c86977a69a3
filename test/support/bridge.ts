import { parseConfig } from '../../src/adapters/config/parse.ts';
import { startDaemon } from '../../src/entry/daemon.ts';
import { openStore } from '../../src/entry/store.ts';
import { mcpClient, restClient } from './client.ts';
import { jumpingClock } from './clock.ts';
import { OWNER_TOKEN, sandbox } from './sandbox.ts';

/** The whole daemon in this process, on a real port, with a clock that can jump and a log that can be read. */
export async function startBridge(
  settings = {},
  { box = sandbox(), env = {}, clock = jumpingClock(), store, role } = {},
) {
  let opened;
  const logs = [];
  const record = (level) => (fields, message) => logs.push({ level, message, ...fields });
  const log = Object.fromEntries(['debug', 'info', 'warn', 'error'].map((level) => [level, record(level)]));
  const start = async (given, environment) => {
    const config = parseConfig({ ...box.baseConfig, ...(typeof given === 'function' ? given(box) : given) });
    const project = { folder: box.project, env: { ...box.env, ...environment } };
    opened = store ?? (await openStore(config, project.env, box.state, log));
    return startDaemon({ config, project, role, clock, log, store: opened });
  };
  let daemon = await start(settings, env);
  const api = restClient(() => daemon.url, OWNER_TOKEN);
  box.onCleanup(async () => {
    await stopAllWorkers(api);
    await daemon.stop();
    const bugs = logs.filter((entry) => entry.level === 'error');
    if (bugs.length) throw bugs[0].err;
  });
  return {
    ...api,
    box,
    clock,
    logs,
    get store() {
      return opened;
    },
    superseded: () => daemon.superseded,
    url: () => daemon.url,
    socketPath: async () => (await api.get('/healthz')).body.socket,
    mcp: (token = OWNER_TOKEN, options = {}) => mcpClient(daemon.url, token, options),
    /** Spawns an attached worker, which the test itself plays. */
    async attach(tier = 'remote', more = {}) {
      const { session, token } = await api.spawn(tier, more);
      return { ...api.as(token), name: session, token };
    },
    shutDown: () => daemon.stop(),
    async restart({ meanwhile, config = settings, environment = env } = {}) {
      await daemon.stop();
      await meanwhile?.();
      daemon = await start(config, environment);
    },
  };
}

export async function stopAllWorkers(api) {
  const signal = AbortSignal.timeout(10_000);
  const listed = await api.get('/workers', { signal }).catch(() => undefined);
  await Promise.all((listed?.body.sessions ?? []).map(({ session }) => api.stop(session)));
}

export const ATTACHED = { storage: { url: 'memory' }, tiers: { remote: { host: 'attached' } } };

/** A daemon with one attached worker, and a task in that worker's hands. */
export async function bridgeWithTask(settings = {}, sent = {}) {
  const bridge = await startBridge({ ...ATTACHED, ...settings });
  const worker = await bridge.attach();
  const id = await bridge.queue(worker.name, 'the task', sent);
  await worker.inbox();
  return { bridge, worker, id };
}
