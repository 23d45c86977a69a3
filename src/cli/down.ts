import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { isAlive } from '../adapters/processes.ts';
import { counted } from '../format.ts';
import { command } from './command.ts';
import { connect, findTarget } from './connection.ts';
import { type JsonFlag, print, printJson } from './output.ts';

const EXIT_MS = 30_000;

/** Gives the workers that it stopped. Other runners on the same store keep theirs. */
async function stopAll(): Promise<string[]> {
  const { client, running, url } = connect();
  if (!running) throw new Error(`Only a daemon on this machine can be stopped, and ${url} was named by a variable.`);
  const stopped = new Set<string>();
  // A worker may delegate while the others are being stopped.
  for (;;) {
    const own = (await client.workers()).sessions
      .filter(({ runner }) => runner === running.runner)
      .map(({ session }) => session);
    if (own.length === 0) break;
    await Promise.all(
      own.map((session) =>
        client.stop({ session }).catch((error) => error.code === 'unknown_session' || Promise.reject(error)),
      ),
    );
    for (const session of own) stopped.add(session);
  }
  process.kill(running.process.pid, 'SIGTERM');
  for (const deadline = Date.now() + EXIT_MS; isAlive(running.process); await sleep(20))
    if (Date.now() > deadline) throw new Error(`The daemon, process ${running.process.pid}, has not ended yet.`);
  return [...stopped];
}

export const downCommand = (): Command =>
  command('down', 'stop the workers and the daemon').action(async ({ json }: JsonFlag) => {
    const stopped = findTarget() && (await stopAll());
    if (json) printJson({ was_running: stopped !== undefined, stopped: stopped ?? [] });
    else print(stopped ? `Stopped the daemon and ${counted(stopped.length, 'worker')}.` : 'No daemon is running.');
  });
