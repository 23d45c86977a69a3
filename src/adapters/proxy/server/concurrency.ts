import type { Config } from '../../../core/config/schema.ts';
import { parseUrl } from '../../../core/policy/guard.ts';

/** Holds the calls in flight to each gateway to `max_concurrent`. The rest wait for a slot, in order. */
export interface Concurrency {
  /** Resolves to the function that gives the slot back. `onWait` is called first if the call must wait. */
  acquire(url: string, signal: AbortSignal, onWait: (limit: number) => void): Promise<() => void>;
}

/** One server has one limit, whichever of its paths or of loopback's names a tier uses. */
const serverOf = (url = ''): string | undefined => parseUrl(url)?.origin.replace('//localhost', '//127.0.0.1');

export function limitConcurrency(config: Config): Concurrency {
  const queues = new Map<string | undefined, { active: number; waiting: Set<() => void> }>();
  /** Read for each call, since a reload may change it. */
  const limitOf = (server: string | undefined): number =>
    Math.min(
      ...Object.values(config.tiers).flatMap(({ base_url, max_concurrent: limit }) =>
        limit && serverOf(base_url) === server ? limit : [],
      ),
    );

  return {
    async acquire(url, signal, onWait) {
      signal.throwIfAborted();
      const server = serverOf(url);
      const queue = queues.get(server) ?? { active: 0, waiting: new Set() };
      queues.set(server, queue);
      const admitWaiting = (): void => {
        for (const next of queue.waiting) {
          if (queue.active >= limitOf(server)) return;
          queue.waiting.delete(next);
          queue.active++;
          next();
        }
      };
      admitWaiting();
      if (queue.active < limitOf(server)) queue.active++;
      else {
        onWait(limitOf(server));
        await new Promise<void>((resolve, reject) => {
          queue.waiting.add(resolve);
          signal.addEventListener('abort', () => queue.waiting.delete(resolve) && reject(signal.reason), {
            once: true,
          });
        });
      }
      return () => {
        queue.active--;
        admitWaiting();
      };
    },
  };
}
