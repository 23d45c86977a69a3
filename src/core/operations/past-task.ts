import { allWork } from '../model/attempts.ts';
import { questionsOf } from '../model/questions.ts';
import type { Task } from '../model/records/task.ts';
import { listedTask } from '../services/task-views.ts';
import { readChecks } from '../state/checks.ts';
import { delegationOf } from '../state/delegations.ts';
import { requireInHistory, taskOrArchived } from '../state/history.ts';
import { KEYS } from '../state/keys.ts';
import { readMessages } from '../state/steering.ts';
import { type Reader, readerOf } from '../state/transaction.ts';
import type { PastTaskView, TaskView } from '../views/schemas.ts';
import { showTask } from './collect.ts';
import { id } from './fields.ts';
import { OWNER, operation } from './operation.ts';

const unlessEmpty = <T>(list: T[]): T[] | undefined => (list.length > 0 ? list : undefined);

async function readQuestions(reader: Reader, task: Task): Promise<PastTaskView['questions']> {
  const answered = await Promise.all(
    allWork(task)
      .flatMap((work) => work.answered)
      .map(async ({ id }) => {
        const { question, text: answer, allow } = (await reader.get(KEYS.answer(id))) ?? {};
        return question ? [{ id, ...question, answer, allow }] : [];
      }),
  );
  return [...answered.flat(), ...questionsOf(task).map(({ id, kind, text }) => ({ id, kind, text }))];
}

async function summariesOf(reader: Reader, ids: string[]): Promise<TaskView[]> {
  const tasks = await Promise.all(ids.map((one) => taskOrArchived(reader, one)));
  return Promise.all(tasks.filter((task) => task !== undefined).map((task) => listedTask(reader, task)));
}

/** All that is known of a task, for as long as it is in the history. */
export const readPastTask = operation(OWNER, { task_id: id }, async (call, { task_id }): Promise<PastTaskView> => {
  const reader = readerOf(call.core);
  const task = await requireInHistory(reader, task_id);
  const childIds = allWork(task).flatMap(({ children }) => children.map((child) => child.id));
  const { followUps = [], folder } = (await delegationOf(reader, task)) ?? {};
  return {
    ...(await showTask({ ...call, skipMarkRead: true }, task)),
    title: task.title,
    delegated: task.request.delegated,
    cwd: folder,
    message: (await reader.get(KEYS.message(task_id)))?.text,
    added_messages: unlessEmpty(await readMessages(reader, task)),
    questions: await readQuestions(reader, task),
    checks: unlessEmpty(await readChecks(reader, task)),
    children: unlessEmpty(await summariesOf(reader, childIds)),
    follow_ups: unlessEmpty(await summariesOf(reader, followUps)),
  };
});
