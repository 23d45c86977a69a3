// Creates, saves and removes a worker's worktree.
import { existsSync } from 'node:fs';
import { mkdir, realpath, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Changes } from '../../core/model/records/delegation.ts';
import type { Worktree } from '../../core/model/records/worker.ts';
import type { Git } from '../../core/ports/git.ts';
import type { Worktrees } from '../../core/ports/worktrees.ts';
import { BridgeError } from '../../core/util/errors.ts';
import { createLocks } from '../../core/util/locks.ts';
import { sentences, someOf } from '../../core/util/text.ts';
import { deniedBy } from './denied.ts';
import { checkOutWithCryptKey } from './git-crypt.ts';
import { besideOf, ensurePrivateDir, sourceOf } from './private-dir.ts';
import { isWholeRef, locate, refOf } from './repository.ts';
import { fields, type GitContext, isBridgedConfig, rawOf, shown } from './trees.ts';
import {
  commitWorktree,
  driftOf,
  filesOf,
  keepSetupTree,
  lateBranchOf,
  repositoryOf,
  setupRefOf,
  tipOf,
  treesOf,
} from './worktree-commit.ts';

const FILES_LISTED = 500;
const ON_ALL_CORES = 'checkout.workers=0';

/** git's own list of worktrees is not safe against two changes at once. */
const locks = createLocks();

