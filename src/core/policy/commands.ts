// Which shell lines run without a question.

import { absolute, below, type FileFacts, MAX_PATH_CHARS, normalize } from './files.ts';
import { pathsReadBy } from './read-only.ts';
import { type PlainCommand, plainChain } from './shell.ts';

/** A path that a line enters, lists or reads. */
export interface PathUse {
  path: string;
  use: 'enter' | 'list' | 'read';
}

/** The folders that the shell may be in. `undefined` stands for one that is unknown. */
type Cwds = (string | undefined)[];

const MAX_CWDS = 8;
const MAX_USES = 200;

const union = (one: Cwds, other: Cwds): Cwds => [...new Set([...one, ...other])];

const mayMoveShell = (argv: string[]): boolean =>
  ['.', 'source', 'eval'].includes(argv[0] ?? '') || argv.some((word) => ['cd', 'pushd', 'popd'].includes(word));

/** What a command that no entry allows does with paths, if that is all that it does. */
function usesOf({ argv, hasGlob }: PlainCommand, cwds: Cwds): PathUse[] | undefined {
  const [name, target = '-'] = argv;
  const isCd = name === 'cd' && argv.length === 2 && /^[^-+]/.test(target);
  const paths = isCd ? [target] : pathsReadBy(argv);
  if (!paths || hasGlob || paths.some((path) => path.length > MAX_PATH_CHARS)) return undefined;
  if (cwds.includes(undefined) && paths.some((path) => !path.startsWith('/'))) return undefined;
  const use = isCd ? 'enter' : name === 'ls' ? 'list' : 'read';
  return cwds.flatMap((cwd = '') => paths.map((path): PathUse => ({ path: absolute(cwd, path), use })));
}

/** Returns the paths that must be safe for the line to run unasked, or nothing if it asks whatever they are. */
export function pathUses(allowed: string[][], line: string, cwd: string | undefined): PathUse[] | undefined {
  const chain = plainChain(line);
  if (!chain) return undefined;
  const all: PathUse[] = [];
  // Where the shell may be if the last pipeline succeeded, and if it failed.
  let [passed, failed]: [Cwds, Cwds] = [[cwd], []];
  for (const { after, commands } of chain) {
    const from = after === '&&' ? passed : after === '||' ? failed : union(passed, failed);
    let [to, toOnFailure] = [from, from];
    for (const command of commands) {
      if (allowed.some((prefix) => prefix.every((word, at) => word === command.argv[at]))) {
        if (mayMoveShell(command.argv)) [to, toOnFailure] = [[undefined], [undefined]];
        continue;
      }
      const uses = usesOf(command, from);
      if (!uses || all.length + uses.length > MAX_USES) return undefined;
      all.push(...uses);
      if (uses[0]?.use !== 'enter') continue;
      // Shells differ on whether a `cd` in a pipe lasts.
      if (commands.length > 1) return undefined;
      to = uses.map(({ path }) => normalize(path));
    }
    [passed, failed] = [union(to, after === '||' ? passed : []), union(toOnFailure, after === '&&' ? failed : [])];
    if (union(passed, failed).length > MAX_CWDS) return undefined;
  }
  return all;
}

/** With `hidesFiles`, a folder may hold a file that must not be read. */
export function isSafeUse({ path, use }: PathUse, folder: string, files: FileFacts, hidesFiles: boolean): boolean {
  const { leadsTo = [], kind } = files[path] ?? {};
  const named = normalize(path);
  if (leadsTo.length === 0 || [named, ...leadsTo].some((one) => below(folder, one) === undefined)) return false;
  // After a `cd` through a symlink, shells differ on where ".." is.
  if (use === 'enter') return leadsTo.every((real) => real === named);
  return use === 'list' || (kind !== 'other' && !(kind === 'folder' && hidesFiles));
}

/** The entries that look like another tool's wildcards. Here a star matches only a star, as in `[prettier, "*.ts"]`. */
export const wildcardEntries = (allowed: string[][]): string[][] =>
  allowed.filter((argv) => argv.some((word, at) => (at === 0 ? word.includes('*') : /^[^./]*\*\)?$/.test(word))));
