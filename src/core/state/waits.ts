import type { Core } from '../ports/core.ts';
import { problemOf } from '../util/errors.ts';

const RETRY_MS = 500;

export interface Wait<T> {
  keys: readonly string[];
  ms: number;
  signal?: AbortSignal;
  read(): Promise<T>;
  until(value: T): boolean;
}

/** Subscribes, reads, parks and reads again. Gives the last value read, whether or not it is the one waited for. */
export async function waitFor<T>(core: Core, { keys, ms, signal, read, until }: Wait<T>): Promise<T> {
  if (ms <= 0 || signal?.aborted) return read();
  let over = false;
  let cancelRetry: (() => void) | undefined;
  let wake = (): void => {};
  const end = (): void => {
    over = true;
    wake();
  };
  const cleanups = keys.map((key) => core.store.watch(key, () => wake()));
  cleanups.push(core.clock.after(ms, end), core.waits.onClose(end));
  signal?.addEventListener('abort', end);
  try {
    for (let last: { value: T } | undefined; ; ) {
      const woken = new Promise<void>((resolve) => {
        wake = resolve;
      });
      try {
        last = { value: await read() };
      } catch (error) {
        // Its caller may know of its task by this call alone.
        if (!last || problemOf(error).code !== 'storage_unavailable') throw error;
        cancelRetry = core.clock.after(RETRY_MS, wake);
      }
      if (over || until(last.value)) return last.value;
      await woken;
      cancelRetry?.();
    }
  } finally {
    cancelRetry?.();
    signal?.removeEventListener('abort', end);
    for (const cleanup of cleanups) cleanup();
  }
}
