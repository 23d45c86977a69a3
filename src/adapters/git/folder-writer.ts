// Plans an apply or an undo. A task's plans, and the content of every file that they name, stay in the state folder.
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Direction } from '../../core/model/records/delegation.ts';
import type { FolderWriter } from '../../core/ports/git.ts';
import { BridgeError } from '../../core/util/errors.ts';
import {
  type Entry,
  type FileOnDisk,
  type FileState,
  type Plan,
  readOnDisk,
  reversed,
  stateOf,
  writePlan,
} from './files.ts';
import { isObstructed, mergeWithFolder, parentsOf } from './merge.ts';
import { locate } from './repository.ts';
import { snapshot } from './snapshot.ts';
import {
  ABSENT,
  type GitContext,
  lstatOf,
  NOT_SPARSE,
  SUBMODULE,
  shown,
  type TreeChange,
  treeChanges,
  withScratch,
} from './trees.ts';

const isAllowed = ({ path, modes }: TreeChange, projectPrefix: string): boolean =>
  shown(path).startsWith(projectPrefix) && !/(^|\/)(\.git|\.\.)(\/|$)/i.test(path) && !modes.includes(SUBMODULE);

function lineEndOf(text: string): '\n' | '\r\n' | undefined {
  const [crlf, lf] = [text.includes('\r\n'), /(?<!\r)\n/.test(text)];
  return crlf === lf || text.includes('\0') ? undefined : crlf ? '\r\n' : '\n';
}

