// What the owner's model reads under `mcp.answers: brief`: what happened, and what it can do next.

import { addDollars } from '../policy/budgets.ts';
import type { Problem } from '../util/errors.ts';
import { dollars, lines, sentences, someOf, truncate } from '../util/text.ts';
import { failureExcerpt } from './check-output.ts';
import { citationsText } from './citations.ts';
import { PAGE_BYTES, type Page, pageOfText } from './paging.ts';
import type { DiffView, SessionView, TaskList, TaskView } from './schemas.ts';
import { CHANGED_NOTHING, HELD, splitWarning, UNCHECKED } from './warnings.ts';

/** A task, with its diff if that is short enough to show. */
export type BriefTask = TaskView & { shortDiff?: string };

/** What an ended task may cost beyond its worker's words and its diff, and what a failure may add. */
const SUMMARY_CHARS = 400;
const FAILURE_CHARS = 1500;
const DELAY_CHARS = 200;
/** Kept for line breaks, the labels of the body, and the line that tells how to read on. */
const LABEL_CHARS = 90;
/** Tasks that share a page each get at least this much of it. */
const LEAST_BYTES = 1000;

const bytesOf = (text: string): number => new TextEncoder().encode(text).length;

const clip = (text: string, most: number): string =>
  text.length <= most ? text : most < 1 ? '' : truncate(text, most - 1);

const oneLine = (text: string): string => text.replace(/[\s\p{Cc}]+/gu, ' ');

/** Shortens the longest of the texts until they all fit in `most` characters. */
function fitted(texts: string[], most: number): string[] {
  const lengths = texts.map(({ length }) => length).sort((a, b) => a - b);
  let room = most;
  for (const [at, length] of lengths.entries()) {
    const share = Math.floor(room / (lengths.length - at));
    if (length > share) return texts.map((text) => clip(text, share));
    room -= length;
  }
  return texts;
}

function heading({ task_id, tier, usage, outcome, question, attempts }: TaskView): string {
  const state = question ? 'needs_input' : outcome === 'replied' ? 'done' : outcome;
  const time = usage?.seconds === undefined ? '' : `, ${Math.round(usage.seconds)} s`;
  const usd = addDollars(usage?.cost_usd, usage?.children_cost_usd);
  const cost = usd === undefined ? '' : `, ${dollars(usd)}`;
  return `${state} ${task_id} (${attempts ? 'escalated to ' : ''}${clip(tier, 24)}${time}${cost}).`;
}

/** The command and the verdict, apart, since only the command may be shortened. */
function checkOf({ verification, changes, outcome }: TaskView): [command: string, verdict: string] {
  if (outcome !== 'replied') return ['', ''];
  if (!verification) return ['', changes?.files.length ? 'Unchecked.' : ''];
  return [oneLine(verification.command.join(' ')), verification.passed ? 'passed.' : 'failed.'];
}

const STALE = 'Your folder differs from what was checked: run the check.';

/** What became of the changes, and the branch if the lead may want to merge it. */
function fateOf({ changes, saving, outcome, verification, parent_id }: TaskView): [fate: string, branch?: string] {
  if (saving) return ['Its changes are being saved: call bridge_wait.'];
  if (!changes) return [''];
  const { state, files, held, branch } = changes;
  if (files.length === 0) return ['No files changed.'];
  if (state === 'discarded') return ['Discarded.'];
  if (state === 'moved') return [`Its changes moved to ${changes.moved_to}.`];
  if (state === 'applied') return [verification?.stale ? `Applied. ${STALE}` : 'Applied.'];
  if (!state || parent_id) return ['Review and merge its branch:', branch];
  if (outcome !== 'replied') return ['Not applied; bridge_apply needs force.'];
  if (held) return ['Held back: review it, then bridge_apply.'];
  return branch.startsWith('refs/')
    ? ['Not applied: call bridge_apply.']
    : ['Not applied: call bridge_apply, or merge', branch];
}

/** Warnings that `checkOf` and `fateOf` give in fewer words. */
const SAID_ALREADY = [HELD, UNCHECKED, CHANGED_NOTHING];

const warningOf = ({ warning = '' }: TaskView): ReturnType<typeof splitWarning> =>
  splitWarning(oneLine(SAID_ALREADY.reduce((text, said) => text.replace(said, ''), warning)).trim());

/** The kinds of concern are never shortened. */
function warningWithin(task: TaskView, most: number): string {
  const { kinds, paths, rest } = warningOf(task);
  return sentences(kinds, ...fitted([paths, rest], most - kinds.length - 2)) ?? '';
}