export function worktrees(context: GitContext): Worktrees & Pick<Git, 'forgetWorktree'> {
  const { git } = context;
  async function stageAndKeep(worktree: Worktree): Promise<string> {
    const files = await filesOf(context, worktree);
    const { all } = await treesOf(files, worktree);
    await keepSetupTree(files.context.git, worktree, all);
    return all;
  }

  /** A new checkout is its base, unless a filter or a line end changes a file on its way back. */
  async function untouchedTree(worktree: Worktree): Promise<string> {
    const { path, base } = worktree;
    const [differing, tree] = await Promise.all([
      git(path, ['diff-files', '--name-only'], { settings: ['core.fileMode=true'] }),
      git(path, ['rev-parse', `${base}^{tree}`]),
    ]);
    return differing ? stageAndKeep({ ...worktree, sandboxed: undefined }) : tree;
  }

  const unregister = (folder: string, path: string): Promise<unknown> =>
    locks('list', () => git(folder, ['worktree', 'remove', '--force', '--force', path]).catch(() => {}));

  async function discard(worktree: Worktree): Promise<void> {
    for (const path of [besideOf(worktree).folder, worktree.path]) await rm(path, { recursive: true, force: true });
    await unregister(repositoryOf(context, worktree), worktree.path);
  }

  return {
    async inspect(folder, denyRead) {
      await locate(context, folder);
      const base = await git(folder, ['rev-parse', '--quiet', '--verify', 'HEAD'], { alsoExits: 1 });
      if (!base)
        throw new BridgeError(
          'invalid_request',
          'isolation: worktree needs a commit to begin at.',
          'Make a first commit, or use base: working.',
        );
      const isDenied = await deniedBy(context, denyRead);
      const names = fields(
        await git(folder, ['status', '--porcelain', '-z', '--no-renames', '--untracked-files=normal']),
      )
        .map((entry) => entry.slice(3))
        .filter((name) => !isBridgedConfig(name) && !isDenied?.(rawOf(name)));
      if (names.length === 0) return { base };
      return { base, warning: `You have uncommitted changes that the worker will not see: ${someOf(names)}.` };
    },

    isCommitted: (folder, path, commit = 'HEAD') =>
      git(folder, ['cat-file', '-e', `${commit}:./${path}`]).then(
        () => true,
        () => false,
      ),

    async create(worktree) {
      const { origin, path, branch, base } = worktree;
      await discard(worktree);
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      if (isWholeRef(branch)) await git(origin, ['update-ref', branch, base]);
      const head = isWholeRef(branch) ? ['--detach'] : ['--no-track', '-B', branch];
      await locks('list', () => git(origin, ['worktree', 'add', '--no-checkout', ...head, path, base]));
      // A shared `core.worktree` would send every command in the new worktree to the user's own folder.
      if ((await git(path, ['rev-parse', '--show-toplevel'])) !== (await realpath(path)))
        await git(path, ['config', '--worktree', 'core.worktree', path]);
      await checkOutWithCryptKey(git, worktree, () =>
        git(path, ['--work-tree=.', 'reset', '-q', '--hard'], { settings: [ON_ALL_CORES] }),
      );
      const cwd = join(path, await git(origin, ['rev-parse', '--show-prefix']));
      await mkdir(cwd, { recursive: true });
      return realpath(cwd);
    },

    async tree(worktree, isUntouched) {
      const [tree] = await Promise.all([
        isUntouched ? untouchedTree(worktree) : stageAndKeep(worktree),
        // The worker is about to need it.
        worktree.sandboxed && sourceOf(context, worktree).then((source) => ensurePrivateDir(context, worktree, source)),
      ]);
      return tree;
    },

    async save(worktree, message) {
      const { base, path } = worktree;
      const origin = repositoryOf(context, worktree);
      const isGone = !existsSync(path);
      const { tip, nested, shelvedIn } = isGone
        ? { tip: (await tipOf(context, worktree)) || base, nested: [] }
        : await commitWorktree(context, worktree, message);
      const counts = fields(
        await git(origin, [
          'diff-tree',
          '-r',
          '-z',
          '--numstat',
          '--no-renames',
          '--ignore-submodules=none',
          base,
          tip,
        ]),
      );
      const files = counts.slice(0, FILES_LISTED).map((line): Changes['files'][number] => {
        const [, added, removed, path = ''] = /^(\S+)\t(\S+)\t(.*)$/s.exec(line) ?? [];
        return added === '-'
          ? { path, added: 0, removed: 0, binary: true }
          : { path, added: Number(added), removed: Number(removed) };
      });
      // An unchanged branch is deleted with its worker, so the answer names a ref that stays.
      const branch = tip === base ? worktree.branch.replace(/^bridged[/-]/, 'refs/bridged/') : worktree.branch;
      if (branch !== worktree.branch) await git(origin, ['update-ref', branch, tip]);
      const changes: Changes = {
        branch,
        base,
        commit: tip,
        files,
        more_files: counts.length - files.length || undefined,
      };
      if (isGone)
        return {
          changes,
          missing: ['.'],
          warning: `The worktree ${path} had been deleted, and any uncommitted work with it.`,
        };
      const shelved =
        shelvedIn && `The worker's own stash or second branch is not in the changes. It stays in ${shelvedIn}.`;
      if (nested.length === 0) return shelved ? { changes, warning: shelved } : { changes };
      const warning = `Work in a submodule or nested repository is not on the branch. It stays in ${path}.`;
      return { changes, missing: nested, warning: sentences(warning, shelved) };
    },

    async changedSince(worktree, commit) {
      const changed = await driftOf(await filesOf(context, worktree), worktree, commit);
      if (changed.length === 0) return undefined;
      return `These changed during the check, and are not in its commit: ${someOf(changed.map(({ path }) => shown(path)))}. Unless another task takes them along, they go to the branch ${lateBranchOf(worktree)}.`;
    },

    free: async ({ path }) => void (await git(path, ['update-ref', '--no-deref', 'HEAD', 'HEAD'])),

    async remove(worktree) {
      const { path, base, branch, ready, reported } = worktree;
      const origin = repositoryOf(context, worktree);
      // No worker has been in a worktree that never became ready.
      if (ready && existsSync(path)) {
        const { nested, shelvedIn } = await commitWorktree(
          context,
          worktree,
          'Work that was left in the worktree',
          reported ? lateBranchOf(worktree) : branch,
        );
        if (nested.length > 0) throw new Error('it holds a repository of its own');
        if (shelvedIn) throw new Error('it holds a stash or a second branch');
      }
      await discard(worktree);
      await git(origin, ['update-ref', '-d', setupRefOf(worktree)]);
      const mayBeNamed = ready && isWholeRef(branch);
      if (!mayBeNamed && (await tipOf(context, worktree)) === base)
        await git(origin, ['update-ref', '-d', refOf(branch), base]);
    },

    async forgetWorktree(folder, path) {
      await unregister(folder, path);
      await git(folder, ['update-ref', '-d', setupRefOf({ path })]);
    },
  };
}
