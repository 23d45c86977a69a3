// Finds what `deny_commands` and `deny_read` forbid, among the commands and files that a request names.

import type { Worker } from '../model/records/worker.ts';
import { matcherOf } from '../util/globs.ts';
import { absolute, below, MAX_PATH_CHARS, normalize } from './files.ts';
import { type Contents, programOf } from './shell.ts';

export type WorkerFolders = Pick<Worker, 'cwd' | 'worktree'>;

const MAX_CWDS = 16;

/** The folders that `deny_read` starts from. A worktree's `origin` holds the files that were left out of it. */
export const rootsOf = ({ cwd, worktree }: WorkerFolders): string[] =>
  worktree ? [cwd, worktree.path, worktree.origin] : [cwd];

/** Returns a test of absolute paths, by their names alone. */
export function deniedPaths(globs: string[], roots: string[]): (path: string) => boolean {
  const matches = matcherOf(globs);
  return (path) =>
    roots.some((root) => {
      const rest = below(root, normalize(path));
      return rest ? matches(rest) : false;
    });
}

const isFlag = (word = ''): boolean => word.startsWith('-');

/** An entry's flags may stand anywhere. Its other words come in order, with only flags and their values between them. */
function isCovered([program, ...entry]: string[], argv: string[]): boolean {
  if (programOf(program) !== programOf(argv[0])) return false;
  const wanted = entry.filter((word) => !isFlag(word));
  for (let at = 1; at < argv.length && wanted.length > 0; at++) {
    const before = argv[at - 1] as string;
    if (argv[at] === wanted[0]) wanted.shift();
    else if (!isFlag(argv[at]) && (!isFlag(before) || before.includes('='))) return false;
  }
  const hasFlag = (flag: string): boolean => argv.some((word) => word === flag || word.startsWith(`${flag}=`));
  return wanted.length === 0 && entry.filter(isFlag).every(hasFlag);
}

export const deniedEntry = (entries: string[][], { commands }: Contents): string[] | undefined =>
  entries.find((entry) => commands.some((argv) => isCovered(entry, argv)));

/** A word that may be a path. */
export interface NamedPath {
  path: string;
  /** It has spaces, like a commit's message, so it counts only if there is such a file. */
  mayBeText?: boolean;
}

/** Takes each word for a path, from each folder that the line may enter. So too the end of `--file=x`, `HEAD:x` and `@x`. */
export function pathsNamedIn({ commands, words }: Contents, cwd: string): NamedPath[] {
  const cwds = new Set([cwd]);
  for (const argv of commands) {
    const flag = argv.indexOf('-C');
    const target = ['cd', 'pushd'].includes(argv[0] ?? '') ? argv.at(-1) : flag > 0 && argv[flag + 1];
    if (!target || target.length > MAX_PATH_CHARS) continue;
    for (const from of [...cwds].reverse()) if (cwds.size < MAX_CWDS) cwds.add(normalize(absolute(from, target)));
  }
  return [...words]
    .filter((word) => word && word.length <= MAX_PATH_CHARS)
    .flatMap((word) => {
      const mayBeText = /\s/.test(word);
      const names = new Set([word, word.split(/[=:@]/).at(-1) || word]);
      return [...names].flatMap((name) => [...cwds].map((from) => ({ path: absolute(from, name), mayBeText })));
    });
}