function filesOf({ changes }: TaskView): string {
  const { files = [], more_files = 0 } = changes ?? {};
  const count = files.length + more_files;
  const listed = files.map(
    ({ path, added, removed, binary }) => `${path} ${binary ? 'binary' : `+${added} -${removed}`}`,
  );
  return oneLine(`${count} ${count === 1 ? 'file' : 'files'}: ${listed.join(', ')}`);
}

const hasDiff = ({ changes }: TaskView): boolean => Boolean(changes?.files.length) && changes?.state !== 'discarded';

function summaryOf(task: BriefTask, most: number): string {
  const [[command, verdict], [fate, branch = '']] = [checkOf(task), fateOf(task)];
  const lists = hasDiff(task) && task.shortDiff === undefined;
  const toDiff = lists && task.changes?.state ? 'Diff: bridge_status with diff: true.' : '';
  const { kinds, paths, rest } = warningOf(task);
  const words = ([command, branch, paths, rest]: string[]): string =>
    lines(sentences(heading(task), command, verdict, fate, branch), sentences(kinds, paths, rest), toDiff);
  const long = [clip(command, Math.floor(most / 4)), branch, paths, rest];
  const summary = words(fitted(long, most - words([]).length - long.length));
  // The files get only the room that the warning leaves.
  return lines(summary, lists && clip(filesOf(task), most - summary.length - 1));
}

/** Where the whole task has failed, an earlier attempt may have come closer. */
const attemptsOf = ({ attempts = [], outcome }: TaskView): string =>
  lines(
    ...attempts.map(
      ({ tier, error, changes }) =>
        outcome !== 'replied' &&
        `${tier} had failed with ${error.code}${changes ? `; its changes are on ${changes.branch}` : ''}.`,
    ),
  );

function failureOf({ error, verification }: TaskView, most: number): string {
  if (!error) return '';
  const cause = `${error.code}: ${error.message}`;
  const paths = error.paths ? clip(oneLine(`Conflicts: ${error.paths.join(', ')}`), most / 5) : '';
  if (verification?.passed !== false) return lines(failureExcerpt(cause, most - paths.length - 1), paths);
  const { base_passed, output } = verification;
  const base = base_passed ? 'The check passes without these changes.' : 'The check fails without these changes too.';
  const start = lines(clip(cause, most / 5), paths, base_passed !== undefined && base);
  return lines(start, failureExcerpt(output, most - start.length - 1));
}

function nextStepOf({ question, phase, outcome }: TaskView): string {
  if (!question) return `${phase === outcome ? '' : `It is ${phase}. `}Call bridge_wait, and do not send it again.`;
  const call = `Call bridge_answer with question_id ${question.id} and`;
  return question.kind === 'permission'
    ? `It asks for permission. ${call} \`allow\`. Add \`always\` to allow repeats.`
    : `It asks a question. ${call} \`answer\`.`;
}

const delayOf = ({ delay }: TaskView): string | undefined =>
  delay && `Delayed, ${delay.reason}: ${clip(delay.message, DELAY_CHARS)}`;

/** The texts that are paged rather than shortened. A late reply comes last, so that it moves no offset. */
function bodyOf(task: BriefTask): string {
  const { question, result, data, error, shortDiff, late_reply } = task;
  return lines(
    question?.text,
    result,
    citationsText(task.citations),
    data && `data: ${JSON.stringify(data)}`,
    error?.last_message && `Last said: ${error.last_message}`,
    hasDiff(task) && shortDiff,
    late_reply && `Late ${late_reply.status === 'failed' ? 'failure' : 'reply'}: ${late_reply.result}`,
    late_reply?.data && `data: ${JSON.stringify(late_reply.data)}`,
  );
}

const readOn = (offset: number | undefined): string | undefined =>
  offset === undefined ? undefined : `[More: bridge_status, offset ${offset}]`;

/** A caller that gives a `limit` has chosen its own page, and gets the summary unshortened. */
function pageOfTask(
  task: BriefTask,
  { offset = 0, limit, bytes = PAGE_BYTES }: Page,
): { text: string; isCut: boolean } {
  const most = limit === undefined ? SUMMARY_CHARS - LABEL_CHARS : Number.POSITIVE_INFINITY;
  const attempts = clip(attemptsOf(task), FAILURE_CHARS / 2);
  const top =
    offset > 0
      ? heading(task)
      : task.finished_at
        ? lines(
            summaryOf(task, most),
            failureOf(task, FAILURE_CHARS - 1 - (attempts ? attempts.length + 1 : 0)),
            attempts,
          )
        : lines(`${heading(task)} ${nextStepOf(task)}`, delayOf(task), warningWithin(task, most));
  const room = Math.max(1, bytes - bytesOf(top) - LABEL_CHARS);
  const { text, next_offset } = pageOfText(bodyOf(task), { offset, limit, bytes: room });
  return { text: lines(top, text, readOn(next_offset)), isCut: next_offset !== undefined };
}

