/** Counted from 1. Both ends are included. */
export interface LineRange {
  first: number;
  last: number;
}

const OPEN_END = /(?<=\d)\s*(?:[-\u2010-\u2015\u2212]|\.\.|to)\s*(?:end|\$)?$/i;
const RANGE = /^(?:lines?\s*|#?L)?(\d{1,9})(?:\s*(?:[-:\u2010-\u2015\u2212]|\.\.|to)\s*L?(\d{1,9}))?$/i;

/** Reads ranges as models write them: "12", "10-40", "L10-L40", "10:40" or "3, 7-9". Returns nothing if one is bad. */
export function parseRanges(lines: string): LineRange[] | undefined {
  const ranges = lines.split(',').map((range) => {
    const [, first = '0', last = first] = RANGE.exec(range.trim()) ?? [];
    return { first: Number(first), last: Number(last) };
  });
  return ranges.every(({ first, last }) => first >= 1 && last >= first) ? ranges : undefined;
}

/** As `parseRanges`, where the last may also be "10-" or "10-end". That one is returned as its first line. */
export const parseOpenRanges = (lines: string): LineRange[] | undefined => parseRanges(lines.replace(OPEN_END, ''));