export function folderWriter(context: GitContext): FolderWriter {
  const { git } = context;
  const plansDir = join(context.stateDir, 'applied');
  const dirOf = (taskId: string): string => join(plansDir, taskId);

  async function keep(taskId: string, file: FileOnDisk | undefined): Promise<FileState | undefined> {
    const state = file && stateOf(file);
    if (state) await writeFile(join(dirOf(taskId), state.hash), file.content, { mode: 0o600, flush: true });
    return state;
  }

  const savePlan = (taskId: string, direction: Direction, plan: Plan): Promise<void> =>
    writeFile(join(dirOf(taskId), `${direction}.json`), JSON.stringify(plan), { flush: true });

  async function loadPlan(taskId: string, direction: Direction): Promise<Plan> {
    const text = await readFile(join(dirOf(taskId), `${direction}.json`), 'utf8').catch(() => {
      throw new BridgeError('conflict', `This machine does not have the record of what was applied, ${dirOf(taskId)}.`);
    });
    return JSON.parse(text);
  }

  /** A changed file keeps its own permissions and line ends, unless the worker changed those. git would reset both. */
  async function likeBefore(
    root: string,
    { modes, blobs }: TreeChange,
    before: FileOnDisk,
    after: FileOnDisk,
  ): Promise<FileOnDisk> {
    if (before.mode === 'symlink' || after.mode === 'symlink') return after;
    const runnable = modes[1] === '100755' ? (before.mode & 0o444) >> 2 : 0;
    const mode = modes[0] === modes[1] ? before.mode : (before.mode & ~0o111) | runnable;
    const text = after.content.toString('latin1');
    const [had, got] = [lineEndOf(before.content.toString('latin1')), lineEndOf(text)];
    if (!had || !got || had === got) return { ...after, mode };
    const [from, to] = await Promise.all(
      blobs.map((blob) => git(root, ['cat-file', 'blob', blob], { bytes: true }).then(lineEndOf)),
    );
    return { mode, content: from === to ? Buffer.from(text.replaceAll(got, had), 'latin1') : after.content };
  }

  /** git checks the new files out into a scratch folder, so that its filters, such as LFS, have run. */
  const entriesFor = (taskId: string, root: string, tree: string, writes: TreeChange[]): Promise<Entry[]> =>
    withScratch(context, async (scratch) => {
      const [index, staged] = [join(scratch, 'index'), join(scratch, 'files')];
      const input = writes.flatMap(({ path, modes }) => (modes[1] === ABSENT ? [] : `${path}\0`)).join('');
      await git(root, ['read-tree', tree], { index, settings: [NOT_SPARSE] });
      await git(root, ['checkout-index', `--prefix=${staged}/`, '-z', '--stdin'], {
        index,
        input,
        bytes: true,
        settings: [NOT_SPARSE],
      });
      const entries: Entry[] = [];
      for (const change of writes) {
        const [before, made] = await Promise.all([readOnDisk(root, change.path), readOnDisk(staged, change.path)]);
        const after = before && made ? await likeBefore(root, change, before, made) : made;
        entries.push({ path: change.path, before: await keep(taskId, before), after: await keep(taskId, after) });
      }
      return entries;
    });

  async function planApply(
    ...[taskId, folder, range]: Parameters<FolderWriter['planApply']>
  ): ReturnType<FolderWriter['planApply']> {
    const { root, prefix, projectPrefix } = await locate(context, folder);
    const { snapshot: seen, tree, writes, conflicts } = await mergeWithFolder(context, root, range);
    const refused = writes.filter((change) => !isAllowed(change, projectPrefix)).map(({ path }) => shown(path));
    if (conflicts.length + refused.length > 0) return { conflicts: [...new Set([...conflicts, ...refused])] };

    await mkdir(dirOf(taskId), { recursive: true, mode: 0o700 });
    const entries = await entriesFor(taskId, root, tree, writes);
    // An edit between the snapshot and the reading of a file would be in neither the merge nor the check before writing.
    const edited = new Set(
      (await treeChanges(git, root, seen, (await snapshot(context, root)).base)).map(({ path }) => path),
    );
    const overtaken = writes.filter(({ path }) => edited.has(path)).map(({ path }) => shown(path));
    if (overtaken.length > 0) return { conflicts: overtaken };

    const foldersOf = (some: Entry[]): string[] => [...new Set(some.flatMap(({ path }) => parentsOf(path)))];
    const emptied = foldersOf(entries.filter(({ after }) => !after)).filter(
      (path) => !prefix.startsWith(`${shown(path)}/`),
    );
    const created: string[] = [];
    for (const path of foldersOf(entries.filter(({ before }) => !before)))
      if (!(await lstatOf(root, path))?.isDirectory()) created.push(path);
    await savePlan(taskId, 'apply', { root, entries, emptied, created });

    const unchecked = await treeChanges(git, root, range.commit, tree);
    return { conflicts: [], stale: unchecked.some(({ path }) => !/(^|\/)bridged\.ya?ml$/.test(path)) || undefined };
  }

  /** Takes the applied change out of a file that has been edited since. Returns nothing if the edits overlap it. */
  async function unmerge(
    taskId: string,
    now: FileState,
    applied: FileState,
    original: FileState,
  ): Promise<FileState | undefined> {
    const sides = [now, applied, original];
    if (sides.some(({ mode }) => mode === 'symlink')) return undefined;
    const merged = await git(
      dirOf(taskId),
      ['merge-file', '-p', ...sides.map(({ hash }) => join(dirOf(taskId), hash))],
      { bytes: true },
    ).catch(() => undefined);
    const mode = now.mode === applied.mode ? original.mode : now.mode;
    return merged === undefined ? undefined : keep(taskId, { mode, content: Buffer.from(merged, 'latin1') });
  }

  async function planUndo(taskId: string): ReturnType<FolderWriter['planUndo']> {
    const plan = reversed(await loadPlan(taskId, 'apply'));
    const { root } = plan;
    await locate(context, root);
    const deleted = new Set(plan.entries.filter(({ after }) => !after).map(({ path }) => path));
    const [entries, conflicts]: [Entry[], string[]] = [[], []];
    for (const { path, before: applied, after: original } of plan.entries) {
      const now = await keep(taskId, await readOnDisk(root, path));
      if (now?.hash === applied?.hash) {
        const keepsMode = now && original && now.mode !== applied?.mode && original.mode !== 'symlink';
        if (!now && (await isObstructed(root, path, deleted))) conflicts.push(shown(path));
        entries.push({ path, before: now, after: keepsMode ? { ...original, mode: now.mode } : original });
      } else if (now?.hash !== original?.hash) {
        const after = now && applied && original && (await unmerge(taskId, now, applied, original));
        if (!after) conflicts.push(shown(path));
        entries.push({ path, before: now, after });
      }
    }
    if (conflicts.length === 0) await savePlan(taskId, 'undo', { ...plan, entries });
    return { conflicts };
  }

  return {
    planApply,
    planUndo,
    write: async (taskId, direction, resuming) => writePlan(await loadPlan(taskId, direction), dirOf(taskId), resuming),
    planned: () => readdir(plansDir).catch(() => []),
    forget: (taskId) => rm(dirOf(taskId), { recursive: true, force: true }),
  };
}
