const BEAT_MS = 250;

const listeners = new Set<(count: number) => void>();
let timer: ReturnType<typeof setInterval> | undefined;

/** Calls back four times a second, on one timer for all: waking the process costs more than looking at a pane. */
export function onBeat(listener: (count: number) => void): () => void {
  let count = 0;
  listeners.add(listener);
  timer ??= setInterval(() => {
    count++;
    for (const one of listeners) one(count);
  }, BEAT_MS);
  return () => {
    listeners.delete(listener);
    if (listeners.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  };
}
