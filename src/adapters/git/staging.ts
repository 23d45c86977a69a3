// Makes a tree of a checkout's files.
import type { RunGit } from './command.ts';
import { copyIndex, fields, indexOf, isReachable, lstatOf, NOT_SPARSE, SUBMODULE, WRITE_TREE } from './trees.ts';

export type IsDenied = (raw: string) => boolean;

export interface Staging {
  root: string;
  /** Where to write a copy of the checkout's index, which may be locked. Without it, the index itself is changed. */
  index?: string;
  /** Whether to add this untracked path. That of a nested repository ends in a slash. */
  includes(raw: string): Promise<boolean>;
  /** A commit whose files count as tracked, even if they have been taken out of the index and ignored. */
  tracked?: string;
  /** More paths that count as tracked. */
  alsoTracked?: string[];
  /** These files are not stored, and the tree lacks them even if they are tracked. */
  isDenied?: IsDenied;
  /** `git add` otherwise runs `git status` in each submodule, and with it that repository's own filters. */
  staysOutOfSubmodules?: true;
  /** git cannot renew a stored object's time there, so `git add` would store again every file whose own time is in doubt. */
  hasReadOnlyObjects?: true;
  settings?: string[];
}

/** A tree of the files on disk, less the ignored ones, and the untracked paths that were left out. */
export interface Staged {
  tree: string;
  leftOut: string[];
}

export async function stageFiles(git: RunGit, staging: Staging): Promise<Staged> {
  const { root, index, includes, tracked, alsoTracked = [], isDenied = () => false, settings = [] } = staging;
  const ignoreCase = `core.ignoreCase=${(await lstatOf(root, '.GIT')) !== undefined}`;
  const inCopy = (args: string[], paths?: string[]): Promise<string> =>
    git(root, args, { index, bytes: true, input: paths?.join('\0'), settings: [NOT_SPARSE, ignoreCase, ...settings] });
  const update = async (flags: string[], paths: string[]): Promise<unknown> =>
    paths.length > 0 && inCopy(['update-index', ...flags, '-z', '--stdin'], paths);
  const isAllowed = (path: string): boolean => !isDenied(path);
  const isFolder = async (path: string): Promise<boolean | undefined> =>
    (await isReachable(root, path)) ? (await lstatOf(root, path))?.isDirectory() : undefined;

  if (index) await copyIndex(await indexOf(git, root), index);
  const entries = fields(await inCopy(['ls-files', '-v', '-z']));
  const listed = new Set(entries.map((entry) => entry.slice(2)));
  await update(['--force-remove'], [...listed].filter(isDenied));

  // These two flags hide a file's changes. A flagged file that is absent is outside a sparse checkout, not deleted.
  const tagged = (tag: RegExp): string[] =>
    entries.flatMap((entry) => (tag.test(entry) ? entry.slice(2) : [])).filter(isAllowed);
  const skipped = await Promise.all(tagged(/^s/i).map(async (path) => ((await lstatOf(root, path)) ? [path] : [])));
  await update(['--no-assume-unchanged'], tagged(/^[hs]/));
  await update(['--no-skip-worktree'], skipped.flat());

  const submodules: string[] = [];
  for (const entry of staging.staysOutOfSubmodules ? fields(await inCopy(['ls-files', '--stage', '-z'])) : []) {
    const path = entry.slice(entry.indexOf('\t') + 1);
    if (entry.startsWith(SUBMODULE) && (await isFolder(path))) submodules.push(path);
  }
  await update(['--assume-unchanged'], submodules);
  if (staging.hasReadOnlyObjects)
    await inCopy(['update-index', '-q', '--unmerged', '--ignore-submodules', '--refresh']);
  await inCopy(['add', '--update']);
  await update(['--no-assume-unchanged'], submodules);

  const untracked = fields(await inCopy(['ls-files', '--others', '--exclude-standard', '-z'])).filter(isAllowed);
  const included = await Promise.all(untracked.map(includes));
  const added = untracked.filter((_, at) => included[at]).map((path) => path.replace(/\/$/, ''));
  const dropped = tracked
    ? await inCopy(['diff-index', '--cached', '-z', '--name-only', '--diff-filter=D', tracked])
    : '';
  for (const path of [...fields(dropped), ...alsoTracked.filter((one) => !listed.has(one))].filter(isAllowed))
    if ((await isFolder(path)) === false) added.push(path);
  await update(['--add', '--remove', '--replace'], [...submodules, ...added]);
  return { tree: (await inCopy(WRITE_TREE)).trim(), leftOut: untracked.filter((_, at) => !included[at]) };
}
