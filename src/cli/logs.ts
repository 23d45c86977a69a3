import type { Command } from 'commander';
import { DEFAULT_WAIT_S } from '../core/operations/fields.ts';
import type { ActivityView } from '../core/views/schemas.ts';
import { visible } from '../format.ts';
import { command } from './command.ts';
import { connect } from './connection.ts';
import { hasEnded, throughRestarts } from './follow.ts';
import { type JsonFlag, paint, printJson, remark } from './output.ts';
import { pastTaskIdOf } from './task-ids.ts';

type Entry = ActivityView['entries'][number];

/** Every further line is indented, so that a worker's text cannot pass for an entry. */
const indented = (text: string): string => visible(text).replace(/\r?\n/g, `\n${' '.repeat(16)}`);

function lineOf({ at, kind, text, detail }: Entry): string {
  const head = paint('dim', `${new Date(at).toTimeString().slice(0, 8)} ${kind.padEnd(6)}`);
  return `${head} ${kind === 'text' ? indented(text) : paint('bold', indented(text))}${detail ? ` ${indented(detail)}` : ''}`;
}

export const logsCommand = (): Command =>
  command('logs', "print a task's activity: its phases, and its worker's text, tool calls and edits")
    .argument('<task>')
    .option('-f, --follow', 'go on until the task ends')
    .action(async (id: string, { follow, json }: JsonFlag & { follow?: true }) => {
      const { client } = connect();
      const task_id = await pastTaskIdOf(client, id);
      let isInText = false;
      let page = await client.activity({ task_id });
      for (;;) {
        if (page.dropped) remark(`${page.dropped} entries are no longer kept.`);
        for (const entry of page.entries) {
          if (json) printJson(entry);
          else {
            const line = isInText && entry.continues ? indented(entry.text) : (isInText ? '\n' : '') + lineOf(entry);
            isInText = entry.kind === 'text';
            process.stdout.write(isInText ? line : `${line}\n`);
          }
        }
        if (!follow || hasEnded(page.task)) break;
        const after = page.next;
        page = await throughRestarts(() => client.activity({ task_id, after, wait_s: DEFAULT_WAIT_S }));
      }
      if (isInText) process.stdout.write('\n');
    });
