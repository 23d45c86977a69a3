import { afterAwake } from '../adapters/awake-timer.ts';
import type { Running } from '../adapters/config/running.ts';
import { fetchDaemon } from './fetch-daemon.ts';

const PING_EVERY_MS = 1500;
const PING_MS = 7000;

/** The kernel accepts connections for a suspended daemon, so a call to it would wait for ever. */
export class Unresponsive extends Error {}

/** Runs `call`, and meanwhile checks that a daemon on this machine still answers. Throws `Unresponsive` if it does not. */
export async function whileResponsive<T>(
  running: Running | undefined,
  call: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const calling = new AbortController();
  if (!running) return call(calling.signal);
  const {
    url,
    process: { pid },
  } = running;
  const pinging = new AbortController();
  let cancel = (): void => {};
  const silent = new Promise<never>((_, reject) => {
    const giveUp = (): void => {
      reject(
        new Unresponsive(
          `The daemon, process ${pid}, is not answering. If it was suspended, as by Ctrl+Z, resume it with \`kill -CONT ${pid}\`. Otherwise end it with \`kill -9 ${pid}\`, and the next task starts another.`,
        ),
      );
      calling.abort();
    };
    async function ping(): Promise<void> {
      cancel = afterAwake(PING_MS, giveUp);
      // With no token, it is refused without a look at the store. A closed port fails the call itself.
      await fetchDaemon(`${url}/tiers`, { method: 'HEAD', signal: pinging.signal }).catch(() => {});
      cancel();
      if (!pinging.signal.aborted) cancel = afterAwake(PING_EVERY_MS, ping);
    }
    cancel = afterAwake(PING_EVERY_MS, ping);
  });
  return Promise.race([silent, call(calling.signal)]).finally(() => {
    cancel();
    pinging.abort();
  });
}
