// What a person is shown of one task.
import { citationsText } from '../core/views/citations.ts';
import type { TaskView } from '../core/views/schemas.ts';
import { changesLine, changesState, usageLine } from '../format.ts';
import { pathLine, printResult, remark, remarkPaths } from './output.ts';
import { isWorker } from './project.ts';
import { shortId } from './task-ids.ts';

function nextCommands({ task_id, parent_id, phase, changes }: TaskView): string | undefined {
  if (changes?.state !== 'pending' && changes?.state !== 'applied') return undefined;
  const id = shortId(task_id);
  const diff = `\`bridged diff ${id}\` shows the changes`;
  if (parent_id || isWorker()) return `${diff}.`;
  if (changes.state === 'applied') return `${diff}, and \`bridged undo ${id}\` takes them out.`;
  return `${diff}, and \`bridged apply ${id}${phase === 'done' ? '' : ' --force'}\` applies them.`;
}

export function showChanges(task: TaskView): void {
  const { changes, verification } = task;
  if (!changes?.files.length) return;
  const needsALook = verification?.stale || changesState(task) === 'held';
  remark(changesLine(task), needsALook ? 'yellow' : 'dim');
  for (const { path, added, removed, binary } of changes.files)
    remark(`  ${binary ? 'binary' : `+${added} -${removed}`} ${pathLine(path)}`);
  if (changes.more_files) remark(`  and ${changes.more_files} more`);
  const next = nextCommands(task);
  if (next) remark(next);
}

/** Standard output gets the result alone, or the id of a task that has none yet. */
export function showTask(task: TaskView): void {
  const { task_id, result, question, delay, error, warning, verification, late_reply, usage } = task;
  if (result !== undefined || !task.finished_at) printResult(result ?? task_id);
  const cited = citationsText(task.citations);
  if (cited) remark(cited, 'reset');
  if (question) {
    const how = question.kind === 'permission' ? '--allow (or --deny)' : '"your answer"';
    remark(`${question.kind}: ${question.text}`, 'yellow');
    remark(`bridged answer ${shortId(task_id)} --question ${shortId(question.id)} ${how}`);
  }
  for (const { tier, error, changes } of task.attempts ?? [])
    remark(`${tier} had failed with ${error.code}.${changes ? ` Its changes are on ${changes.branch}.` : ''}`);
  if (delay) remark(`${delay.reason}: ${delay.message}`, 'yellow');
  if (error) remark(`${error.code}: ${error.message}`, 'red');
  remarkPaths(error?.paths);
  if (late_reply) remark(`late reply: ${late_reply.result}`, 'yellow');
  if (warning) remark(`warning: ${warning}`, 'yellow');
  if (verification) {
    const { command, ended, passed, output, base_passed } = verification;
    remark(`${command.join(' ')} ${ended}${passed ? '' : `\n${output}`}`);
    if (base_passed !== undefined)
      remark(`The check ${base_passed ? 'passes' : 'also fails'} without the worker's changes.`, 'yellow');
  }
  showChanges(task);
  remark([shortId(task_id), task.phase, usage && usageLine(usage)].filter(Boolean).join('  '));
}
