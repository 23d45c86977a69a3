import { allTiers } from '../../../core/config/lookup.ts';
import type { Config } from '../../../core/config/schema.ts';
import { parseUrl } from '../../../core/policy/guard.ts';

/** Holds the calls in flight to each gateway to `max_concurrent`. The rest wait their turn, in order. */
export interface Concurrency {
  /** Resolves to the function that gives the turn back. `onWait` is called first if the call must wait. */
  acquire(url: string, signal: AbortSignal, onWait: (limit: number) => void): Promise<() => void>;
}

/** One server has one limit, whichever of its paths or of loopback's names a tier uses. */
const serverOf = (url = ''): string | undefined => parseUrl(url)?.origin.replace('//localhost', '//127.0.0.1');

export function limitConcurrency(config: Config): Concurrency {
  const queues = new Map<string | undefined, { limit: number; active: number; waiting: Set<() => void> }>();
  for (const { base_url, max_concurrent: limit } of allTiers(config)) {
    const server = serverOf(base_url);
    if (limit && limit < (queues.get(server)?.limit ?? Infinity))
      queues.set(server, { limit, active: 0, waiting: new Set() });
  }

  return {
    async acquire(url, signal, onWait) {
      signal.throwIfAborted();
      const queue = queues.get(serverOf(url));
      if (!queue) return () => {};
      if (queue.active < queue.limit) queue.active++;
      else {
        onWait(queue.limit);
        await new Promise<void>((resolve, reject) => {
          queue.waiting.add(resolve);
          signal.addEventListener('abort', () => queue.waiting.delete(resolve) && reject(signal.reason), {
            once: true,
          });
        });
      }
      return () => {
        const [next] = queue.waiting;
        if (next && queue.waiting.delete(next)) next();
        else queue.active--;
      };
    },
  };
}
