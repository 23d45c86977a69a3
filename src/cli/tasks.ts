import { connect, pathFor } from './connection.ts';
// The commands that make a task, or act on one.

import { buffer } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import type { Client } from '../client.ts';
import type { FileReference } from '../core/model/records/delegation.ts';
import type { TaskView } from '../core/views/schemas.ts';
import { command, parseNumber } from './command.ts';
import { connectOrStart } from './detach.ts';
import { exitCodeOf, follow, hasEnded, showTask } from './follow.ts';
import { EXIT, type JsonFlag, printJson, remark } from './output.ts';
import { taskIdOf } from './task-ids.ts';

type WaitFlags = JsonFlag & { wait?: number | false };
type MakeFlags = WaitFlags & { timeout?: number; requestId?: string };

const waiting = (name: string, description: string): Command =>
  command(name, description)
    .option('--wait <seconds>', 'how long to wait (default: until it ends or asks)', parseNumber)
    .option('--no-wait', 'print its id at once');

const making = (name: string, description: string): Command =>
  waiting(name, description)
    .option('--timeout <seconds>', 'fail the task after running this long (default: 3600)', parseNumber)
    .option('--request-id <id>', 'repeat it on a retry to get the same task');

/** `-` stands for standard input, and so does nothing at all. */
async function textOf(words: string[]): Promise<string> {
  if (words.length === 0 && process.stdin.isTTY) throw new Error('Give the text as an argument, or on standard input.');
  if (words.length > 0 && !words.includes('-')) return words.join(' ');
  const bytes = await buffer(process.stdin);
  try {
    const input = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
    return words.length ? words.map((word) => (word === '-' ? input : word)).join(' ') : input;
  } catch {
    throw new Error('Standard input is not UTF-8 text.');
  }
}

async function followAndShow(client: Client, first: TaskView, { wait, json }: WaitFlags): Promise<void> {
  const [task] = (await follow(client, [first], 'all', wait === false ? 0 : wait)) as [TaskView];
  if (json) printJson(task);
  else showTask(task);
  process.exitCode = wait === false && !hasEnded(task) ? EXIT.ok : exitCodeOf([task]);
}

const common = ({ timeout, requestId }: MakeFlags): { wait_s: 0; timeout_s?: number; request_id?: string } => ({
  wait_s: 0,
  timeout_s: timeout,
  request_id: requestId,
});

function addReference(given: string, references: FileReference[] = []): FileReference[] {
  const [, path = given, lines] = /^(.+):(\d[\d,-]*)$/s.exec(given) ?? [];
  return [...references, { path: pathFor(path), lines }];
}

export const sendCommand = (): Command =>
  making('send', 'give a standing worker a task, and print its result')
    .argument('[text...]', 'the task; `-` or nothing reads standard input')
    .option('-s, --session <name>', 'the worker', 'default')
    .action(async (words: string[], flags: MakeFlags & { session: string }) => {
      const message = await textOf(words);
      const client = await connectOrStart();
      await followAndShow(client, await client.send({ session: flags.session, message, ...common(flags) }), flags);
    });

export const delegateCommand = (): Command =>
  making('delegate', 'hand one job to a fresh worker, and print its result')
    .argument('<tier>')
    .argument('[text...]', 'the task; `-` or nothing reads standard input')
    .option('-c, --context <file[:lines]>', 'a file to read first; may be repeated', addReference)
    .option('--max-turns <number>', "lower the tier's limit on model calls", parseNumber)
    .action(
      async (target: string, words: string[], flags: MakeFlags & { context?: FileReference[]; maxTurns?: number }) => {
        if (/\s/.test(target))
          throw new Error('Name the tier before the task, as in `bridged delegate coder "Fix it."`.');
        const job = { target, task: await textOf(words), context: flags.context, max_turns: flags.maxTurns };
        const client = await connectOrStart();
        await followAndShow(client, await client.delegate({ ...job, ...common(flags) }), flags);
      },
    );

export const answerCommand = (): Command =>
  waiting('answer', "answer a task's question, and go on waiting")
    .argument('<task>')
    .argument('[text...]', 'the answer, or the reason for a denial; `-` reads standard input')
    .option('--allow', 'give the permission')
    .addOption(new Option('--deny', 'refuse it').conflicts('allow'))
    .option('--question <id>', 'answer only if this is the open question')
    .action(
      async (id: string, words: string[], flags: WaitFlags & { allow?: true; deny?: true; question?: string }) => {
        const { client } = connect();
        const task_id = await taskIdOf(client, id);
        const task = await client.task({ task_id });
        // Reading the task started its expiry, so the result must be shown now.
        if (task.finished_at) (flags.json ? printJson : showTask)(task);
        const { question } = task;
        if (!question?.id.startsWith(flags.question ?? ''))
          throw new Error(question ? 'That question is not open.' : 'The task has no open question.');
        const allow = flags.deny ? false : flags.allow;
        const isPermission = question.kind === 'permission';
        if (isPermission === (allow === undefined))
          throw new Error(`${isPermission ? 'Give --allow or --deny' : 'Answer in words'}. It asks: ${question.text}`);
        const answer = words.length > 0 || !isPermission ? await textOf(words) : undefined;
        await followAndShow(
          client,
          await client.answer({ task_id, question_id: question.id, answer, allow, wait_s: 0 }),
          flags,
        );
      },
    );

export const waitCommand = (): Command =>
  command('wait', 'wait for tasks, and print their results')
    .argument('[task...]', 'default: all that are unfinished or unread')
    .option('--any', 'return when the first has ended')
    .option('--wait <seconds>', 'how long to wait (default: until they end or one asks)', parseNumber)
    .action(async (ids: string[], { any, wait, json }: JsonFlag & { any?: true; wait?: number }) => {
      const { client } = connect();
      const task_ids = ids.length
        ? await Promise.all(ids.map((id) => taskIdOf(client, id)))
        : (await client.tasks()).tasks.filter(({ parent_id }) => !parent_id).map(({ task_id }) => task_id);
      const tasks = task_ids.length
        ? await follow(client, (await client.wait({ task_ids, wait_s: 0 })).tasks, any ? 'any' : 'all', wait)
        : [];
      const shown = any && tasks.some(hasEnded) ? tasks.filter(hasEnded) : tasks;
      if (json) printJson({ tasks });
      else if (tasks.length === 0) remark('Nothing is unfinished or unread.');
      else for (const task of shown) showTask(task);
      process.exitCode = exitCodeOf(shown);
    });

export const cancelCommand = (): Command =>
  command('cancel', 'cancel a task, and all that it delegated')
    .argument('<task>')
    .action(async (id: string, { json }: JsonFlag) => {
      const { client } = connect();
      (json ? printJson : showTask)(await client.cancel({ task_id: await taskIdOf(client, id) }));
    });
