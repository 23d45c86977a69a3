// Opens a worker's question, or its request for a permission, and waits for the answer.

import { markCollected, ownQuestions, questionsOf, withQuestions } from '../model/questions.ts';
import type { Answer, Question, Task } from '../model/records/task.ts';
import { isAtWork } from '../model/task.ts';
import { dropUpdate } from '../model/updates.ts';
import type { Core } from '../ports/core.ts';
import { KEYS } from '../state/keys.ts';
import { amendTask, changeWorker } from '../state/registry.ts';
import { saveDelivery } from '../state/reports.ts';
import { readerOf, transact } from '../state/transaction.ts';
import { waitFor } from '../state/waits.ts';
import { BridgeError } from '../util/errors.ts';
import { sha256 } from '../util/hashing.ts';
import { truncate } from '../util/text.ts';

export const MAX_QUESTION_CHARS = 8000;
const MAX_OPEN = 50;

interface Asked extends Pick<Question, 'kind' | 'text'> {
  /** Tells one question from another, where the text is only a part of it. */
  identity: string;
}

export interface QuestionOutcome {
  id: string;
  answer?: Answer;
  /** The question was closed with no answer. */
  withdrawn: boolean;
}

export const keyOf = (kind: Question['kind'], identity: string): string => sha256(`${kind} ${identity}`).slice(0, 32);

/** Returns the question's id. Asking again rejoins the same question, until its answer has been collected. */
async function openQuestion(
  core: Core,
  session: string,
  taskId: string,
  { kind, text, identity }: Asked,
): Promise<string> {
  const key = keyOf(kind, identity);
  let id = '';
  await changeWorker(core, session, async (before, ctx, tx) => {
    const pair = await saveDelivery(tx, before);
    const { task } = pair;
    if (!isAtWork(task) || task.id !== taskId) throw new BridgeError('conflict', 'The task is no longer open.');
    const own = questionsOf(task).filter((question) => question.taskId === taskId);
    const known = [...own, ...task.work.answered.filter((one) => !one.collected)].find((one) => one.key === key);
    id = known?.id ?? core.newId();
    if (known) return pair;
    const [open] = ownQuestions(task, 'question');
    if (own.length >= MAX_OPEN || (open && kind === 'question')) {
      const message = `The task has an open question already: ${truncate((open ?? own[0])?.text ?? '', 200)}`;
      throw new BridgeError('conflict', message, 'Ask it again, word for word, to wait for its answer.');
    }
    return { ...pair, task: withQuestions(task, [...questionsOf(task), { id, kind, text, key, taskId }], ctx.now) };
  });
  if (!id) throw new BridgeError('conflict', 'The task is no longer open.');
  return id;
}

/** The caller redacts the question's text. */
export async function askAndWait(
  core: Core,
  session: string,
  taskId: string,
  asked: Asked,
  ms: number,
  signal?: AbortSignal,
): Promise<QuestionOutcome> {
  const id = await openQuestion(core, session, taskId, asked);
  const reader = readerOf(core);
  const isOpen = (task: Task | undefined): boolean => questionsOf(task).some((question) => question.id === id);
  const key = KEYS.task(taskId);
  const task = await waitFor(core, {
    keys: [key],
    ms,
    signal,
    read: () => reader.get(key),
    until: (task) => !isOpen(task),
  });
  const answer = isOpen(task) ? undefined : await reader.get(KEYS.answer(id));
  if (answer && !signal?.aborted) {
    await transact(core, KEYS.worker(session), (tx) =>
      amendTask(tx, taskId, (task) => dropUpdate(markCollected(task, [id]), { kind: 'answer', id })),
    );
  }
  return { id, answer, withdrawn: !answer && !isOpen(task) };
}
