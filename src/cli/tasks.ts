// The commands that make a task, or act on one.

import { existsSync } from 'node:fs';
import { isAbsolute, relative } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import type { Client } from '../client.ts';
import type { FileReference } from '../core/model/records/delegation.ts';
import { readReference } from '../core/util/file-references.ts';
import type { TaskView } from '../core/views/schemas.ts';
import { command, parseNumber, parseSeconds, tierOption } from './command.ts';
import { connect } from './connection.ts';
import { connectOrStart } from './detach.ts';
import { exitCodeOf, follow, hasEnded } from './follow.ts';
import { EXIT, type JsonFlag, printJson, remark } from './output.ts';
import { leadCwd, pathFor } from './project.ts';
import { showTask } from './show-task.ts';
import { pastTaskIdOf, taskIdOf } from './task-ids.ts';

type WaitFlags = JsonFlag & { wait?: number | false };
type MakeFlags = WaitFlags & { timeout?: number; requestId?: string };
type DelegateFlags = MakeFlags & {
  tier?: string;
  context?: string[];
  maxTurns?: number;
  continue?: string;
  after?: string[];
  cwd?: string;
  base?: string;
  apply?: boolean;
  unprotect?: string[];
};

const waiting = (name: string, description: string): Command =>
  command(name, description)
    .option('--wait <duration>', 'how long to wait, as in 30s (default: until it ends or asks)', parseSeconds)
    .option('--no-wait', 'print its id at once');

const making = (name: string, description: string): Command =>
  waiting(name, description)
    .option('--timeout <duration>', 'fail the task after running this long (default: 1h)', parseSeconds)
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

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** The user types a path from the shell's folder, and the daemon reads a relative one from the task's `cwd`. */
function referenceTo(given: string, cwd: string | undefined): FileReference {
  const { path: typed, lines } = readReference(given, existsSync, process.env.HOME);
  const path = pathFor(typed);
  return { path: cwd && !isAbsolute(path) ? relative(cwd, typed) : path, lines };
}

export const sendCommand = (): Command =>
  making('send', 'give a standing worker a task, or add to an unfinished one, and print its result')
    .argument('[text...]', 'the task or the message; `-` or nothing reads standard input')
    .option('-s, --session <name>', 'the worker', 'default')
    .addOption(new Option('--task <id>', 'add the text to this unfinished task').conflicts(['session', 'timeout']))
    .action(async (words: string[], flags: MakeFlags & { session: string; task?: string }) => {
      const message = await textOf(words);
      if (flags.task !== undefined) {
        const { client } = connect();
        const steering = { task_id: await taskIdOf(client, flags.task), message, request_id: flags.requestId };
        return followAndShow(client, await client.steer({ ...steering, wait_s: 0 }), flags);
      }
      const client = await connectOrStart();
      await followAndShow(client, await client.send({ session: flags.session, message, ...common(flags) }), flags);
    });

export const delegateCommand = (): Command =>
  making('delegate', 'hand one job to a fresh worker, and print its result')
    .usage('[options] <tier> [text...]')
    .argument('[tier]')
    .argument('[text...]', 'the task; `-` or nothing reads standard input')
    .addOption(tierOption())
    .option('-c, --context <file[:lines]>', 'a file to read first; may be repeated', repeated)
    .option('--continue <task>', 'follow up a task that has ended')
    .option('--after <task>', 'start once that task is done; may be repeated', repeated)
    .option('--max-turns <number>', "lower the tier's limit on model calls", parseNumber)
    .option('--cwd <folder>', 'where to start (default: the project folder, in the git worktree that you are in)')
    .option('--base <base>', "start from working, head or a git ref (default: the tier's)")
    .option('--apply', "put the changes in the folder once they pass (default: the tier's)")
    .option('--no-apply', 'leave the changes for `bridged apply`')
    .option('--unprotect <glob>', 'existing tests that the task may change; may be repeated', repeated)
    .action(async (first: string | undefined, others: string[], flags: DelegateFlags) => {
      const [target, ...words] = [flags.tier, first, ...others].filter((word) => word !== undefined);
      if (target === undefined || /\s/.test(target))
        throw new Error('Name the tier before the task, as in `bridged delegate coder "Fix it."`.');
      const { cwd = leadCwd(), base, apply, unprotect } = flags;
      const context = flags.context?.map((given) => referenceTo(given, cwd));
      const job = { target, task: await textOf(words), context, max_turns: flags.maxTurns, ...common(flags) };
      const client = await connectOrStart();
      const idOf = (given: string): Promise<string> => pastTaskIdOf(client, given);
      const links = {
        continue: flags.continue && (await idOf(flags.continue)),
        after: flags.after && (await Promise.all(flags.after.flatMap((ids) => ids.split(/\s*,\s*/)).map(idOf))),
      };
      const task = await client.delegate({ ...job, ...links, cwd: cwd && pathFor(cwd), base, apply, unprotect });
      await followAndShow(client, task, flags);
    });

export const answerCommand = (): Command =>
  waiting('answer', "answer a task's question, and go on waiting")
    .argument('<task>')
    .argument('[text...]', 'the answer, or the reason for a denial; `-` reads standard input')
    .option('--allow', 'give the permission')
    .option('--always', 'with --allow: give it for the rest of the task')
    .addOption(new Option('--deny', 'refuse it').conflicts('allow'))
    .option('--question <id>', 'answer only if this is the open question')
    .action(
      async (
        id: string,
        words: string[],
        flags: WaitFlags & { allow?: true; always?: true; deny?: true; question?: string },
      ) => {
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
          await client.answer({ task_id, question_id: question.id, answer, allow, always: flags.always, wait_s: 0 }),
          flags,
        );
      },
    );

export const waitCommand = (): Command =>
  command('wait', 'wait for tasks, and print their results')
    .argument('[task...]', 'default: all that are unfinished or unread')
    .option('--any', 'return when the first has ended')
    .option('--wait <duration>', 'how long to wait, as in 30s (default: until they end or one asks)', parseSeconds)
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
