// What a new worker is told of the work before it: the task that its own continues, and the attempts that failed.

import type { Changes, Delegation } from '../model/records/delegation.ts';
import type { Attempt, Message, Reply, Task } from '../model/records/task.ts';
import { fenced, lines, someOf, truncate } from '../util/text.ts';
import { failureExcerpt } from './check-output.ts';

/** A small model must still have room to work. */
const CHARS = { task: 8000, added: 4000, result: 4000, output: 3000, older: 12_000 };

const fencedIfAny = (name: string, text: string | undefined): string | undefined => text && fenced(name, text);

function failureOf({ error, work }: Pick<Task, 'error' | 'work'>): string | undefined {
  const { passed, output = '' } = work?.verification ?? {};
  const checked = passed === false && fencedIfAny('output', failureExcerpt(output, CHARS.output));
  return error && lines(`It failed with ${error.code}: ${error.message}`, checked);
}

const changedBy = (changes: Changes | undefined): string | undefined =>
  changes?.files.length
    ? `It changed ${someOf(changes.files.map(({ path }) => path))}. \`git diff ${changes.base} ${changes.commit}\` shows how.`
    : undefined;

/** For a worker that cannot resume the task's conversation. It begins with the summary that the task had itself. */
export const summaryOf = (
  task: Task,
  message: Message | undefined,
  added: string[],
  reply: Reply | undefined,
  { changes, shortDiff }: Delegation,
): string =>
  lines(
    message?.summary && truncate(message.summary, CHARS.older),
    fencedIfAny('earlier task', truncate(message?.text ?? '', CHARS.task)),
    fencedIfAny('messages added to it', truncate(added.join('\n\n'), CHARS.added)),
    fencedIfAny('its result', reply && truncate(reply.result, CHARS.result)),
    task.phase === 'cancelled' ? 'It was cancelled.' : failureOf(task),
    changedBy(changes),
    fencedIfAny('its changes', shortDiff),
  );

/** Whether a follow-up's folder has these changes. Its worker may remember making them. */
export function filesNoteOf(changes: Changes | undefined): string | undefined {
  if (!changes?.files.length) return undefined;
  if (changes.state === 'pending')
    return "Your folder has the earlier task's changes, and they are a part of your own.";
  const fate = changes.state === 'applied' ? 'were applied to the project' : 'are not in it';
  return `Your folder is a fresh copy of the project. The earlier task's changes ${fate}. Read a file again before you edit it.`;
}

const attemptText = (attempt: Attempt): string =>
  lines(
    'Another worker has tried this task.',
    failureOf(attempt),
    fencedIfAny('its reply', attempt.result ?? attempt.error.last_message?.slice(0, CHARS.result)),
    changedBy(attempt.changes),
  );

/** A task's text as its worker gets it. */
export function messageFor({ continues, attempts = [], rules }: Task, { text, summary, filesNote }: Message): string {
  const start =
    rules?.isolation === 'worktree' && attempts.some(({ changes }) => changes)
      ? 'Your folder has none of those edits.'
      : 'Any edits of theirs are still in your folder.';
  return [
    text,
    continues && !continues.resumed && `This continues earlier work, which you cannot remember:\n${summary}`,
    filesNote,
    ...attempts.map(attemptText),
    attempts.length > 0 && start,
  ]
    .filter(Boolean)
    .join('\n\n');
}
