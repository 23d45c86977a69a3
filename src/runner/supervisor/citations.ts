// The first step of a review: reads the lines that the reply cites.

import type { CheckedCitation, Citation } from '../../core/model/records/citation.ts';
import type { CitedFile } from '../../core/ports/cited-files.ts';
import { KEYS } from '../../core/state/keys.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';
import { canonicalJson } from '../../core/util/json.ts';
import { type LineRange, parseRanges } from '../../core/util/line-ranges.ts';
import { truncate } from '../../core/util/text.ts';
import { worktreeOwner } from '../sandbox/box.ts';
import type { Review } from './review-steps.ts';

const MAX_TEXT_CHARS = 8000;
/** How far around a citation to look for the rest of a secret. */
const MARGIN_CHARS = 16_000;
const NONE = 'It has no citations, and this task requires at least one.';

type Redact = (text: string) => string;

/** Where the lines begin and end, or else how many the text has. */
function spanOf(text: string, { first, last }: LineRange): { from: number; to: number } | { count: number } {
  let [from, at] = [0, 0];
  for (let line = 1; line <= last; line++) {
    if (at === text.length) return { count: line - 1 };
    if (line === first) from = at;
    at = text.indexOf('\n', at) + 1 || text.length;
  }
  return { from, to: at };
}

/** Returns nothing if either end would cut through a secret, whose part could then not be recognized. */
function excerptOf(text: string, from: number, to: number, redact: Redact): string | undefined {
  const end = Math.min(to, from + MAX_TEXT_CHARS);
  const parts = [
    text.slice(Math.max(0, from - MARGIN_CHARS), from),
    text.slice(from, end),
    text.slice(end, end + MARGIN_CHARS),
  ];
  const redacted = parts.map(redact);
  if (redacted.join('') !== redact(parts.join(''))) return undefined;
  const lines = (redacted[1] as string).replaceAll('\r\n', '\n').replace(/\n$/, '');
  return end < to ? `${lines.replace(/[\ud800-\udbff]$/, '')}[… cut …]` : lines;
}

function quote(file: CitedFile, { lines, note }: Citation, redact: Redact): CheckedCitation | { problem: string } {
  const span = spanOf(file.text, parseRanges(lines)?.[0] as LineRange);
  if ('count' in span) {
    const count = `${span.count} line${span.count === 1 ? '' : 's'}`;
    return { problem: file.isPartial ? `is so large that only its first ${count} can be cited` : `has only ${count}` };
  }
  const text = excerptOf(file.text, span.from, span.to, redact) ?? '[secret]';
  return { path: redact(file.path), lines, note: note && redact(note), text };
}

async function readAll(
  { deps, worker, task, signal }: Review,
  citations: Citation[],
): Promise<{ checked: CheckedCitation[]; problems: string[] }> {
  const redact: Redact = (text) => deps.core.redact(text);
  const { worktree } = (await worktreeOwner(readerOf(deps.core), worker)) ?? {};
  const citing = { cwd: worker.cwd, worktree: worktree?.path, denyRead: task.rules.deny_read };
  const checked = new Map<string, CheckedCitation>();
  const problems: string[] = [];
  for (const citation of citations) {
    if (signal.aborted) break;
    const file = await deps.readCitedFile(citing, citation.path);
    const found = 'problem' in file ? file : quote(file, citation, redact);
    if ('problem' in found) {
      const path = JSON.stringify(truncate(redact(citation.path), 200));
      problems.push(`${path} (lines ${citation.lines}) ${found.problem}.`);
      continue;
    }
    // A path and its lines name one citation, so that a caller can join its pages.
    const place = `${found.path}:${found.lines}`;
    checked.set(place, { ...found, note: checked.get(place)?.note ?? found.note });
  }
  return { checked: [...checked.values()], problems };
}

/** Stores the citations that exist with the reply. Returns why the reply cannot be accepted, if it cannot. */
export async function checkCitations(review: Review): Promise<string | undefined> {
  const { deps, task, signal } = review;
  const key = KEYS.reply(task.id);
  const reply = await readerOf(deps.core).get(key);
  const isDone = task.review?.phase === 'done';
  if (!reply?.citations) return isDone && task.rules.requires_citations ? NONE : undefined;
  // A review that starts again keeps its first reading, since a merge may have moved the lines.
  const { checked, problems } = reply.cited ?? (await readAll(review, reply.citations));
  if (!reply.cited && !signal.aborted)
    await transact(deps.core, KEYS.worker(task.session), async (tx) => {
      if (canonicalJson(await tx.get(key)) === canonicalJson(reply))
        tx.put(key, { ...reply, cited: { checked, problems } });
    });
  return isDone && problems.length > 0 ? problems.join('\n') : undefined;
}
