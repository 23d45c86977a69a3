import type { ActivityView } from './schemas.ts';

type Entry = ActivityView['entries'][number];

function precedes(stored: Entry, entry: Entry): boolean {
  // A quick worker's first words can come before the signal that its turn has begun.
  if (stored.kind === 'phase' && stored.text === 'running') return true;
  // Within one millisecond, what the worker did has caused the phase.
  const isEffect = stored.kind === 'phase' && entry.kind !== 'phase';
  return isEffect ? stored.at < entry.at : entry.kind === 'phase' || stored.at <= entry.at;
}

/**
 * Puts entries in the order that they happened. A worker's output and its calls reach the store by different ways, so a
 * reply can be stored before the words that led up to it.
 */
export function inOrder(entries: Entry[]): Entry[] {
  const ordered: Entry[] = [];
  for (const entry of entries) ordered.splice(ordered.findLastIndex((one) => precedes(one, entry)) + 1, 0, entry);
  return ordered;
}
