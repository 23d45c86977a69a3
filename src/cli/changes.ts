// The commands that read a delegation's changes, or act on them.

import type { Command } from 'commander';
import { visible } from '../format.ts';
import { command } from './command.ts';
import { connectOrStart } from './detach.ts';
import { type JsonFlag, paint, printJson, remark } from './output.ts';
import { showChanges } from './show-task.ts';
import { pastTaskIdOf } from './task-ids.ts';

const LINE_STYLES: Record<string, 'green' | 'red' | 'cyan'> = { '+': 'green', '-': 'red', '@': 'cyan' };

function coloured(diff: string): string {
  // A removed line can begin with `---`, as a file's header does.
  let isInHunk = false;
  return diff.replace(/[^\r\n]+/g, (line) => {
    isInHunk = line.startsWith('@@') || (isInHunk && !line.startsWith('diff '));
    const style = isInHunk ? LINE_STYLES[line.charAt(0)] : 'bold';
    return style ? paint(style, line) : line;
  });
}

export const diffCommand = (): Command =>
  command('diff', "print a delegation's changes, as a patch that `git apply` takes")
    .argument('<task>')
    .action(async (id: string, { json }: JsonFlag) => {
      const client = await connectOrStart();
      const { diff } = await client.diff({ task_id: await pastTaskIdOf(client, id) });
      if (json) printJson({ diff });
      else if (diff) process.stdout.write(process.stdout.isTTY ? coloured(visible(diff)) : diff);
      else remark('The task changed nothing.');
    });

const acting = (action: 'apply' | 'undo' | 'discard', description: string): Command =>
  command(action, description)
    .argument('<task>')
    .action(async (id: string, { json, ...options }: JsonFlag & { force?: true }) => {
      const client = await connectOrStart();
      const task = await client[action]({ task_id: await pastTaskIdOf(client, id), ...options });
      if (json) printJson(task);
      else if (task.changes?.files.length) showChanges(task);
      else remark('The task changed nothing.');
    });

export const applyCommand = (): Command =>
  acting('apply', "put a delegation's changes in the folder that it started from").option(
    '--force',
    'apply a task that failed or was cancelled',
  );

export const undoCommand = (): Command => acting('undo', 'take applied changes out again, and keep your later edits');

export const discardCommand = (): Command => acting('discard', 'delete the branch of changes that are not applied');
