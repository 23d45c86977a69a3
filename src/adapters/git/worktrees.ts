import { existsSync } from 'node:fs';
import { mkdir, realpath, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Changes } from '../../core/model/records/delegation.ts';
import type { Worktree } from '../../core/model/records/worker.ts';
import type { Git, WorktreeMerging } from '../../core/ports/git.ts';
import type { Worktrees } from '../../core/ports/worktrees.ts';
import { BridgeError } from '../../core/util/errors.ts';
import { createLocks } from '../../core/util/locks.ts';
import { sentences, someOf } from '../../core/util/text.ts';
import { boxedFiles } from './boxed-files.ts';
import { deniedBy, withDeniedFrom } from './denied.ts';
import { checkOutWithCryptKey } from './git-crypt.ts';
import { mergeWithFolder } from './merge.ts';
import { besideOf, ensurePrivateDir, sourceOf } from './private-dir.ts';
import { isWholeRef, locate, refOf } from './repository.ts';
import type { IsDenied } from './staging.ts';
import { copySubmodules } from './submodules.ts';
import {
  ABSENT,
  commitTree,
  fields,
  type GitContext,
  isBridgedConfig,
  rawOf,
  SUBMODULE,
  shown,
  type TreeChange,
  treeChanges,
  withChanges,
} from './trees.ts';
import { plainFiles, type WorktreeFiles } from './worktree-files.ts';

const FILES_LISTED = 500;
const ON_ALL_CORES = 'checkout.workers=0';

/** git's own list of worktrees is not safe against two changes at once. */
const locks = createLocks();

const lateBranchOf = ({ branch }: Worktree): string => `${branch}-late`;

/** Holds the tree that the set-up left, which `git gc` would otherwise prune. */
const setupRefOf = ({ path }: Pick<Worktree, 'path'>): string => `refs/bridged/setup/${basename(path)}`;

type Files = WorktreeFiles & { isDenied?: IsDenied };

async function filesOf(context: GitContext, worktree: Worktree): Promise<Files> {
  const isDenied = await deniedBy(context, worktree.denyRead);
  // The caller's record may be older than the start of a sandboxed child.
  const isBoxed = worktree.sandboxed || existsSync(besideOf(worktree).folder);
  return { ...(await (isBoxed ? boxedFiles : plainFiles)(context, worktree, isDenied)), isDenied };
}

/** Returns the worktree's files twice: all of them, and the worker's work, which lacks what only the set-up wrote. */
async function treesOf(
  { context, stage, isDenied }: Files,
  { path, base, ready }: Worktree,
): Promise<{ all: string; work: string; leftOut: string[] }> {
  const { git } = context;
  const { tree, leftOut } = await stage();
  const all = await withDeniedFrom(context, path, tree, base, isDenied);
  const backToBase = ready ? await treeChanges(git, path, ready.tree, base) : [];
  if (!ready || backToBase.length === 0) return { all, work: all, leftOut };
  const touched = new Set((await treeChanges(git, path, ready.tree, all)).map((change) => change.path));
  const undoSetup = backToBase.filter((change) => !touched.has(change.path));
  return { all, work: await withChanges(context, path, all, undoSetup), leftOut };
}

async function driftOf(files: Files, worktree: Worktree, commit: string): Promise<TreeChange[]> {
  const changes = await treeChanges(files.context.git, worktree.path, commit, (await treesOf(files, worktree)).work);
  return changes.filter(({ path }) => !files.isDenied?.(path));
}

