import type { Client } from '../client.ts';

const ID_LENGTH = 36;

/** The start of an id will do, if only one recent task has it. */
export async function taskIdOf(client: Client, given: string): Promise<string> {
  if (given.length >= ID_LENGTH || !/^[\da-f-]{4,}$/.test(given)) return given;
  const ids = (await client.recent({ limit: 1000 })).tasks
    .map(({ task_id }) => task_id)
    .filter((id) => id.startsWith(given));
  if (ids.length > 1) throw new Error(`${given} is the start of ${ids.length} tasks' ids. Give more of it.`);
  return ids[0] ?? given;
}

/** A worker is shown the whole id, since its token cannot look up a short one. */
export const shortId = (id: string): string => (process.env.BRIDGE_TOKEN ? id : id.slice(0, 8));
