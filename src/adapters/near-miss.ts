import { distance } from 'fastest-levenshtein';

const sorted = (word: string): string => [...word].sort().join('');

/** Two letters in the wrong order are one slip. */
function slipsBetween(one: string, other: string): number {
  const edits = distance(one, other);
  return edits === 2 && sorted(one) === sorted(other) ? 1 : edits;
}

/** The known word that `typed` is a misspelling of, if any: one slip away, or two for a long word. */
export function nearMiss(typed: string, known: string[]): string | undefined {
  const near = known.filter((word) => slipsBetween(typed, word) <= (word.length < 8 ? 1 : 2));
  return near.sort((a, b) => slipsBetween(typed, a) - slipsBetween(typed, b))[0];
}
