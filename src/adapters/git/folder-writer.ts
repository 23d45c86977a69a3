// Plans an apply or an undo. A task's plans, and the content of every file that they name, stay in the state folder.
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Direction } from '../../core/model/records/delegation.ts';
import type { FolderWriter } from '../../core/ports/git.ts';
import { BridgeError } from '../../core/util/errors.ts';
import { someOf } from '../../core/util/text.ts';
import { deniedBy } from './denied.ts';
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
import { isObstructed, mergeWithFolder } from './merge.ts';
import { locate } from './repository.ts';
import { workingTreeOf } from './snapshot.ts';
import {
  ABSENT,
  type GitContext,
  isBridgedConfig,
  lstatOf,
  NOT_SPARSE,
  parentsOf,
  SUBMODULE,
  shown,
  type TreeChange,
  treeChanges,
  withScratch,
} from './trees.ts';

/** Files that are flushed together share the wait for the disk. */
const FILES_AT_ONCE = 16;

const isAllowed = ({ path, modes }: TreeChange, projectPrefix: string): boolean =>
  shown(path).startsWith(projectPrefix) && !/(^|\/)(\.git|\.\.)(\/|$)/i.test(path) && !modes.includes(SUBMODULE);

function lineEndOf(text: string): '\n' | '\r\n' | undefined {
  const [crlf, lf] = [text.includes('\r\n'), /(?<!\r)\n/.test(text)];
  return crlf === lf || text.includes('\0') ? undefined : crlf ? '\r\n' : '\n';
}

const withLineEnds = (content: Buffer, lineEnd: string): Buffer =>
  Buffer.from(content.toString('latin1').replace(/\r?\n/g, lineEnd), 'latin1');

