import * as v from 'valibot';
import { questionsOf, withoutQuestions } from '../model/questions.ts';
import type { Answer, Question } from '../model/records/task.ts';
import { isActive, withProgress, withWork } from '../model/task.ts';
import { addUpdate } from '../model/updates.ts';
import { type Caller, requireCreator, requireOwn, requireWorker } from '../policy/access.ts';
import { askAndWait, MAX_QUESTION_CHARS } from '../services/questions.ts';
import { KEYS } from '../state/keys.ts';
import { amendTask, requireTask } from '../state/registry.ts';
import { readerOf, type Tx, transact } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { collectNewTask } from './collect.ts';
import { DEFAULT_WAIT_S, id, waitSeconds } from './fields.ts';
import { ANYONE, blocking, operation, redactIfWorker } from './operation.ts';

const ANSWERS_KEPT = 60;
const ALLOWED_KEPT = 100;

export const ask = operation(
  ['worker'],
  {
    task_id: id,
    question: v.pipe(v.string(), v.nonEmpty('must not be empty'), v.maxLength(MAX_QUESTION_CHARS)),
    wait_s: waitSeconds(DEFAULT_WAIT_S),
  },
  (call, { task_id, question, wait_s }) =>
    blocking(call, wait_s, async () => {
      const { core, caller, signal } = call;
      const task = await requireTask(readerOf(core), task_id, core.clock.now());
      requireOwn(caller, task);
      const text = core.redact(question, requireWorker(caller).token);
      const asked = { kind: 'question', text, identity: question } as const;
      const { id, answer, withdrawn } = await askAndWait(core, task.session, task_id, asked, wait_s * 1000, signal);
      if (withdrawn) throw new BridgeError('conflict', 'The task ended before the question was answered.');
      return { question_id: id, answer: answer?.text };
    }),
);

export const answer = operation(
  ANYONE,
  {
    task_id: id,
    question_id: id,
    answer: v.optional(v.pipe(v.string(), v.description("For a question, or a denial's reason."))),
    allow: v.optional(v.pipe(v.boolean(), v.description('For a permission.'))),
    always: v.optional(v.boolean()),
    wait_s: waitSeconds(DEFAULT_WAIT_S),
  },
  (call, { task_id, question_id, answer: text, allow, always, wait_s }) =>
    blocking(call, wait_s, async () => {
      const { core, caller } = call;
      const { session } = await requireTask(readerOf(core), task_id, core.clock.now());
      await transact(core, KEYS.worker(session), async (tx) => {
        const task = await requireTask(tx, task_id, tx.now);
        requireCreator(caller, task);
        const question = questionsOf(task).find(({ id }) => id === question_id);
        if (!question)
          throw new BridgeError('conflict', 'That question is not open.', 'bridge_status shows the one that is.');
        checkAnswer(caller, question, { text, allow, always });
        await saveAnswer(tx, question, { text: text && redactIfWorker(call, text), allow, always });
      });
      return collectNewTask(call, task_id, wait_s);
    }),
);

function checkAnswer(caller: Caller, { kind }: Question, { text, allow, always }: Answer): void {
  if (kind === 'permission' && caller.role !== 'owner')
    throw new BridgeError('forbidden', 'Only the owner gives a permission.');
  if (always && (kind !== 'permission' || !allow))
    throw new BridgeError('invalid_request', '`always` is only for a permission, with `allow: true`.');
  if (kind === 'permission' && allow === undefined)
    throw new BridgeError('invalid_request', 'A permission needs `allow`, true or false.');
  if (kind === 'question' && text === undefined) throw new BridgeError('invalid_request', 'A question needs `answer`.');
}

function saveAnswer(tx: Tx, { id, key, kind, text, taskId }: Question, answer: Answer): Promise<void> {
  tx.put(KEYS.answer(id), { ...answer, question: { kind, text } });
  return amendTask(tx, taskId, (task) => {
    if (!isActive(task)) return task;
    const answered = [...task.work.answered, { id, key }];
    for (const old of answered.splice(0, answered.length - ANSWERS_KEPT)) tx.remove(KEYS.answer(old.id));
    const resumed = withoutQuestions(withWork(task, { answered }), [id], tx.now);
    if (answer.always)
      return withProgress(resumed, { allowed: [...(task.progress.allowed ?? []), key].slice(-ALLOWED_KEPT) });
    return kind === 'question' ? addUpdate(resumed, { kind: 'answer', id }) : resumed;
  });
}
