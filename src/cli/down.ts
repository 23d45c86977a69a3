import type { Command } from 'commander';
import { allRunningIn } from '../adapters/config/running.ts';
import { counted } from '../format.ts';
import { command } from './command.ts';
import { connect, findTarget } from './connection.ts';
import { type JsonFlag, print, printJson, remark } from './output.ts';
import { findProject } from './project.ts';
import { endDaemon, resume, stopWorkers } from './stop-daemon.ts';

async function stopAll(): Promise<string[]> {
  const { client, running, url } = connect({ skipReleaseNotice: true });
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
