// The files of a worktree in which a sandboxed worker may have written. They can make git run a filter or follow a link,
// so git touches them only in a box, which has no more than the worker's own.
import { join, relative } from 'node:path';
import type { Worktree } from '../../core/model/records/worker.ts';
import type { Mount } from '../../core/ports/sandbox.ts';
import type { RunGit } from './command.ts';
import { fromRoot } from './denied.ts';
import { importLfsObjects, importTree } from './objects.ts';
import {
  besideOf,
  conversionOf,
  ensurePrivateDir,
  lfsObjectsOf,
  overlookDenied,
  sourceOf,
  withoutFiles,
  worktreeMounts,
  writeGitDir,
} from './private-dir.ts';
import { type IsDenied, type Staged, stageFiles } from './staging.ts';
import { BRANCHES_AND_STASH, copySubmodules, submodulesWithWork } from './submodules.ts';
import { fields, type GitContext, keepingTime, NOT_SPARSE, rawOf, withChanges, withScratch } from './trees.ts';
import { stagingOf, type WorktreeFiles } from './worktree-files.ts';

/** A worker's own git settings can make a command hang, and other tasks may be waiting for the folder. */
const WORKERS_GIT_MINUTES = 5;

export async function boxedFiles(outer: GitContext, worktree: Worktree, isDenied?: IsDenied): Promise<WorktreeFiles> {
  const { path, base } = worktree;
  const { gitDir, empty } = besideOf(worktree);
  const source = await sourceOf(outer, worktree);
  await ensurePrivateDir(outer, worktree, source);
  const context = { ...outer, git: withoutFiles(outer.git, source.own, empty) };
  const mounts: Mount[] = [
    { path, access: 'write', denyRead: await fromRoot(outer, worktree.denyRead) },
    ...(await worktreeMounts(outer, worktree, source)),
  ];

  function boxed(more: Mount[], minutes?: number): RunGit {
    const box = { cwd: '/', mounts: [...mounts, ...more] };
    // A nested repository has none of the user's settings otherwise.
    const conversion = conversionOf(source).map((pair) => pair.join('='));
    return (folder, args, options) =>
      outer.git(folder, args, {
        ...options,
        minutes,
        settings: [...conversion, ...(options?.settings ?? [])],
        wrap: (argv, env) => outer.sandbox.wrap(box, argv, env),
      });
  }
  const asWorker = (...more: Mount[]): RunGit => boxed(more, WORKERS_GIT_MINUTES);
  /** The worker may have broken its git dir, which must not keep its files from being saved. */
  const askWorker = (args: string[]): Promise<string> => asWorker()(path, args, { bytes: true }).catch(() => '');

  /** Stages in a new git dir, which the worker has had no way to change. Only checked objects leave it. */
  const staging = <T>(access: Mount['access'], use: (staged: Staged, git: RunGit) => Promise<T>): Promise<T> =>
    withScratch(outer, async (scratch) => {
      const from = join(scratch, 'git');
      await writeGitDir(outer, worktree, source, from, base);
      const git = boxed([
        { path, access },
        { path: gitDir, from, access: 'write' },
      ]);
      const staged = await stageFiles(git, {
        ...stagingOf(asWorker(), worktree, isDenied),
        alsoTracked: fields(await askWorker(['ls-files', '-z'])),
        staysOutOfSubmodules: true,
        hasReadOnlyObjects: true,
      });
      await importTree(git, context.git, path, staged.tree, join(scratch, 'pack'));
      await importLfsObjects(from, lfsObjectsOf(source));
      return use(staged, git);
    });

  const resetIndex = (): Promise<void> =>
    keepingTime(join(source.own, 'index'), () =>
      context.git(path, ['read-tree', '--reset', 'HEAD'], { settings: [NOT_SPARSE] }),
    );

  return {
    context,
    stage: () => staging('read', async (staged) => staged),
    write: (changes) =>
      staging('write', async ({ tree }, git) => {
        const target = await withChanges(context, path, tree, changes);
        await git(path, ['read-tree', '--reset', '-u', target], { settings: [NOT_SPARSE] });
      }),
    resetIndex,

    async followMerge(merged) {
      await resetIndex();
      await askWorker(['reset', '-q', merged]);
      if (isDenied) await overlookDenied(asWorker(), path, isDenied).catch(() => {});
    },

    moveSubmodules: (root, commit) =>
      withScratch(outer, (scratch) =>
        copySubmodules(outer.git, root, path, commit, {
          git: asWorker({ path: scratch, access: 'read' }),
          // A clone has the commits, and not the user's config.
          async offer(checkout) {
            const clone = join(scratch, crypto.randomUUID());
            await outer.git(scratch, ['clone', '-q', '--bare', '--dissociate', '--template=', checkout, clone]);
            return clone;
          },
        }),
      ),

    submodulesWithWork(tree) {
      const isEdited = (root: string, commit: string): Promise<boolean> =>
        withScratch(outer, async (scratch) => {
          // A new index has none of the flags that hide a change.
          const [git, index] = [asWorker({ path: scratch, access: 'write' }), join(scratch, 'index')];
          await git(root, ['read-tree', commit], { index });
          const flags = ['--porcelain', '-z', '--no-renames', '--untracked-files=all', '--ignore-submodules=dirty'];
          const entries = fields(await git(root, ['status', ...flags], { index, settings: [NOT_SPARSE] }));
          return entries.some((entry) => !isDenied?.(rawOf(join(relative(path, root), entry.slice(3)))));
        });
      const git: RunGit = (folder, ...rest) => (folder === path ? context.git : asWorker())(folder, ...rest);
      return submodulesWithWork(git, isEdited, path, tree);
    },

    shelvedIn: async () =>
      (await askWorker(['rev-list', '-1', ...BRANCHES_AND_STASH, '--not', 'HEAD', base])) ? gitDir : undefined,
  };
}
