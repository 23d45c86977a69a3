import type { Client } from '../client.ts';
import type { TaskView } from '../core/views/schemas.ts';
import { isWorker } from './project.ts';

const ID_LENGTH = 36;
const SHORT_LENGTH = 8;
const PAGE = 1000;

const isStartOfId = (given: string): boolean => given.length < ID_LENGTH && /^[\da-f-]{4,}$/.test(given);

function onlyMatch(tasks: TaskView[], start: string): string | undefined {
  const ids = tasks.map(({ task_id }) => task_id).filter((id) => id.startsWith(start));
  if (ids.length > 1) throw new Error(`${start} is the start of ${ids.length} tasks' ids. Give more of it.`);
  return ids[0];
}

/** The start of an id will do, if only one recent task has it. */
export const taskIdOf = async (client: Client, given: string): Promise<string> =>
  (isStartOfId(given) && onlyMatch((await client.recent({ limit: PAGE })).tasks, given)) || given;

/** As `taskIdOf`, for a command that works on any task in the history, however old. */
export async function pastTaskIdOf(client: Client, given: string): Promise<string> {
  // Searching reads the whole history. A start as long as those that we print is unlikely to have a second match there.
  const id = given.length >= SHORT_LENGTH ? await taskIdOf(client, given) : given;
  if (!isStartOfId(id)) return id;
  const tasks: TaskView[] = [];
  for (let before: string | undefined = ''; before !== undefined; ) {
    const page: { tasks: TaskView[]; next?: string } = await client.history({ query: given, before, limit: PAGE });
    tasks.push(...page.tasks);
    before = page.next;
  }
  return onlyMatch(tasks, given) ?? given;
}

/** A worker is shown the whole id, since its token cannot look up a short one. */
export const shortId = (id: string): string => (isWorker() ? id : id.slice(0, SHORT_LENGTH));
