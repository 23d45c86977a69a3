import { realpath, stat } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import type { ChangedFile, Location, Repository } from '../../core/ports/git.ts';
import { BridgeError, messageOf } from '../../core/util/errors.ts';
import { NO_GIT, type RunGit } from './command.ts';
import { deniedBy } from './denied.ts';
import { diff } from './diff.ts';
import { unresolvedIn } from './merge.ts';
import { MOST_UNTRACKED_BYTES, snapshot } from './snapshot.ts';
import { ABSENT, fields, type GitContext, SUBMODULE, SYMLINK, shown, treeChanges } from './trees.ts';

/** `merge-tree --write-tree` came in this release. */
const MERGING_GIT = '2.38';

export const NO_REPOSITORY = /not a git repository \(or any/;

export const isWholeRef = (branch: string): boolean => branch.startsWith('refs/');

export const refOf = (branch: string): string => (isWholeRef(branch) ? branch : `refs/heads/${branch}`);

function whyUnusable(folder: string, cause: string): [problem: string, hint: string] {
  if (cause === NO_GIT) return ['git', 'Install git, and run `bridged restart`.'];
  if (NO_REPOSITORY.test(cause))
    return [`a git repository, and ${folder} is in none`, 'Run `git init`, or use a tier without isolation.'];
  if (/dubious ownership|unsafe repository/.test(cause))
    return [
      'a repository that git trusts, and another user owns this one',
      "Run bridged as its owner, or add it to git's safe.directory.",
    ];
  if (/cannot change to/.test(cause))
    return [`the folder ${folder}, which this machine does not have`, 'Put the folder back where it was.'];
  return ['a repository that git can read', `Run \`git status\` in ${folder}, and mend what it reports.`];
}

async function placeOf(
  { git }: GitContext,
  folder: string,
): Promise<Omit<Location, 'projectPrefix'> & { repository: string }> {
  const flags = ['--show-toplevel', '--show-prefix', '--git-common-dir'];
  const lines = (await git(folder, ['rev-parse', ...flags])).split('\n');
  // A folder's name may have a line feed in it.
  const [root = '', prefix = '', common = ''] =
    lines.length === flags.length ? lines : await Promise.all(flags.map((flag) => git(folder, ['rev-parse', flag])));
  return { root, prefix, repository: await realpath(resolve(await realpath(folder), common)) };
}

export async function locate(context: GitContext, folder: string): Promise<Location & { isOfProject: boolean }> {
  const place = await placeOf(context, folder).catch((error) => {
    if (error.name === 'AbortError') throw error;
    const [problem, hint] = whyUnusable(folder, messageOf(error));
    throw new BridgeError('invalid_request', `isolation: worktree needs ${problem} (${messageOf(error)}).`, hint);
  });
  const project =
    folder === context.projectFolder ? place : await placeOf(context, context.projectFolder).catch(() => undefined);
  const isOfProject = project?.repository === place.repository;
  return { root: place.root, prefix: place.prefix, projectPrefix: isOfProject ? project.prefix : '', isOfProject };
}

/** The last value is bridged's own. */
export const hooksPathOf = async (git: RunGit, root: string): Promise<string | undefined> =>
  (await git(root, ['config', '--type=path', '--get-all', 'core.hooksPath'])).split('\n').at(-2);

export function repository(context: GitContext): Repository {
  const { git } = context;
  const tipOf = (folder: string, ref: string): Promise<string> =>
    git(folder, ['rev-parse', '--quiet', '--verify', '--end-of-options', ref], { alsoExits: 1 });

  return {
    locate: (folder) => locate(context, folder),
    snapshot: async (folder, denyRead) =>
      snapshot(context, (await locate(context, folder)).root, await deniedBy(context, denyRead)),
    diff: (folder, range, mostBytes) => diff(context, folder, range, mostBytes),

    isInProject: (folder) =>
      locate(context, folder).then(
        ({ isOfProject, prefix, projectPrefix }) => isOfProject && prefix.startsWith(projectPrefix),
        () => false,
      ),

    async resolve(folder, ref) {
      const commit = await tipOf(folder, `${ref}^{commit}`).catch(() => '');
      if (/^[\da-f]+$/.test(commit)) return commit;
      throw new BridgeError(
        'invalid_request',
        `\`base\`: ${JSON.stringify(ref)} names no commit.`,
        'Give working, head, or a branch, tag or commit of this repository.',
      );
    },

    async requireMerging(folder) {
      const version = /[\d.]+/.exec(await git(folder, ['version']))?.[0] ?? '';
      if (version.localeCompare(MERGING_GIT, 'en', { numeric: true }) >= 0) return;
      throw new BridgeError(
        'invalid_request',
        `Applying needs git ${MERGING_GIT} or later, and this is ${version}.`,
        'Upgrade git, or set apply: false and merge the branch yourself.',
      );
    },

    async wouldSnapshot(folder, path) {
      const listed = (...flags: string[]): Promise<string> => git(folder, ['ls-files', ...flags, '--', path]);
      if (await listed('--cached', '--recurse-submodules')) return true;
      return (
        (await listed('--others', '--exclude-standard')) !== '' &&
        (await stat(join(folder, path))).size <= MOST_UNTRACKED_BYTES
      );
    },

    async filesMatching(folder, commit, globs) {
      const matches = await deniedBy(context, globs);
      if (!matches || !(await tipOf(folder, commit))) return [];
      return fields(await git(folder, ['ls-tree', '-r', '-z', '--full-tree', commit], { bytes: true })).flatMap(
        (entry) => {
          const path = entry.slice(entry.indexOf('\t') + 1);
          return matches(path) ? { path: shown(path), id: entry.slice(0, -path.length - 1) } : [];
        },
      );
    },

    // A branch cannot have another's name as its folder.
    branchName: async (folder, name) =>
      (await tipOf(folder, 'refs/heads/bridged')) ? `bridged-${name}` : `bridged/${name}`,

    changedFiles: async (folder, { base, commit }) =>
      (await treeChanges(git, folder, base, commit)).map(({ path, modes: [before, after] }): ChangedFile => {
        const mode = after === ABSENT ? before : after;
        return {
          path: shown(path),
          kind: before === ABSENT ? 'added' : after === ABSENT ? 'deleted' : 'changed',
          type: [before, after].includes(SUBMODULE) ? 'submodule' : mode === SYMLINK ? 'symlink' : 'file',
        };
      }),

    readFile: (folder, commit, path) => git(folder, ['cat-file', 'blob', `${commit}:${path}`]).catch(() => undefined),

    unresolved: async (folder, range) => unresolvedIn(context, (await locate(context, folder)).root, range),

    isIgnored: async (folder, path = '.') =>
      (await git(folder, ['--no-literal-pathspecs', 'check-ignore', '--', path], { alsoExits: 1 })) !== '',

    async hooksFolder(folder) {
      const { root } = await locate(context, folder);
      const configured = await hooksPathOf(git, root);
      return configured && relative(root, resolve(root, configured));
    },
  };
}
