// The `citations` of a reply. What needs no file to judge is refused here, at once, and costs no revision.

import * as v from 'valibot';
import type { Citation } from '../model/records/citation.ts';
import type { Caller } from '../policy/access.ts';
import { BridgeError } from '../util/errors.ts';
import { parseRanges } from '../util/line-ranges.ts';

const MAX_CITATIONS = 20;
const MAX_LINES = 200;

const upTo = (most: number): v.GenericSchema<string> =>
  v.pipe(v.string(), v.maxLength(most, `must have at most ${most} characters`));

export const citationsField = v.optional(
  v.pipe(
    v.array(
      v.object({
        path: v.pipe(upTo(500), v.nonEmpty('must not be empty')),
        lines: v.union([upTo(100), v.number()], 'write it like "12" or "10-40"'),
        note: v.nullish(upTo(300)),
      }),
    ),
    v.maxLength(MAX_CITATIONS, `give at most ${MAX_CITATIONS}`),
    v.description(`Up to ${MAX_CITATIONS} places in your files that back the result. bridged adds their text.`),
  ),
);

const refusal = (message: string): BridgeError => new BridgeError('invalid_request', message);

/** Returns one citation for each range, with `lines` in one spelling. */
export function citationsOf(caller: Caller, given: v.InferOutput<typeof citationsField>): Citation[] | undefined {
  if (!given?.length) return undefined;
  if (caller.role !== 'worker') throw refusal("The owner's reply is not reviewed, so it cannot have `citations`.");
  const citations = given.flatMap(({ path, lines, note }, at) => {
    const ranges = parseRanges(String(lines));
    const field = `\`citations.${at}.lines\`: ${JSON.stringify(lines)}`;
    if (!ranges) throw refusal(`${field} is no range. Write it like "12" or "10-40", counted from 1.`);
    return ranges.map(({ first, last }) => {
      if (last - first >= MAX_LINES) throw refusal(`${field} is more than ${MAX_LINES} lines. Cite those that matter.`);
      return { path, lines: first === last ? `${first}` : `${first}-${last}`, note: note || undefined };
    });
  });
  if (citations.length > MAX_CITATIONS) throw refusal(`\`citations\`: give at most ${MAX_CITATIONS} ranges in all.`);
  return citations;
}
