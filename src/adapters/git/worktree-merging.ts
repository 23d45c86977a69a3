// Brings other work into a worktree, and keeps what its check wrote out of the worker's.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { WorktreeMerging } from '../../core/ports/git.ts';
import { sentences, someOf } from '../../core/util/text.ts';
import { mergeWithFolder } from './merge.ts';
import { isWholeRef, locate, refOf } from './repository.ts';
import { copySubmodules } from './submodules.ts';
import { ABSENT, commitTree, type GitContext, SUBMODULE, shown, treeChanges, withChanges } from './trees.ts';
import { commitWorktree, driftOf, filesOf, keepSetupTree, lateBranchOf } from './worktree-commit.ts';

export function worktreeMerging(context: GitContext): WorktreeMerging {
  const { git } = context;
  return {
    async addSubmodules({ origin, path, base }) {
      if (!existsSync(join(path, '.gitmodules'))) return undefined;
      const differing = await copySubmodules(git, (await locate(context, origin)).root, path, base);
      if (differing.length === 0) return undefined;
      return `The worker lacks these submodules, or your uncommitted changes in them: ${someOf(differing)}.`;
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
      await commitWorktree(context, worktree, 'What was written during a check', lateBranchOf(worktree));
      const tree = await withChanges(files.context, path, ready?.tree ?? base, byCheck);
      await keepSetupTree(git, worktree, tree);
      return { ...worktree, ready: { tree } };
    },
  };
}
