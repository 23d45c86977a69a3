import { BridgeError } from './errors.ts';

export interface Waits {
  /** Counts one more blocking call, or throws at the limit. Returns a function to call when it ends. */
  enter(): () => void;
  open(): number;
  /** Calls `release` when the daemon stops. */
  onClose(release: () => void): () => void;
  close(): void;
  isClosed(): boolean;
}

export const tooManyWaits = (limit: number): BridgeError =>
  new BridgeError('at_capacity', `${limit} calls are waiting already.`, 'Try again with wait_s: 0.');

export function createWaits(limit: number): Waits {
  const releases = new Set<() => void>();
  let open = 0;
  let closed = false;
  return {
    enter() {
      if (open >= limit) throw tooManyWaits(limit);
      open++;
      return () => void open--;
    },
    open: () => open,
    isClosed: () => closed,
    onClose(release) {
      if (closed) release();
      else releases.add(release);
      return () => releases.delete(release);
    },
    close() {
      closed = true;
      for (const release of releases) release();
    },
  };
}