/** A changed file keeps its own permissions, of which git knows only whether it can be run. */
function modeAfter(mode: number, [from, to]: TreeChange['modes']): number {
  if (from === to) return mode;
  return (mode & ~0o111) | (to === '100755' ? (mode & 0o444) >> 2 : 0);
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
      throw new BridgeError(
        'conflict',
        `This machine does not have the record of what was applied, ${dirOf(taskId)}.`,
        '`bridged gc` may have removed it. Take the change out by hand.',
      );
    });
    return JSON.parse(text);
  }

  /** Returns nothing if the two sides overlap, or are not text. */
  const mergeFile = (ours: Buffer, base: Buffer, theirs: Buffer): Promise<Buffer | undefined> =>
    withScratch(context, async (scratch) => {
      const sides = Object.entries({ ours, base, theirs });
      await Promise.all(sides.map(([name, content]) => writeFile(join(scratch, name), content)));
      const merged = await git(scratch, ['merge-file', '-p', ...sides.map(([name]) => join(scratch, name))], {
        bytes: true,
      }).catch(() => undefined);
      return merged === undefined ? undefined : Buffer.from(merged, 'latin1');
    });

  /**
   * git checks a file out as `old`, but the user's copy may have more than git keeps: other line ends, or what a clean
   * filter strips. Returns the new content with that kept, or nothing if it cannot be.
   */
  async function carriedOver(onDisk: Buffer, old: Buffer, made: Buffer): Promise<Buffer | undefined> {
    if (onDisk.equals(old)) return made;
    const lineEnd = lineEndOf(onDisk.toString('latin1'));
    const [from, to] = lineEnd ? [withLineEnds(old, lineEnd), withLineEnds(made, lineEnd)] : [old, made];
    if (onDisk.equals(from)) return to;
    return (
      (await mergeFile(onDisk, from, to)) ??
      (withLineEnds(onDisk, '\n').equals(withLineEnds(old, '\n')) ? made : undefined)
    );
  }

  /** git checks both versions out into a scratch folder, so that its filters, such as LFS, have run. */
  const entriesFor = (
    taskId: string,
    root: string,
    trees: string[],
    writes: TreeChange[],
  ): Promise<{ entries: Entry[]; conflicts: string[] }> =>
    withScratch(context, async (scratch) => {
      for (const [side, tree] of trees.entries()) {
        const options = { index: join(scratch, `index-${side}`), settings: [NOT_SPARSE] };
        const input = writes
          .flatMap(({ path, modes }) => (modes[1] === ABSENT || modes[side] === ABSENT ? [] : `${path}\0`))
          .join('');
        await git(root, ['read-tree', tree], options);
        await git(root, ['checkout-index', `--prefix=${scratch}/${side}/`, '-z', '--stdin'], {
          ...options,
          input,
          bytes: true,
        });
      }
      const [entries, conflicts]: [Entry[], string[]] = [[], []];
      async function entryFor({ path, modes }: TreeChange): Promise<Entry> {
        const [before, old, made] = await Promise.all(
          [root, `${scratch}/0`, `${scratch}/1`].map((folder) => readOnDisk(folder, path)),
        );
        let after = made;
        if (before && old && made && before.mode !== 'symlink' && made.mode !== 'symlink') {
          const content = await carriedOver(before.content, old.content, made.content);
          if (!content) conflicts.push(shown(path));
          after = content && { content, mode: modeAfter(before.mode, modes) };
        }
        return { path, before: await keep(taskId, before), after: await keep(taskId, after) };
      }
      for (let at = 0; at < writes.length; at += FILES_AT_ONCE)
        entries.push(...(await Promise.all(writes.slice(at, at + FILES_AT_ONCE).map(entryFor))));
      return { entries, conflicts: conflicts.sort() };
    });

  async function planApply(
    ...[taskId, folder, range, denyRead]: Parameters<FolderWriter['planApply']>
  ): ReturnType<FolderWriter['planApply']> {
    const { root, prefix, projectPrefix } = await locate(context, folder);
    const isDenied = await deniedBy(context, denyRead);
    const { folder: seen, tree, writes, conflicts } = await mergeWithFolder(context, root, range, isDenied);
    const refused = writes.filter((change) => !isAllowed(change, projectPrefix)).map(({ path }) => shown(path));
    if (refused.length > 0) {
      const message = `Nothing was written, because bridged writes to no submodule and nowhere outside the project: ${someOf(refused)}.`;
      throw new BridgeError('apply_conflict', message, 'Apply the diff with git.', refused);
    }
    if (conflicts.length > 0) return { conflicts };

    await mkdir(dirOf(taskId), { recursive: true, mode: 0o700 });
    const { entries, conflicts: filtered } = await entriesFor(taskId, root, [seen.tree, tree], writes);
    if (filtered.length > 0) return { conflicts: filtered };
    // An edit between the snapshot and the reading of a file would be in neither the merge nor the check before writing.
    const now = await workingTreeOf(context, root, isDenied);
    const edited = new Set((await treeChanges(git, root, seen.tree, now.tree)).map(({ path }) => path));
    const overtaken = writes.filter(({ path }) => edited.has(path)).map(({ path }) => shown(path));
    if (overtaken.length > 0) return { conflicts: overtaken };

    const foldersOf = (some: Entry[]): string[] => [...new Set(some.flatMap(({ path }) => parentsOf(path)))];
    const inUse = new Set(foldersOf(entries.filter(({ after }) => after)));
    const emptied = foldersOf(entries.filter(({ after }) => !after)).filter(
      (path) => !inUse.has(path) && !prefix.startsWith(`${shown(path)}/`),
    );
    const created: string[] = [];
    for (const path of foldersOf(entries.filter(({ before }) => !before)))
      if (!(await lstatOf(root, path))?.isDirectory()) created.push(path);
    await savePlan(taskId, 'apply', { root, entries, emptied, created });

    const unchecked = await treeChanges(git, root, range.commit, tree);
    return {
      conflicts: [],
      stale: unchecked.some(({ path }) => !isBridgedConfig(path) && !isDenied?.(path)) || undefined,
    };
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
    const contents = await Promise.all(sides.map(({ hash }) => readFile(join(dirOf(taskId), hash))));
    const content = await mergeFile(...(contents as [Buffer, Buffer, Buffer]));
    return content && keep(taskId, { content, mode: now.mode === applied.mode ? original.mode : now.mode });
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
    plansDir,
    planned: () => readdir(plansDir).catch(() => []),
    forget: (taskId) => rm(dirOf(taskId), { recursive: true, force: true }),
  };
}
