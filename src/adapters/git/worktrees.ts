import { existsSync } from 'node:fs';
import { copyFile, mkdir, readdir, realpath, rm, stat, utimes } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { Changes } from '../../core/model/records/delegation.ts';
import type { Worktree } from '../../core/model/records/worker.ts';
import type { Environment } from '../../core/policy/guard.ts';
import type { Worktrees } from '../../core/ports/worktrees.ts';
import { BridgeError, messageOf } from '../../core/util/errors.ts';
import { createLocks } from '../../core/util/locks.ts';
import { gitIn } from './git.ts';

const FILES_LISTED = 500;
const NAMES_WARNED_OF = 5;

const fields = (output: string): string[] => output.split('\0').filter(Boolean);
const someOf = (names: string[]): string =>
  names.slice(0, NAMES_WARNED_OF).join(', ') +
  (names.length > NAMES_WARNED_OF ? `, and ${names.length - NAMES_WARNED_OF} more` : '');
const lateBranchOf = ({ branch }: Worktree): string => `${branch}-late`;
const refOf = ({ branch }: Worktree): string => `refs/heads/${branch}`;

export function gitWorktrees(env: Environment): Worktrees {
  const git = gitIn(env);
  // git's own list of worktrees is not safe against two changes at once.
  const locks = createLocks();
  const differing = async (folder: string, from: string, to: string): Promise<string[]> =>
    fields(await git(folder, ['diff-tree', '-r', '-z', '--name-only', '--no-renames', from, to]));
  const tipOf = (worktree: Worktree): Promise<string | undefined> =>
    git(worktree.origin, ['rev-parse', '--verify', refOf(worktree)]).catch(() => undefined);

  /** Works on a copy of the index, which a killed worker may have left locked. */
  async function treeOf({ path, base, ready }: Worktree): Promise<string> {
    // Without its link, git would find whatever repository lies above the folder.
    if (!existsSync(join(path, '.git'))) throw new Error('its .git file has gone');
    const own = resolve(path, await git(path, ['rev-parse', '--git-path', 'index']));
    const index = `${own}.${crypto.randomUUID()}`;
    try {
      // git tells by the index's own time which of its entries it can trust.
      const { atime, mtime } = await stat(own);
      await copyFile(own, index).then(() => utimes(index, atime, mtime));
      await git(path, ['add', '--all'], { index });
      const tree = await git(path, ['write-tree'], { index });
      if (!ready) return tree;
      const touched = new Set(await differing(path, ready.tree, tree));
      const bySetup = (await differing(path, base, ready.tree)).filter((file) => !touched.has(file));
      if (bySetup.length === 0) return tree;
      await git(path, ['reset', '-q', base, '--pathspec-from-file=-', '--pathspec-file-nul'], {
        index,
        input: bySetup.join('\0'),
      });
      return await git(path, ['write-tree'], { index });
    } finally {
      await rm(index, { force: true });
    }
  }

  async function commit(worktree: Worktree, message: string, ref = refOf(worktree)): Promise<string> {
    const { path, base } = worktree;
    const tip = (await tipOf(worktree)) ?? base;
    if (!existsSync(path)) return tip;
    const tree = await treeOf(worktree);
    // The worker may have committed, on this branch or off it.
    const parents = (await git(path, ['merge-base', '--independent', tip, 'HEAD'])).split('\n');
    const isCommitted = parents.length === 1 && tree === (await git(path, ['rev-parse', `${parents[0]}^{tree}`]));
    const made = isCommitted
      ? (parents[0] as string)
      : await git(path, [
          'commit-tree',
          '--no-gpg-sign',
          ...parents.flatMap((parent) => ['-p', parent]),
          '-m',
          message,
          tree,
        ]);
    if (made !== tip || ref === refOf(worktree)) await git(path, ['update-ref', ref, made]);
    if (!isCommitted && ref === refOf(worktree)) await git(path, ['reset', '-q']).catch(() => {});
    return made;
  }

  /** git records a repository inside the worktree as a pointer, and not its files. */
  async function holdsNestedWork({ path, base }: Worktree, tip: string): Promise<boolean> {
    if (!existsSync(path)) return false;
    // git sees nothing of what is written into a submodule that was never checked out.
    for (const entry of fields(await git(path, ['ls-files', '--stage', '-z']))) {
      const name = /^160000 [^\t]*\t(.*)$/s.exec(entry)?.[1];
      const inside = name ? await readdir(join(path, name)).catch((): string[] => []) : [];
      if (inside.length > 0 && !inside.includes('.git')) return true;
    }
    const pointers = await git(path, ['diff-tree', '-r', base, tip]);
    return /^:\d+ 160000/m.test(pointers) || /^1 .. S.(M.|.U)/m.test(await git(path, ['status', '--porcelain=v2']));
  }

  const discard = ({ origin, path }: Worktree): Promise<void> =>
    locks('list', async () => {
      await rm(path, { recursive: true, force: true });
      await git(origin, ['worktree', 'remove', '--force', '--force', path]).catch(() => {});
    });

  return {
    async inspect(folder) {
      const refuse = (problem: string, hint: string) => (error: unknown) =>
        Promise.reject(
          new BridgeError('invalid_request', `isolation: worktree needs ${problem} (${messageOf(error)}).`, hint),
        );
      await git(folder, ['rev-parse', '--show-toplevel']).catch(
        refuse(`a git repository, and ${folder} is in none`, 'Run `git init`, or use a tier without isolation.'),
      );
      const base = await git(folder, ['rev-parse', '--verify', 'HEAD']).catch(
        refuse('a commit to begin at', 'Make a first commit.'),
      );
      const names = fields(await git(folder, ['status', '--porcelain', '-z', '--no-renames']))
        .map((entry) => entry.slice(3))
        .filter((name) => !/(^|\/)bridged\.ya?ml$/.test(name));
      if (names.length === 0) return { base };
      return { base, warning: `You have uncommitted changes that the worker will not see: ${someOf(names)}.` };
    },

    isCommitted: (folder, path) =>
      git(folder, ['cat-file', '-e', `HEAD:./${path}`]).then(
        () => true,
        () => false,
      ),

    async create(worktree) {
      const { origin, path, branch, base } = worktree;
      await discard(worktree);
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await locks('list', () => git(origin, ['worktree', 'add', '--no-checkout', '-B', branch, path, base]));
      await git(path, ['reset', '-q', '--hard']);
      const cwd = join(path, await git(origin, ['rev-parse', '--show-prefix']));
      await mkdir(cwd, { recursive: true });
      return realpath(cwd);
    },

    tree: treeOf,

    async save(worktree, message) {
      const { origin, base, branch } = worktree;
      const tip = await commit(worktree, message);
      const counts = fields(await git(origin, ['diff-tree', '-r', '-z', '--numstat', '--no-renames', base, tip]));
      const files = counts.slice(0, FILES_LISTED).map((line): Changes['files'][number] => {
        const [, added, removed, path = ''] = /^(\S+)\t(\S+)\t(.*)$/s.exec(line) ?? [];
        return added === '-'
          ? { path, added: 0, removed: 0, binary: true }
          : { path, added: Number(added), removed: Number(removed) };
      });
      const changes = { branch, commit: tip, files, more_files: counts.length - files.length || undefined };
      if (!(await holdsNestedWork(worktree, tip))) return { changes };
      return {
        changes,
        warning: `Work in a submodule or nested repository is not on the branch. It stays in ${worktree.path}.`,
      };
    },

    async changedSince(worktree, commit) {
      const names = await differing(worktree.path, commit, await treeOf(worktree));
      if (names.length === 0) return undefined;
      return `These changed during the check, and are not in its commit: ${someOf(names)}. Unless another task takes them along, they go to the branch ${lateBranchOf(worktree)}.`;
    },

    free: async ({ path }) => void (await git(path, ['update-ref', '--no-deref', 'HEAD', 'HEAD'])),

    async remove(worktree) {
      const { origin, base, ready, reported } = worktree;
      const ref = reported ? `refs/heads/${lateBranchOf(worktree)}` : undefined;
      // No worker has been in one that never became ready.
      const last = ready ? await commit(worktree, 'Work that was left in the worktree', ref) : base;
      if (ready && (await holdsNestedWork(worktree, last))) throw new Error('it holds a repository of its own');
      const tip = reported ? await tipOf(worktree) : last;
      await discard(worktree);
      if (tip === base && (await tipOf(worktree))) await git(origin, ['update-ref', '-d', refOf(worktree), base]);
    },
  };
}
