// The only code that writes to the user's folder. It never follows a symlink, and replaces each file in one step.
import { createHash } from 'node:crypto';
import { chmod, mkdir, readFile, readlink, rename, rm, rmdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../core/util/errors.ts';
import { isReachable, lstatOf, onDisk, parentsOf, shown } from './trees.ts';

/** A file's content, by its hash, and its permissions. A symlink's content is its target. */
export interface FileState {
  hash: string;
  mode: number | 'symlink';
}

export interface Entry {
  path: string;
  before?: FileState;
  after?: FileState;
}

export interface Plan {
  root: string;
  entries: Entry[];
  /** The folders to remove if that leaves them empty, and those that the plan creates. */
  emptied: string[];
  created: string[];
}

export type FileOnDisk = { mode: FileState['mode']; content: Buffer };

export const stateOf = ({ mode, content }: FileOnDisk): FileState => ({
  mode,
  hash: createHash('sha256').update(content).digest('hex'),
});

export const isSame = (a: FileState | undefined, b: FileState | undefined): boolean =>
  a?.hash === b?.hash && a?.mode === b?.mode;

/** Returns nothing for a folder, and for a path that leads through a symlink. */
export async function readOnDisk(root: string, path: string): Promise<FileOnDisk | undefined> {
  if (!(await isReachable(root, path))) return undefined;
  const found = await lstatOf(root, path);
  if (found?.isSymbolicLink()) return { mode: 'symlink', content: await readlink(onDisk(root, path), 'buffer') };
  return found?.isFile() ? { mode: found.mode & 0o7777, content: await readFile(onDisk(root, path)) } : undefined;
}

const draftOf = (path: string): string => path.replace(/[^/]*$/, '.bridged-draft');

async function put(root: string, path: string, { mode }: FileState, content: Buffer): Promise<void> {
  for (const parent of parentsOf(path)) {
    // If a file or a symlink is there, mkdir fails.
    if (!(await lstatOf(root, parent))?.isDirectory()) await mkdir(onDisk(root, parent));
  }
  const [draft, target] = [onDisk(root, draftOf(path)), onDisk(root, path)];
  await rm(draft, { force: true });
  try {
    if (mode === 'symlink') await symlink(content, draft);
    else await writeFile(draft, content, { flag: 'wx', mode: 0o600, flush: true }).then(() => chmod(draft, mode));
    if ((await lstatOf(root, path))?.isDirectory()) await rmdir(target);
    await rename(draft, target);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

/** Returns the files that hold neither their content from before nor that from after. It stops at the first, unless it is to `goOn`. */
async function carryOut({ root, entries, emptied }: Plan, contentDir: string, goOn: boolean): Promise<string[]> {
  const changed: string[] = [];
  async function writeAll(some: Entry[]): Promise<void> {
    for (const { path, before, after } of some) {
      if (changed.length > 0 && !goOn) return;
      const file = await readOnDisk(root, path);
      const now = file && stateOf(file);
      if (isSame(now, after)) continue;
      if (!isSame(now, before)) changed.push(shown(path));
      else if (after) await put(root, path, after, await readFile(join(contentDir, after.hash)));
      else await rm(onDisk(root, path));
    }
  }
  // Deletions come first, since a file may take the place of a folder, or a folder that of a file.
  await writeAll(entries.filter(({ after }) => !after));
  for (const folder of emptied.toSorted().reverse())
    if (await isReachable(root, `${folder}/`)) await rmdir(onDisk(root, folder)).catch(() => {});
  await writeAll(entries.filter(({ after }) => after));
  return changed;
}

export const reversed = ({ root, entries, emptied, created }: Plan): Plan => ({
  root,
  entries: entries.map(({ path, before, after }) => ({ path, before: after, after: before })),
  emptied: created,
  created: emptied,
});

export async function writePlan(plan: Plan, contentDir: string, resuming: boolean): Promise<string[]> {
  const rollBack = (): Promise<unknown> =>
    carryOut(reversed(plan), contentDir, true).catch((error) => {
      throw new Error(
        `The folder could not be put back as it was: ${messageOf(error)}. Its old files are in ${contentDir}.`,
      );
    });
  const changed = await carryOut(plan, contentDir, resuming).catch(async (error) => {
    await rollBack();
    throw new Error(`${messageOf(error)}. The folder is as it was.`);
  });
  if (changed.length > 0 && !resuming) await rollBack();
  return changed;
}
