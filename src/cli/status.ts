import type { Command } from 'commander';
import type { Client } from '../client.ts';
import { BridgeError } from '../core/util/errors.ts';
import { asTree, dayLine, elapsed, USAGE_COLUMNS, usageRow } from '../format.ts';
import { command } from './command.ts';
import { connect } from './connection.ts';
import { exitCodeOf } from './follow.ts';
import { type JsonFlag, print, printJson, printTable } from './output.ts';
import { showTask } from './show-task.ts';
import { shortId, taskIdOf } from './task-ids.ts';
import { showSessions } from './workers.ts';

async function overview(client: Client, json: boolean | undefined): Promise<void> {
  const [outstanding, usage] = await Promise.all([client.tasks(), client.usage()]);
  if (json) return printJson({ ...outstanding, usage: usage.tiers, today: usage.today });
  const rows = asTree(outstanding.tasks).map(({ task, depth }) => [
    '  '.repeat(depth) + shortId(task.task_id),
    task.tier,
    task.phase,
    elapsed(task, Date.now()),
    task.question ? `asks: ${task.question.text}` : task.delay ? `waits: ${task.delay.message}` : (task.title ?? ''),
  ]);
  if (rows.length) printTable(['Task', 'Tier', 'Phase', 'Time', 'About'], rows);
  else print('Nothing is unfinished or unread.');
  if (outstanding.next_offset) print('There are more.');
  if (usage.tiers.length > 0) {
    print('');
    printTable(USAGE_COLUMNS, usage.tiers.map(usageRow));
  }
  if (usage.today) print(['', ...usage.today.map(dayLine)].join('\n'));
}

export const statusCommand = (): Command =>
  command('status', 'show a task or a worker, or else what is outstanding and the usage of each tier')
    .argument('[task-or-session]')
    .action(async (id: string | undefined, { json }: JsonFlag) => {
      const { client } = connect();
      if (id === undefined) return overview(client, json);
      const found = await client.task({ task_id: await taskIdOf(client, id) }).catch((error) => {
        if (!(error instanceof BridgeError) || error.code !== 'unknown_task') throw error;
        return client.session({ session: id }).catch(() => Promise.reject(error));
      });
      if (json) printJson(found);
      else if ('task_id' in found) showTask(found);
      else showSessions([found]);
      if ('task_id' in found) process.exitCode = exitCodeOf([found]);
    });
