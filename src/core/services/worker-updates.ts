// What a worker is told when something that it was waiting for has happened, or a message was added to its task.

import { seenBy } from '../model/questions.ts';
import type { Task, WorkerUpdate } from '../model/records/task.ts';
import { unreadUpdates } from '../model/updates.ts';
import { changesOf, delegationOf } from '../state/delegations.ts';
import { KEYS } from '../state/keys.ts';
import type { Reader } from '../state/transaction.ts';
import { fenced } from '../util/text.ts';
import { citationRevision, citationsText } from '../views/citations.ts';
import { paged } from '../views/paging.ts';
import { taskView } from '../views/task.ts';

/** Leaves room in a prompt hook's answer. */
const RESULT_BYTES = 6000;

const CONFLICT =
  "Your reply was not accepted: the project has changed meanwhile, and its changes conflict with yours in the files below. They have been merged into your folder. Where a file has <<<<<<< and >>>>>>> markers, the project's lines come first and yours second: keep what both meant, and remove the markers. A file with no markers is binary, was deleted on one side, or has a name that the project uses for a folder or an ignored file. No file may keep a ~ and a hash at the end of its name. Then reply again.";

const ADDED =
  'Whoever gave you the task has added to it. Act on this, and then reply, even if you have replied before.';

async function describeChild(reader: Reader, id: string): Promise<string> {
  const child = await reader.get(KEYS.task(id));
  if (!child) return `Task ${id}, which you delegated, has ended and expired.`;
  const reply = child.work?.hasReply && (await reader.get(KEYS.reply(id)));
  const view = paged(taskView(seenBy('worker', child), { reply, ...(await changesOf(reader, child)) }), {
    bytes: RESULT_BYTES,
  });
  const { question, outcome, error, result, data, changes, next_offset } = view;
  if (question) {
    return `Task ${id}, which you delegated, has a question. Call bridge_answer with that task_id and question_id ${question.id}.\n${fenced('question', question.text)}`;
  }
  return [
    `Task ${id}, which you delegated, has ended: ${outcome}.${error ? ` ${error.code}: ${error.message}` : ''}`,
    changes && `Its changes are on the branch ${changes.branch}.`,
    result !== undefined && fenced('result', result),
    citationsText(view.citations),
    (next_offset || data) && 'bridge_status with that task_id gives the whole of it.',
  ]
    .filter(Boolean)
    .join('\n');
}

async function describeUpdate(reader: Reader, task: Task, { kind, id }: WorkerUpdate): Promise<string> {
  if (kind === 'child') return describeChild(reader, id);
  if (kind === 'message')
    return `${ADDED}\n${fenced(`message ${id}`, (await reader.get(KEYS.steering(task.id, id)))?.text ?? '')}`;
  if (kind === 'answer')
    return `Your question has been answered.\n${fenced('answer', (await reader.get(KEYS.answer(id)))?.text ?? '')}`;
  if (kind === 'conflict') {
    const paths = (await delegationOf(reader, task))?.conflicts?.paths ?? [];
    return `${CONFLICT}\n${fenced('files', paths.join('\n'))}`;
  }
  if (task.progress?.citationProblems) return citationRevision(task.progress.citationProblems);
  const { command = [], ended, output = '' } = task.work?.verification ?? {};
  return `Your reply was not accepted: \`${command.join(' ')}\` ${ended}. Fix the cause, and reply again.\n${fenced('output', output)}`;
}

/** The text of these updates, which by default are the unread ones. With none, it is that of those that were read last. */
export async function describeUpdates(
  reader: Reader,
  task: Task,
  updates = unreadUpdates(task),
): Promise<string | undefined> {
  const { sentUpdates = [] } = task.progress ?? {};
  const texts = await Promise.all(
    (updates.length > 0 ? updates : sentUpdates).map((item) => describeUpdate(reader, task, item)),
  );
  return texts.join('\n\n') || undefined;
}
