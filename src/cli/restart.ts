import { setTimeout as sleep } from 'node:timers/promises';
import type { Project } from '../adapters/config/directories.ts';
import { HOST_VARIABLES, noteRestarting, type Running, storeIdOf } from '../adapters/config/running.ts';
import type { Client } from '../client.ts';
import { isShared } from '../core/config/lookup.ts';
import type { Config } from '../core/config/schema.ts';
import { variablesOf } from '../core/policy/secrets.ts';
import { counted } from '../format.ts';
import { connect, findTarget } from './connection.ts';
import { spawnDaemon } from './detach.ts';
import { type JsonFlag, print, printJson, remark } from './output.ts';
import { findProject } from './project.ts';
import { loadServeConfig } from './serve-config.ts';
import { endDaemon, resume, stopWorkers } from './stop-daemon.ts';

const POLL_MS = 200;

const keepsStore = ({ store }: Running, project: Project, config: Config): boolean =>
  config.storage.url !== 'memory' && (store === undefined || store === storeIdOf(project, config));

/** Says what the new daemon would lack that the running one has. */
async function findLoss(
  client: Client,
  running: Running,
  project: Project,
  config: Config,
): Promise<string | undefined> {
  if (!keepsStore(running, project, config))
    return 'The new daemon would not have this store, so its tasks and workers would be lost.';
  const wanted = [...variablesOf(config), ...(running.args ?? [])];
  const unset = (running.variables ?? variablesOf(config)).filter(
    (name) => !project.env[name] && wanted.some((word) => word.endsWith(name)),
  );
  if (unset.length > 0)
    return `The new daemon would take this shell's environment, which lacks ${[...new Set(unset)].join(', ')}.`;
  if (running.args) return undefined;
  const lost = (await client.tiers()).tiers.filter(({ name }) => !Object.hasOwn(config.tiers, name));
  if (lost.length > 0)
    return `The daemon has the tier ${lost.map(({ name }) => name).join(', ')}, which the config lacks.`;
}

/** A headless worker is the daemon's child, and ends with it. */
async function awaitHeadlessWorkers(client: Client): Promise<void> {
  for (let told = ''; ; await sleep(POLL_MS)) {
    const busy = (await client.workers()).sessions
      .filter(
        ({ host, state, current_task }) =>
          host === 'headless' && (current_task || state === 'starting' || state === 'busy'),
      )
      .map(({ session }) => session);
    if (busy.length === 0) return;
    const names = busy.join(', ');
    if (names !== told)
      remark(
        `Waiting for ${counted(busy.length, 'headless worker')} to finish: ${names}. --force would fail their tasks.`,
      );
    told = names;
  }
}

export async function restart({ json, force }: JsonFlag & { force?: true }): Promise<void> {
  const project = findProject();
  const old = findTarget();
  if (old && !old.running)
    throw new Error(`Only a daemon on this machine can be restarted, and ${old.url} was named by a variable.`);
  const running = old?.running;
  const named = running?.config?.named;
  const requireStartable = (): Config => {
    const { config } = loadServeConfig(project, named, { mustBeApproved: true });
    if (isShared(config)) throw new Error('On a shared store, stop and start each process with whatever runs it.');
    return config;
  };
  const config = requireStartable();
  if (running) {
    resume(running);
    const { client } = connect({ skipReleaseNotice: true });
    if (!force) {
      const loss = await findLoss(client, running, project, config);
      if (loss) throw new Error(`${loss} It was left running. --force restarts it all the same.`);
      await awaitHeadlessWorkers(client);
      // The workers may have changed the config meanwhile.
      requireStartable();
    }
    // No daemon could adopt them. A daemon that does not answer is replaced all the same.
    if (!keepsStore(running, project, config)) await stopWorkers(client, [running]).catch(() => {});
    noteRestarting(project);
    await endDaemon(running);
  }
  const flags = running?.args ?? (named ? ['--config', named] : []);
  const env = { ...project.env };
  if (running?.hostEnv) for (const name of HOST_VARIABLES) env[name] = running.hostEnv[name];
  const kept = flags.filter((flag) => flag !== '--only-if-trusted');
  const { url, running: started } = await spawnDaemon(kept, { ...project, env });
  if (json) printJson({ was_running: running !== undefined, url, pid: started?.process.pid });
  else print(`${running ? 'Restarted' : 'Started'} the daemon at ${url}.`);
}
