// Reads the files that workers cite. bridged can read more than a worker may, and must not do so on its behalf.

import { realpath } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { deniedPaths } from '../core/policy/denials.ts';
import type { CitedFile, CitingWorker, ReadCitedFile } from '../core/ports/cited-files.ts';
import { upToRepository } from './agents/conventions/folders.ts';
import { andAbove, type Project, pathIn } from './config/directories.ts';
import { factOf, isWithin } from './paths.ts';
import { platform } from './platform/index.ts';
import { openRegular } from './untrusted-files.ts';

const MAX_BYTES = 8 * 1024 * 1024;
const OUTSIDE = 'does not lead to a file inside your folder';

const realOrSame = (path: string): Promise<string> => realpath(path).catch(() => path);

/** Only a worktree's root is resolved, since its worker could replace any folder below that with a link. */
async function realFolderOf({ cwd, worktree }: CitingWorker, project: Project): Promise<string> {
  const root = worktree ?? project.folder;
  return isWithin(root, cwd) ? join(await realOrSame(root), relative(root, cwd)) : cwd;
}

/** Returns a test of real paths, which gives the reason why one may not be read. */
async function refusalsFor(
  { worktree, denyRead = [] }: CitingWorker,
  folder: string,
  project: Project,
  privatePaths: string[],
): Promise<(path: string) => string | undefined> {
  const projectFolder = await realOrSame(project.folder);
  const checkout = upToRepository(folder).at(-1);
  const top = worktree ? await realOrSame(worktree) : checkout === '/' ? projectFolder : (checkout as string);
  // As in a sandbox, a glob may begin at any folder from the checkout's root down to the worker's.
  const roots = [folder, ...andAbove(folder).filter((above) => isWithin(top, above)), projectFolder];
  const isDenied = deniedPaths(denyRead, worktree ? roots.slice(0, -1) : roots);
  const wholePaths = denyRead.filter((glob) => /^[~/]/.test(glob)).map((glob) => realOrSame(pathIn(project, glob)));
  const isDeniedWhole = deniedPaths(
    (await Promise.all(wholePaths)).filter((path) => !isWithin(path, folder)),
    ['/'],
  );
  // A worktree lies in the state folder.
  const hidden = (await Promise.all(privatePaths.map(realOrSame))).filter(
    (path) => !worktree || !isWithin(path, folder),
  );
  return (path) => {
    if (!isWithin(folder, path)) return OUTSIDE;
    if (/(^|\/)\.git(\/|$)/i.test(relative(folder, path))) return 'is in .git, which cannot be cited';
    if (hidden.some((one) => isWithin(one, path))) return "is one of bridged's own files, which cannot be cited";
    return isDenied(path) || isDeniedWhole(path) ? 'is under deny_read, so you may not read it' : undefined;
  };
}

/** The decoder drops a byte order mark. */
function decode(bytes: Buffer): string {
  const mark = bytes.subarray(0, 2).toString('hex');
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8').decode(bytes);
}

async function readText(real: string): Promise<Omit<CitedFile, 'path'> | { problem: string }> {
  const file = await openRegular(real);
  try {
    // A link may have been swapped in since the path was judged.
    if ((await platform.pathOfOpen(file, real)) !== real) return { problem: OUTSIDE };
    const { size } = await file.stat();
    const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(size, MAX_BYTES)));
    const text = decode(buffer.subarray(0, bytesRead));
    // git looks at as much to tell a binary file.
    if (text.slice(0, 8000).includes('\0')) return { problem: 'is not a text file' };
    const isPartial = size > MAX_BYTES;
    return { text: isPartial ? text.slice(0, text.lastIndexOf('\n') + 1) : text, isPartial };
  } finally {
    await file.close();
  }
}

/** `privatePaths` stay hidden even inside a worker's folder. */
export const citedFiles =
  (project: Project, privatePaths: string[]): ReadCitedFile =>
  async (worker, given) => {
    const folder = await realFolderOf(worker, project);
    const refusalOf = await refusalsFor(worker, folder, project, privatePaths);
    const written = resolve(worker.cwd, given);
    const named = isWithin(worker.cwd, written) ? join(folder, relative(worker.cwd, written)) : written;
    // The refusals come first, so that no answer tells whether a forbidden file exists.
    const byName = refusalOf(named);
    if (byName) return { problem: byName };
    const { leadsTo, kind } = await factOf(named);
    const [real] = leadsTo;
    if (!real) return { problem: OUTSIDE };
    const problem = refusalOf(real) ?? (kind === 'file' ? undefined : kind ? 'is not a file' : 'does not exist');
    if (problem) return { problem };
    const read = await readText(real).catch(() => ({ problem: 'cannot be read' }));
    return 'problem' in read ? read : { ...read, path: relative(folder, named) };
  };
