// How a worker's question, or its request for a permission, is put and its answer collected.

import { tierNamed } from '../config/lookup.ts';
import { isOwnPermission, questionsOf, withoutQuestions, withQuestions } from '../model/questions.ts';
import type { Answer, Question, Task } from '../model/records/task.ts';
import type { Worker } from '../model/records/worker.ts';
import { dropUpdate, isWorkOver } from '../model/task.ts';
import {
  decidePermission,
  denial,
  describeRequest,
  type PermissionRequest,
  type Verdict,
} from '../policy/permissions.ts';
import type { Core } from '../ports/core.ts';
import { KEYS } from '../state/keys.ts';
import { amendTask, changeWorker, saveDelivery } from '../state/registry.ts';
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
  /** It was closed with no answer. */
  withdrawn: boolean;
}

/** Asking again rejoins the same question, until its answer has been collected. */
async function openQuestion(
  core: Core,
  session: string,
  taskId: string,
  { kind, text, identity }: Asked,
): Promise<string> {
  const key = sha256(`${kind} ${identity}`).slice(0, 32);
  let id = '';
  await changeWorker(core, session, async (before, ctx, tx) => {
    const pair = await saveDelivery(tx, before);
    const { task } = pair;
    if (task?.id !== taskId || isWorkOver(task)) throw new BridgeError('conflict', 'The task is no longer open.');
    const own = questionsOf(task).filter((question) => question.taskId === taskId);
    const known = [...own, ...(task.answered ?? []).filter((one) => !one.collected)].find((one) => one.key === key);
    id = known?.id ?? core.newId();
    if (known) return pair;
    const open = own.find((question) => question.kind === 'question');
    if (own.length >= MAX_OPEN || (open && kind === 'question')) {
      const hint = 'Ask it again, word for word, to wait for its answer.';
      throw new BridgeError(
        'conflict',
        `The task has an open question already: ${truncate((open ?? own[0])?.text ?? '', 200)}`,
        hint,
      );
    }
    return { ...pair, task: withQuestions(task, [...questionsOf(task), { id, kind, text, key, taskId }], ctx.now) };
  });
  if (!id) throw new BridgeError('conflict', 'The task is no longer open.');
  return id;
}

export async function ask(
  core: Core,
  session: string,
  taskId: string,
  asked: Asked,
  ms: number,
  signal?: AbortSignal,
): Promise<QuestionOutcome> {
  const id = await openQuestion(core, session, taskId, asked);
  const reader = readerOf(core);
  const isOpen = (task: Task | undefined): boolean => task?.questions?.some((question) => question.id === id) ?? false;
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
    await amend(core, session, taskId, (task) => {
      const answered = task.answered?.map((one) => (one.id === id ? { ...one, collected: true as const } : one));
      return dropUpdate({ ...task, answered }, { kind: 'answer', id });
    });
  }
  return { id, answer, withdrawn: !answer && !isOpen(task) };
}

const amend = (core: Core, session: string, taskId: string, change: (task: Task, now: number) => Task): Promise<void> =>
  transact(core, KEYS.worker(session), (tx) => amendTask(tx, taskId, (task) => change(task, tx.now)));

export interface PermissionCall {
  request: PermissionRequest;
  ms: number;
  /** Aborted when the agent no longer wants an answer, as when a person has given one in its terminal. */
  signal?: AbortSignal;
  token?: string;
}

/** The tier's verdict, or else the owner's. Gives nothing if the wait ran out first. */
export async function permit(
  core: Core,
  worker: Worker,
  { request, ms, signal, token }: PermissionCall,
): Promise<Verdict | undefined> {
  const settled = decidePermission(tierNamed(core.config, worker.tier), request);
  if (settled) return settled;
  const { name, current } = worker;
  const noTask = denial('the tier does not allow that, and there is no open task to ask for it on');
  if (!current) return noTask;
  const identity = core.redact(describeRequest(request), token);
  const text =
    identity.length > MAX_QUESTION_CHARS
      ? `(Too long to show whole.) ${truncate(identity, MAX_QUESTION_CHARS)}`
      : identity;
  const outcome = await ask(core, name, current, { kind: 'permission', text, identity }, ms, signal).catch((error) => {
    if (error.code !== 'conflict') throw error;
  });
  if (!outcome || outcome.withdrawn) return noTask;
  if (signal?.aborted)
    await amend(core, name, current, (task, now) => withoutQuestions(task, ({ id }) => id === outcome.id, now));
  const { answer } = outcome;
  return (
    answer && (answer.allow ? { allow: true } : denial(`the owner said no${answer.text ? ` (${answer.text})` : ''}`))
  );
}

export async function awaitsPermission(core: Core, { current }: Worker): Promise<boolean> {
  const task = current ? await readerOf(core).get(KEYS.task(current)) : undefined;
  return task !== undefined && questionsOf(task).some((question) => isOwnPermission(task, question));
}
