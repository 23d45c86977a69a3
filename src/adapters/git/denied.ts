// The files under `deny_read`.
import { matcherOf } from '../../core/util/globs.ts';
import type { IsDenied } from './staging.ts';
import { type GitContext, shown, treeChanges, withChanges } from './trees.ts';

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

/** Returns `tree` with the denied files as `commit` has them. */
export async function withDeniedFrom(
  context: GitContext,
  folder: string,
  tree: string,
  commit: string | undefined,
  isDenied: IsDenied | undefined,
): Promise<string> {
  if (!isDenied || !commit) return tree;
  const changes = await treeChanges(context.git, folder, tree, commit);
  return withChanges(
    context,
    folder,
    tree,
    changes.filter(({ path }) => isDenied(path)),
  );
}
