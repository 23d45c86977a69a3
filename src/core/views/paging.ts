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

function cutAt(view: TaskView, offset: number, end: number): TaskView {
  const { message, news, result, late_reply, error } = view;
  return {
    ...view,
    message: message?.slice(offset, end),
    news: news?.slice(offset, end),
    result: result?.slice(offset, end),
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

/** Cuts all of a view's long texts at the same offset, so that one `next_offset` serves them all. */
export function paged(whole: TaskView, { offset = 0, limit, bytes }: Page): TaskView {
  const { message, news, result, late_reply, error } = whole;
  const texts = [message, news, result, late_reply?.result, error?.last_message].filter((text) => text !== undefined);
  const fits = limit === undefined && bytes !== undefined;
  const view = fits ? withFewFiles(whole) : whole;
  let end = offset + (limit ?? Number.POSITIVE_INFINITY);
  const going = texts.filter((text) => text.length > offset);
  if (fits) {
    const room = Math.max(bytes * LEAST_SHARE, bytes - JSON.stringify(cutAt(view, 0, 0)).length);
    end = Math.min(...going.map((text) => endOfBytes(text, offset, room / going.length)));
  }
  if (texts.some((text) => splitsAPair(text, end))) end++;
  const { next_offset: _ofEarlierPaging, ...page } = cutAt(view, offset, end);
  // `next_offset` comes first, so that a client that truncates the answer still sees it.
  return { next_offset: texts.some((text) => text.length > end) ? end : undefined, ...page };
}
