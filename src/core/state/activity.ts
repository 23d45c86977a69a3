// Each task's bounded log of what its worker said and did.

import { shownPhaseOf } from '../model/phases.ts';
import { questionsOf } from '../model/questions.ts';
import type { Activity, Entry, Note } from '../model/records/activity.ts';
import type { Task } from '../model/records/task.ts';
import { truncate } from '../util/text.ts';
import { KEYS, type Key } from './keys.ts';
import type { Reader, Tx } from './transaction.ts';

const PAGE = 20;
const PAGES_KEPT = 50;
export const ENTRIES_KEPT = PAGE * PAGES_KEPT;
export const TEXT_CHARS = 2000;
const DETAIL_CHARS = 500;

const pageKey = (taskId: string, page: number): Key<{ entries: Entry[] }> =>
  KEYS.activityPage(`${taskId}-${page % PAGES_KEPT}`);

export async function appendActivity(tx: Tx, task: Task, notes: Note[]): Promise<void> {
  const log = await tx.get(KEYS.activity(task.id));
  let { count = 0, recent = [] } = log ?? {};
  for (const { text, detail, at = tx.now, ...note } of notes) {
    const cut = { text: truncate(text, TEXT_CHARS), detail: detail && truncate(detail, DETAIL_CHARS) };
    recent.push({ at, ...note, ...cut });
    if (++count % PAGE > 0) continue;
    tx.put(pageKey(task.id, count / PAGE - 1), { entries: recent });
    recent = [];
  }
  tx.put(KEYS.activity(task.id), { count, recent });
}

export function notePhase(tx: Tx, before: Task | undefined, after: Task): void {
  const { phase } = shownPhaseOf(after);
  const [question] = questionsOf(after);
  if (before && shownPhaseOf(before).phase === phase && questionsOf(before)[0]?.id === question?.id) return;
  const cause = phase === 'queued' && after.attempts?.at(-1)?.error;
  const escalation = cause ? `Escalated to ${after.tier}, after ${cause.code}: ${cause.message}` : undefined;
  const note: Note = { kind: 'phase', text: phase, detail: question?.text ?? after.error?.message ?? escalation };
  tx.later(() => appendActivity(tx, after, [note]));
}

/** The entries from that position on, or from the oldest that is kept, and the position of the first. */
export async function entriesFrom(
  reader: Reader,
  taskId: string,
  { count, recent }: Activity,
  position: number,
): Promise<{ first: number; entries: Entry[] }> {
  const sealed = Math.floor(count / PAGE);
  // The oldest page may be overwritten while this reads, so it is left out.
  const first = Math.min(count, Math.max(position, (sealed - PAGES_KEPT + 1) * PAGE));
  const from = Math.floor(first / PAGE);
  const pages = await Promise.all(
    Array.from({ length: sealed - from }, (_, at) => reader.get(pageKey(taskId, from + at))),
  );
  return { first, entries: [...pages.flatMap((page) => page?.entries ?? []), ...recent].slice(first - from * PAGE) };
}

export function removeActivity(tx: Tx, taskId: string, { count }: Activity): void {
  tx.remove(KEYS.activity(taskId));
  for (let page = 0; page < Math.min(PAGES_KEPT, Math.floor(count / PAGE)); page++) tx.remove(pageKey(taskId, page));
}
