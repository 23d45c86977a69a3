import type { FeedPage } from '../../core/ports/store.ts';

export const KEPT = 10_000;

export interface Feed {
  append(events: readonly string[]): void;
  read(after: string | undefined, limit: number): FeedPage;
}

/** The latest events, in memory. Its ids carry an epoch, so that one from before a restart is recognised as stale. */
export function memoryFeed(): Feed {
  const epoch = crypto.randomUUID().slice(0, 8);
  const kept = new Map<number, string>();
  let last = 0;
  const idOf = (seq: number): string => `${epoch}-${seq}`;
  return {
    append(events) {
      // Trimmed first, so that a reader who has kept up gets even the largest commit whole.
      while (kept.size > KEPT) kept.delete(last - kept.size + 1);
      for (const event of events) kept.set(++last, event);
    },
    read(after, limit) {
      const seq = after === undefined ? last : Number(new RegExp(`^${epoch}-(\\d+)$`).exec(after)?.[1]);
      if (!(seq >= last - kept.size && seq <= last)) return { events: [], cursor: idOf(last), missed: true };
      const events = Array.from({ length: Math.min(limit, last - seq) }, (_, index) => ({
        id: idOf(seq + index + 1),
        data: kept.get(seq + index + 1) as string,
      }));
      return { events, cursor: idOf(seq + events.length), missed: false };
    },
  };
}
