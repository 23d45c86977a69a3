import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { allRunningIn, type Running } from '../adapters/config/running.ts';
import { isAlive } from '../adapters/processes.ts';
import type { Client } from '../client.ts';
import { counted } from '../format.ts';
import { command } from './command.ts';
import { connect, findProject, findTarget } from './connection.ts';
import { type JsonFlag, print, printJson, remark } from './output.ts';

const EXIT_MS = 30_000;

/** Returns the names of the stopped workers. Other runners on the same store keep their workers. */
async function stopWorkers(client: Client, daemons: Running[]): Promise<string[]> {
  const stopped = new Set<string>();
  // A worker may delegate while the others are being stopped.
  for (;;) {
    const own = (await client.workers()).sessions
      .filter(({ runner }) => daemons.some((daemon) => daemon.runner === runner))
      .map(({ session }) => session);
    if (own.length === 0) break;
    await Promise.all(
      own.map((session) =>
        client.stop({ session }).catch((error) => error.code === 'unknown_session' || Promise.reject(error)),
      ),
    );
    for (const session of own) stopped.add(session);
  }
  return [...stopped];
}

/** A daemon that was suspended can neither answer nor end. */
export const resume = ({ process: daemon }: Running): void => void process.kill(daemon.pid, 'SIGCONT');

export async function endDaemon({ process: daemon }: Running): Promise<void> {
  process.kill(daemon.pid, 'SIGTERM');
  for (const deadline = Date.now() + EXIT_MS; isAlive(daemon); await sleep(20))
    if (Date.now() > deadline) throw new Error(`The daemon, process ${daemon.pid}, has not ended yet.`);
}

async function stopAll(): Promise<string[]> {
  const { client, running, url } = connect({ knows: true });
  if (!running) throw new Error(`Only a daemon on this machine can be stopped, and ${url} was named by a variable.`);
  const daemons = allRunningIn(findProject());
  daemons.forEach(resume);
  const stopped = await stopWorkers(client, daemons).catch((error) => {
    if (error.code !== 'storage_unavailable') throw error;
    remark('The store is down, so workers in terminals are left running, for the next start to adopt.', 'yellow');
    return [];
  });
  await Promise.all(daemons.map(endDaemon));
  return stopped;
}

export const downCommand = (): Command =>
  command('down', 'stop the workers and the daemon').action(async ({ json }: JsonFlag) => {
    const stopped = findTarget() && (await stopAll());
    if (json) printJson({ was_running: stopped !== undefined, stopped: stopped ?? [] });
    else print(stopped ? `Stopped the daemon and ${counted(stopped.length, 'worker')}.` : 'No daemon is running.');
  });
