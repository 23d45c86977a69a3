import type { TaskView } from './shapes.ts';

export interface Page {
  offset?: number;
  /** In characters. With none, a page is as much as fits in `bytes` of JSON. */
  limit?: number;
  bytes?: number;
}

/** Some clients cut a tool's answer at about 12 kB. */
export const PAGE_BYTES = 10_000;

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

/** Cuts all of a view's long texts at the same place, so that one `next_offset` serves them all. */
export function paged(view: TaskView, { offset = 0, limit, bytes }: Page): TaskView {
  const { message, news, result, late_reply, error } = view;
  const texts = [message, news, result, late_reply?.result, error?.last_message].filter((text) => text !== undefined);
  let end = offset + (limit ?? Number.POSITIVE_INFINITY);
  if (limit === undefined && bytes !== undefined) {
    const share = bytes / texts.filter((text) => text.length > offset).length;
    end = Math.min(...texts.map((text) => endOfBytes(text, offset, share)));
  }
  const splitsAPair = (text: string): boolean => (text.codePointAt(end - 1) ?? 0) > 0xffff;
  if (texts.some(splitsAPair)) end++;
  return {
    ...view,
    message: message?.slice(offset, end),
    news: news?.slice(offset, end),
    result: result?.slice(offset, end),
    late_reply: late_reply && { ...late_reply, result: late_reply.result.slice(offset, end) },
    error: error && { ...error, last_message: error.last_message?.slice(offset, end) },
    next_offset: texts.some((text) => text.length > end) ? end : undefined,
  };
}
