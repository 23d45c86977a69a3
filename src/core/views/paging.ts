import type { TaskView } from './schemas.ts';

export interface Page {
  offset?: number;
  /** In characters. With none, a page is as much as fits in `bytes` of JSON. */
  limit?: number;
  bytes?: number;
}

/** Some clients cut a tool's answer at about 12 kB. */
export const PAGE_BYTES = 10_000;
/** The texts get this much of a page, however large the fields that cannot be cut. */
const LEAST_SHARE = 0.25;
const FILES_ON_A_PAGE = 40;

function jsonBytes(unit: number): number {
  if (unit < 0x20) return unit === 9 || unit === 10 || unit === 13 ? 2 : 6;
  if (unit < 0x80) return unit === 0x22 || unit === 0x5c ? 2 : 1;
  return unit < 0x800 || (unit >= 0xd800 && unit < 0xe000) ? 2 : 3;
}

function bytesOf(text: string): number {
  let bytes = 0;
  for (let at = 0; at < text.length; at++) bytes += jsonBytes(text.charCodeAt(at));
  return bytes;
}

function endOfBytes(text: string, offset: number, bytes: number): number {
  let end = offset;
  for (let used = 0; end < text.length && used < bytes; end++) used += jsonBytes(text.charCodeAt(end));
  return end < text.length ? end : Number.POSITIVE_INFINITY;
}

const splitsAPair = (text: string, end: number): boolean => (text.codePointAt(end - 1) ?? 0) > 0xffff;

export function pageOfText(text: string, { offset = 0, limit, bytes }: Page): { text: string; next_offset?: number } {
  let end = limit === undefined ? endOfBytes(text, offset, bytes ?? Number.POSITIVE_INFINITY) : offset + limit;
  if (splitsAPair(text, end)) end++;
  return { text: text.slice(offset, end), next_offset: end < text.length ? end : undefined };
}

type Citation = NonNullable<TaskView['citations']>[number];

const headOf = (citation: Citation): string => `${JSON.stringify({ ...citation, text: '' })},`;

/** Citations are paged as one text, in which each one's other fields count too. */
const asOneText = (citations: Citation[]): string => citations.map((one) => headOf(one) + one.text).join('');

/** A citation that spans two pages is on both, each time with a part of its text. */
function citationsAt(citations: Citation[], offset: number, end: number): Citation[] {
  let at = 0;
  return citations.flatMap((citation) => {
    const start = at + headOf(citation).length;
    at = start + citation.text.length;
    if (start > end || at <= offset) return [];
    return { ...citation, text: citation.text.slice(Math.max(0, offset - start), end - start) };
  });
}

function cutAt(view: TaskView, offset: number, end: number): TaskView {
  const { message, news, result, citations, late_reply, error } = view;
  return {
    ...view,
    message: message?.slice(offset, end),
    news: news?.slice(offset, end),
    result: result?.slice(offset, end),
    citations: citations && citationsAt(citations, offset, end),
    late_reply: late_reply && { ...late_reply, result: late_reply.result.slice(offset, end) },
    error: error && { ...error, last_message: error.last_message?.slice(offset, end) },
  };
}

export function withFewFiles(view: TaskView, most = FILES_ON_A_PAGE): TaskView {
  const { files = [], more_files = 0 } = view.changes ?? {};
  if (!view.changes || files.length <= most) return view;
  const few = { files: files.slice(0, most), more_files: more_files + files.length - most };
  return { ...view, changes: { ...view.changes, ...few } };
}

/** The texts share `room` equally, and one that ends within its share leaves the rest to the others. */
function endOfPage(texts: string[], offset: number, room: number): number {
  const ends = texts.map((text) => endOfBytes(text, offset, room / texts.length));
  const longer = texts.filter((_, at) => ends[at] !== Number.POSITIVE_INFINITY);
  if (longer.length === texts.length) return Math.min(...ends);
  const whole = texts.filter((_, at) => ends[at] === Number.POSITIVE_INFINITY).map((text) => text.slice(offset));
  return endOfPage(longer, offset, room - bytesOf(whole.join('')));
}

/** Cuts all of a view's long texts at the same offset, so that one `next_offset` serves them all. */
export function paged(whole: TaskView, { offset = 0, limit, bytes }: Page): TaskView {
  const { message, news, result, citations = [], late_reply, error } = whole;
  const texts = [message, news, result, late_reply?.result, error?.last_message, asOneText(citations)].filter(
    (text) => text !== undefined,
  );
  const fits = limit === undefined && bytes !== undefined;
  const view = fits ? withFewFiles(whole) : whole;
  let end = offset + (limit ?? Number.POSITIVE_INFINITY);
  const going = texts.filter((text) => text.length > offset);
  if (fits) {
    // A page's first citation may have begun on the page before, and repeats its other fields.
    const repeated = Math.max(0, ...citations.map((one) => bytesOf(headOf(one))));
    const fixed = JSON.stringify(cutAt(view, 0, 0)).length + repeated;
    end = endOfPage(going, offset, Math.max(bytes * LEAST_SHARE, bytes - fixed));
  }
  if (texts.some((text) => splitsAPair(text, end))) end++;
  const { next_offset: _ofEarlierPaging, ...page } = cutAt(view, offset, end);
  // `next_offset` comes first, so that a client that truncates the answer still sees it.
  return { next_offset: texts.some((text) => text.length > end) ? end : undefined, ...page };
}
