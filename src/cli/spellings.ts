// Other ways that people spell a command or a flag. One with a clear meaning works, and any other is told the right form.

import type { Command, Option } from 'commander';
import { nearMiss } from '../adapters/near-miss.ts';

const SYNONYMS = new Map([
  ['version', ['--version']],
  ['-v', ['--version']],
  ['list', ['ps']],
  ['ls', ['ps']],
  ['workers', ['ps']],
  ['start', ['serve', '--detach']],
  ['up', ['serve', '--detach']],
  ['show', ['status']],
  ['tasks', ['status']],
  ['log', ['logs']],
]);

/** These words have several meanings, or would remove something, so they only get advice. */
const ADVICE: [words: string[], advice: string][] = [
  [
    ['run', 'exec', 'ask', 'task'],
    '`bridged delegate` gives a task to a new worker, and `bridged send` to a standing one.',
  ],
  [
    ['kill', 'abort', 'halt', 'quit', 'shutdown'],
    '`bridged cancel` ends a task, `bridged stop` a worker, and `bridged down` the daemon.',
  ],
  [
    ['rm', 'remove', 'delete', 'reject', 'clean', 'cleanup', 'prune'],
    "`bridged discard` deletes one task's changes, and `bridged gc` what old tasks have left behind.",
  ],
  [
    ['merge', 'accept', 'revert', 'rollback'],
    "`bridged apply` puts a task's changes in your folder, and `bridged undo` takes them out.",
  ],
  [['continue', 'resume', 'retry'], '`bridged delegate TIER --continue TASK` follows up a task.'],
  [
    ['approve', 'allow', 'deny', 'reply'],
    "`bridged answer` answers a task's question, and `bridged init` approves a config.",
  ],
];

const optionNamed = ({ options }: Command, flag: string | undefined): Option | undefined =>
  flag === undefined ? undefined : options.find(({ long, short }) => flag === long || flag === short);

const commandNamed = ({ commands }: Command, name: string | undefined): Command | undefined =>
  commands.find((one) => one.name() === name);

function readFlag(arg: string): { dashes: string; flag: string; value: string } {
  const [, dashes = '', name = '', value = ''] = /^([-\u2013\u2014]{1,2})(\w[\w-]+)(=.*)?$/s.exec(arg) ?? [];
  return { dashes, value, flag: `--${name.replace(/_|(?<=[a-z])(?=[A-Z])/g, '-').toLowerCase()}` };
}

/** Mends `--max_turns`, `--maxTurns` and `-json`. A flag's value, and all that follows `--`, stay as they are. */
function respellFlags(command: Command, args: string[]): string[] {
  const respelt: string[] = [];
  for (const arg of args) {
    const isText = respelt.includes('--') || optionNamed(command, respelt.at(-1))?.required;
    const { dashes, flag, value } = readFlag(arg);
    if (isText || !optionNamed(command, flag)) respelt.push(arg);
    else if (/^-+$/.test(dashes)) respelt.push(flag + value);
    // A word processor makes such a dash of two hyphens, and the flag would silently become a part of the task.
    else command.error(`error: ${arg} begins with a long dash. Write ${flag}, or put it after -- if it is text.`);
  }
  return respelt;
}

/** Returns the arguments as the program's parser wants them, with the command first. */
export function respell(program: Command, args: string[]): string[] {
  const takesValue = (flag = ''): boolean =>
    program.commands.some((one) => (optionNamed(one, flag) ?? optionNamed(one, readFlag(flag).flag))?.required);
  const at = args.findIndex(
    (arg, index) => !takesValue(args[index - 1]) && (SYNONYMS.has(arg) || !arg.startsWith('-')),
  );
  const word = args[at];
  if (word === undefined) return args;
  const [name = word, ...implied] = SYNONYMS.get(word) ?? [];
  const command = commandNamed(program, name);
  const rest = [...implied, ...args.toSpliced(at, 1)];
  if (name === 'help') return [name, ...rest.map((topic) => SYNONYMS.get(topic)?.[0] ?? topic)];
  return [name, ...(command ? respellFlags(command, rest) : rest)];
}

function adviceOnCommand(program: Command, word: string): string {
  const names = program.commands.map((one) => one.name());
  const near = nearMiss(word.toLowerCase(), names);
  const advice = ADVICE.find(([words]) => words.includes(word))?.[1];
  return advice ?? (near ? `Did you mean ${near}?` : `The commands are ${names.join(', ')}.`);
}

function adviceOnFlag(command: Command, typed: string): string {
  const [flag = ''] = typed.split('=');
  if (optionNamed(command, flag)) return `${flag} takes no value.`;
  const flags = command.options.flatMap(({ long, hidden }) => (hidden ? [] : (long ?? [])));
  const near = nearMiss(flag, [...flags, '--help']);
  if (near) return `Did you mean ${near}?`;
  const usage = `Usage: ${command.createHelp().commandUsage(command)}`;
  return command.parent ? `${usage}\nThe options are ${flags.join(', ')}.` : usage;
}

function adviceOn(command: Command, error: string): string | undefined {
  const [, kind, word = ''] = /^error: unknown (command|option) '(.*)'/s.exec(error) ?? [];
  if (kind) return kind === 'command' ? adviceOnCommand(command, word) : adviceOnFlag(command, word);
  if (!/^error: (missing required|too many) argument/.test(error)) return undefined;
  if (command.name() === 'stop') return 'Name the workers to stop. `bridged down` stops the daemon.';
  return `Usage: ${command.createHelp().commandUsage(command)}`;
}

/** Replaces commander's own suggestions, which take `show` for `stop`. */
export function adviseOnErrors(program: Command): void {
  for (const command of [program, ...program.commands])
    command.showSuggestionAfterError(false).configureOutput({
      outputError(error, write) {
        const advice = adviceOn(command, error);
        write(advice ? `${error}${advice}\n` : error);
      },
    });
}
