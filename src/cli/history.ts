import { type Command, InvalidArgumentError } from 'commander';
import type { Client } from '../client.ts';
import { STATUSES } from '../core/model/phases.ts';
import type { TaskView } from '../core/views/schemas.ts';
import { changesState } from '../format.ts';
import { command, parseNumber } from './command.ts';
import { connectOrStart } from './detach.ts';
import { type JsonFlag, print, printJson, printTable, remark } from './output.ts';
import { showTask } from './show-task.ts';
import { pastTaskIdOf, shortId } from './task-ids.ts';

interface Filter {
  status?: TaskView['status'];
  tier?: string;
  pending?: boolean;
  limit?: number;
  before?: string;
}

/** Further lines are indented, so that a worker's text cannot pass for an answer. */
const labelled = (label: string, text: string): string => `${label}: ${text.trimEnd().replaceAll('\n', '\n  ')}`;

async function showOne(client: Client, id: string, json: boolean | undefined): Promise<void> {
  const task = await client.pastTask({ task_id: await pastTaskIdOf(client, id) });
  if (json) return printJson(task);
  remark(labelled('task', task.message ?? task.title ?? ''), 'bold');
  for (const { id, kind, text, answer, allow } of task.questions) {
    // `showTask` prints the open question, with the way to answer it.
    if (id === task.question?.id) continue;
    const words = [allow !== undefined && (allow ? 'allowed' : 'denied'), answer].filter(Boolean).join(': ');
    remark(labelled(kind, text), 'yellow');
    if (words) remark(labelled('answer', words));
  }
  showTask(task);
}

function localTime(iso: string): string {
  const date = new Date(iso);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace('T', ' ');
}

async function showPage(
  client: Client,
  query: string,
  { pending, ...filter }: Filter,
  json: boolean | undefined,
): Promise<void> {
  const page = await client.history({ query, ...filter, changes: pending ? 'pending' : undefined });
  if (json) return printJson(page);
  const rows = page.tasks.map((task) => [
    shortId(task.task_id),
    localTime(task.created_at),
    task.tier,
    task.phase,
    changesState(task) ?? '',
    task.title ?? '',
  ]);
  if (rows.length) printTable(['Task', 'Created', 'Tier', 'Phase', 'Changes', 'About'], rows);
  else print('No tasks were found.');
  if (page.next) remark(`There are more. For the next page, give \`--before ${page.next}\`.`);
}

/** The list shows a task's phase, which is `failed` where its status is `error`. */
function parseStatus(given: string): TaskView['status'] {
  const word = given
    .toLowerCase()
    .replace(/^failed$/, 'error')
    .replace(/^canceled$/, 'cancelled');
  const status = STATUSES.find((one) => one === word);
  if (!status) throw new InvalidArgumentError(`Give one of ${STATUSES.join(', ')}.`);
  return status;
}

export const historyCommand = (): Command =>
  command('history', 'list or search tasks, newest first, or show one with its text and questions')
    .argument('[words...]', 'list only tasks that have all of these in their id, text or result')
    .option('--status <status>', `list only tasks with this status: ${STATUSES.join(', ')}`, parseStatus)
    .option('--tier <tier>', "list only this tier's tasks")
    .option('--pending', 'list only tasks whose changes are pending')
    .option('--limit <number>', 'how many to list (default: 50)', parseNumber)
    .option('--before <cursor>', 'list the page after the one that printed this')
    .option('--task <task>', "show this task's text, questions and result")
    .action(async (words: string[], { json, task, ...filter }: JsonFlag & Filter & { task?: string }) => {
      if (task !== undefined && words.length + Object.keys(filter).length > 0)
        throw new Error('--task shows one task, so it takes no words and no filters.');
      const client = await connectOrStart();
      await (task === undefined ? showPage(client, words.join(' '), filter, json) : showOne(client, task, json));
    });