export function worktrees(context: GitContext): Worktrees & WorktreeMerging & Pick<Git, 'forgetWorktree'> {
  const { git } = context;
  /** Refs and objects are shared, so the project will do once the lead has removed its own worktree. */
  const repositoryOf = ({ origin }: Worktree): string => (existsSync(origin) ? origin : context.projectFolder);
  const tipOf = (worktree: Worktree, branch = worktree.branch): Promise<string> =>
    git(repositoryOf(worktree), ['rev-parse', '--quiet', '--verify', refOf(branch)], { alsoExits: 1 });

  async function keepSetupTree(run: GitContext['git'], worktree: Worktree, tree: string): Promise<void> {
    const holder = await commitTree(run, worktree.path, tree, [], "What a tier's setup left");
    await run(worktree.path, ['update-ref', setupRefOf(worktree), holder]);
  }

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

  /** Returns the new tip, and where there is work that is not in it. */
  async function commit(
    worktree: Worktree,
    message: string,
    branch = worktree.branch,
  ): Promise<{ tip: string; nested: string[]; shelvedIn?: string }> {
    const files = await filesOf(context, worktree);
    const { git } = files.context;
    const { path, base } = worktree;
    const old = (await tipOf(worktree)) || base;
    const { all, work, leftOut } = await treesOf(files, worktree);
    // The worker may have committed, on this branch or off it.
    const head = await git(path, ['rev-parse', '--revs-only', 'HEAD']);
    const parents =
      head && head !== old ? (await git(path, ['merge-base', '--independent', old, head])).split('\n') : [old];
    const isCommitted = parents.length === 1 && work === (await git(path, ['rev-parse', `${parents[0]}^{tree}`]));
    const earlier = branch === worktree.branch ? '' : await tipOf(worktree, branch);
    const tip = isCommitted
      ? (parents[0] as string)
      : await commitTree(git, path, work, [...parents, earlier].filter(Boolean), message);
    if (tip !== old || branch === worktree.branch) await git(path, ['update-ref', refOf(branch), tip]);
    if (!isCommitted && branch === worktree.branch) {
      if (isWholeRef(branch)) await git(path, ['update-ref', '--no-deref', 'HEAD', tip]);
      await files.resetIndex().catch(() => {});
    }
    const moved = (await treeChanges(git, path, base, tip))
      .filter(({ modes }) => modes[1] === SUBMODULE)
      .map((change) => change.path);
    const nested = [...[...moved, ...leftOut].map(shown), ...(await files.submodulesWithWork(all))];
    return { tip, nested: [...new Set(nested)], shelvedIn: await files.shelvedIn() };
  }

  const unregister = (folder: string, path: string): Promise<unknown> =>
    locks('list', () => git(folder, ['worktree', 'remove', '--force', '--force', path]).catch(() => {}));

  async function discard(worktree: Worktree): Promise<void> {
    for (const path of [besideOf(worktree).folder, worktree.path]) await rm(path, { recursive: true, force: true });
    await unregister(repositoryOf(worktree), worktree.path);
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

    async addSubmodules({ origin, path, base }) {
      if (!existsSync(join(path, '.gitmodules'))) return undefined;
      const differing = await copySubmodules(git, (await locate(context, origin)).root, path, base);
      if (differing.length === 0) return undefined;
      return `The worker lacks these submodules, or your uncommitted changes in them: ${someOf(differing)}.`;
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
      const origin = repositoryOf(worktree);
      const isGone = !existsSync(path);
      const { tip, nested, shelvedIn } = isGone
        ? { tip: (await tipOf(worktree)) || base, nested: [] }
        : await commit(worktree, message);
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

    async mergeOrigin(worktree, commit, writeMarkers) {
      const { origin, path, base, ready, branch } = worktree;
      const { root } = await locate(context, origin);
      const files = await filesOf({ ...context, git: context.gitToTheEnd }, worktree);
      const { context: toTheEnd, isDenied } = files;
      const { folder, incoming, tree, writes, conflicts } = await mergeWithFolder(
        context,
        root,
        { base, commit },
        isDenied,
      );
      const canResolve = writeMarkers && !writes.some((change) => isDenied?.(change.path));
      if (incoming.length === 0 || (conflicts.length > 0 && !canResolve)) return { worktree, conflicts };

      const snapshot = await folder.commit();
      const run = toTheEnd.git;
      const merged = await commitTree(
        run,
        path,
        tree,
        [commit, snapshot].filter((one, at, all) => all.indexOf(one) === at),
        "Merge the lead's folder",
      );
      const setupTree = await withChanges(toTheEnd, path, ready?.tree ?? base, incoming);
      await files.write((await treeChanges(run, path, commit, tree)).filter((change) => !isDenied?.(change.path)));
      await run(path, ['update-ref', refOf(branch), merged]);
      await run(path, ['update-ref', '--no-deref', 'HEAD', merged]);
      await keepSetupTree(run, worktree, setupTree);
      await files.followMerge(merged);
      if (incoming.some(({ modes }) => modes[1] === SUBMODULE)) await files.moveSubmodules(root, snapshot);
      // That happens to a binary file that both sides changed, and under a merge driver such as `ours`.
      const kept = new Set((await treeChanges(run, path, snapshot, tree)).map((change) => change.path));
      const differing = new Set((await treeChanges(run, path, snapshot, commit)).map((change) => change.path));
      const overruled = (await treeChanges(run, path, base, commit)).filter(
        (change) => differing.has(change.path) && !kept.has(change.path),
      );
      const names = someOf(overruled.map((change) => shown(change.path)));
      const warning = sentences(worktree.warning, names && `The merge kept your own version of ${names}.`);
      return { worktree: { ...worktree, base: snapshot, ready: { tree: setupTree }, warning }, conflicts };
    },

    async carry(worktree, commit) {
      const { path, base, branch } = worktree;
      const files = await filesOf(context, worktree);
      const { git } = files.context;
      await files.write(
        (await treeChanges(git, path, base, commit)).filter((change) => !files.isDenied?.(change.path)),
      );
      await git(path, ['update-ref', refOf(branch), commit]);
      if (isWholeRef(branch)) await git(path, ['update-ref', '--no-deref', 'HEAD', commit]);
      await files.resetIndex();
      await files.followMerge(commit);
    },

    async changedSince(worktree, commit) {
      const changed = await driftOf(await filesOf(context, worktree), worktree, commit);
      if (changed.length === 0) return undefined;
      return `These changed during the check, and are not in its commit: ${someOf(changed.map(({ path }) => shown(path)))}. Unless another task takes them along, they go to the branch ${lateBranchOf(worktree)}.`;
    },

    isRewritten: async (worktree, commit) =>
      (await driftOf(await filesOf(context, worktree), worktree, commit)).some(({ modes }) => modes[0] !== ABSENT),

    async setAside(worktree, checked) {
      const { path, base, ready } = worktree;
      const files = await filesOf(context, worktree);
      const { git } = files.context;
      const drift = await driftOf(files, worktree, checked);
      const workersOwn = new Set((await treeChanges(git, path, base, checked)).map((change) => change.path));
      const byCheck = drift.filter((change) => !workersOwn.has(change.path));
      if (byCheck.length === 0) return worktree;
      await commit(worktree, 'What was written during a check', lateBranchOf(worktree));
      const tree = await withChanges(files.context, path, ready?.tree ?? base, byCheck);
      await keepSetupTree(git, worktree, tree);
      return { ...worktree, ready: { tree } };
    },

    free: async ({ path }) => void (await git(path, ['update-ref', '--no-deref', 'HEAD', 'HEAD'])),

    async remove(worktree) {
      const { path, base, branch, ready, reported } = worktree;
      const origin = repositoryOf(worktree);
      // No worker has been in a worktree that never became ready.
      if (ready && existsSync(path)) {
        const { nested, shelvedIn } = await commit(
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
      if (!mayBeNamed && (await tipOf(worktree)) === base) await git(origin, ['update-ref', '-d', refOf(branch), base]);
    },

    async forgetWorktree(folder, path) {
      await unregister(folder, path);
      await git(folder, ['update-ref', '-d', setupRefOf({ path })]);
    },
  };
}
