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

/** Rereads on each change, until `until` holds or time is up. Returns the last value read in either case. */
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
        // Keep waiting through a store outage, since this call may be the caller's only way to learn its task's id.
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
