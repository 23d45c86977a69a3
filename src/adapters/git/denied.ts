// The files under `deny_read`.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { matcherOf } from '../../core/util/globs.ts';
import { type GitContext, shown } from './trees.ts';

export type IsDenied = (raw: string) => boolean;

/** Returns globs from the checkout's root. One with a slash is also meant from the project's folder. */
export async function fromRoot({ git, projectFolder }: GitContext, globs: string[] = []): Promise<string[]> {
  const anchored = globs.map((glob) => glob.trim()).filter((glob) => /\/./.test(glob));
  const prefix = anchored.length > 0 && (await git(projectFolder, ['rev-parse', '--show-prefix']).catch(() => ''));
  if (!prefix) return globs;
  const escaped = prefix.replace(/[*?[\]{}()!\\]/g, '\\$&');
  return [...globs, ...anchored.map((glob) => escaped + glob.replace(/^\.?\//, ''))];
}

/** Returns nothing if there are no globs. */
export async function deniedBy(context: GitContext, globs: string[] = []): Promise<IsDenied | undefined> {
  if (globs.length === 0) return undefined;
  const matches = matcherOf(await fromRoot(context, globs));
  return (raw) => matches(shown(raw).replace(/\/$/, ''));
}

/** The lines of a .gitignore that mean the same as the glob. git knows no braces. */
export function ignoreLinesOf(glob: string): string[] {
  const [, before, choices, after] = /^(.*)(?<!\\)\{([^{}]*)\}(.*)$/.exec(glob) ?? [];
  if (choices !== undefined) return choices.split(',').flatMap((choice) => ignoreLinesOf(before + choice + after));
  return [glob.trim().replace(/^\.\//, '/').replace(/\/$/, '').replace(/^[!#]/, '\\$&')];
}

/** Finds ignored files too, and follows no link. */
export async function deniedFilesIn(root: string, isDenied: IsDenied, folder = ''): Promise<string[]> {
  const entries = await readdir(join(root, folder), { withFileTypes: true }).catch(() => []);
  const found = entries.map((entry) => {
    const path = join(folder, entry.name);
    if (entry.name === '.git') return [];
    if (entry.isDirectory()) return deniedFilesIn(root, isDenied, path);
    return entry.isFile() && isDenied(Buffer.from(path).toString('latin1')) ? [join(root, path)] : [];
  });
  return (await Promise.all(found)).flat();
}