export const briefTask = (task: BriefTask, page: Page = {}): string => pageOfTask(task, page).text;

const isGoing = ({ finished_at, question }: TaskView): boolean => !finished_at && !question;

/** The tasks of one wait, on one page. `read` has the ids of those that were given as fully as a page of their own would. */
export function briefWait(tasks: BriefTask[]): { text: string; read: string[] } {
  const going = tasks.filter(isGoing).map(({ task_id }) => task_id);
  const still =
    going.length > 0 &&
    lines(
      `Still going, so call bridge_wait again: ${someOf(going)}.`,
      tasks.filter(isGoing).map(delayOf).find(Boolean),
    );
  // The shortest go first, and leave what they do not need to the others.
  const news = tasks.filter((task) => !isGoing(task)).map((task) => ({ task, size: bodyOf(task).length }));
  const shown = new Map<BriefTask, { text: string; isCut: boolean }>();
  let room = PAGE_BYTES - (still || '').length - LABEL_CHARS;
  for (const [at, { task }] of news.sort((a, b) => a.size - b.size).entries()) {
    const page = pageOfTask(task, { bytes: Math.max(LEAST_BYTES, room / (news.length - at)) });
    room -= bytesOf(page.text) + 2;
    if (room < 0) break;
    shown.set(task, page);
  }
  const left = news.length - shown.size;
  const parts = [
    ...tasks.map((task) => shown.get(task)?.text),
    left > 0 && `${left} more did not fit. Call bridge_wait without the ids above.`,
    still,
  ];
  const read = [...shown].filter(([, { isCut }]) => !isCut || news.length === 1).map(([{ task_id }]) => task_id);
  return { text: parts.filter(Boolean).join('\n\n'), read };
}

export function briefList({ tasks, next_offset }: TaskList): string {
  if (tasks.length === 0 && next_offset === undefined) return 'Nothing is unfinished or unread.';
  const listed = tasks.map((task) =>
    sentences(
      heading(task),
      task.error && `${task.error.code}.`,
      task.delay && `${task.delay.reason}.`,
      clip(oneLine(task.title ?? ''), 60),
    ),
  );
  return lines(...listed, 'Read these with bridge_wait.', readOn(next_offset));
}

export const briefDiff = ({ diff, next_offset }: DiffView): string =>
  lines(diff || 'The diff is empty.', next_offset !== undefined && `[More: diff: true, offset ${next_offset}]`);

function actionOf({ task_id, changes, verification }: TaskView, wasApplied: boolean): string {
  if (changes?.state === 'applied') return `applied ${task_id}.${verification?.stale ? ` ${STALE}` : ''}`;
  return wasApplied
    ? `undone ${task_id}. Its changes are not in your folder, and can be applied again.`
    : `unchanged ${task_id}. Its changes were not in your folder, so there was nothing to undo.`;
}

/** For apply, undo and discard. The lead has seen the result and the diff. `wasApplied` is the state before the call. */
export function briefAction(task: TaskView, wasApplied: boolean): string {
  if (task.changes?.state === 'discarded') return `discarded ${task.task_id}.`;
  if (!hasDiff(task)) return `unchanged ${task.task_id}. The task changed no files.`;
  const start = actionOf(task, wasApplied);
  const room = SUMMARY_CHARS - start.length - 2;
  const warning = warningWithin(task, room);
  return lines(sentences(start, clip(filesOf(task), room - warning.length)), warning);
}

/** `bridge_stop` knows only the name and the state. `token` is for an attached worker that has just been spawned. */
export function briefSession(
  view: Pick<SessionView, 'session' | 'state'> & Partial<SessionView> & { token?: string },
): string {
  const { session, tier, state, reason, current_task, queued, branch, token } = view;
  return lines(
    sentences(
      `session ${session}${tier ? ` (${tier})` : ''} is ${state}.`,
      reason && clip(reason, SUMMARY_CHARS),
      current_task && `It has task ${current_task}.`,
      Boolean(queued) && `${queued} queued.`,
      branch && `Its branch is ${branch}.`,
    ),
    token && `token: ${token}`,
  );
}

export const briefRefusal = ({ code, message, hint = '', paths }: Problem): string =>
  lines(
    ...fitted([`error ${code}: ${message}`, hint, paths ? `Conflicts: ${paths.join(', ')}` : ''], FAILURE_CHARS - 2),
  );
