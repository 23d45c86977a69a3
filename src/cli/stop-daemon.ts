// The steps that `down` and `restart` share.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Running } from '../adapters/config/running.ts';
import { isAlive } from '../adapters/processes.ts';
import type { Client } from '../client.ts';

const EXIT_MS = 30_000;
const POLL_MS = 20;

/** Returns the names of the stopped workers. Other runners on the same store keep their workers. */
export async function stopWorkers(client: Client, daemons: Running[]): Promise<string[]> {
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
  // Polls are counted, so that time asleep does not count.
  for (let polls = 0; isAlive(daemon); await sleep(POLL_MS))
    if (++polls > EXIT_MS / POLL_MS) throw new Error(`The daemon, process ${daemon.pid}, has not ended yet.`);
}
