const TICK_MS = 250;

const listeners = new Set<(count: number) => void>();
let timer: ReturnType<typeof setInterval> | undefined;
let count = 0;

/** Calls back four times a second, on one timer for all: waking the process costs more than looking at a pane. */
export function onPollTick(listener: (count: number) => void): () => void {
  listeners.add(listener);
  timer ??= setInterval(() => {
    count++;
    for (const one of listeners) one(count);
  }, TICK_MS);
  return () => {
    listeners.delete(listener);
    if (listeners.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  };
}
