import { isUtf8 } from 'node:buffer';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { CommitRange } from '../../core/ports/git.ts';
import { type GitOptions, TooMuchOutput } from './command.ts';
import { type GitContext, shown, withScratch } from './trees.ts';

const isText = (raw: string): boolean => isUtf8(Buffer.from(raw, 'latin1'));

export async function diff(
  context: GitContext,
  folder: string,
  { base, commit }: CommitRange,
  mostBytes: number,
): Promise<string | undefined> {
  const args = ['diff-tree', '-r', '-p', '--binary', '--find-renames', '--ignore-submodules=none', base, commit];
  const byFile = async (from: string, flags: string[] = [], options?: GitOptions): Promise<string[]> =>
    (await context.git(from, [...flags, ...args], { ...options, bytes: true, mostBytes })).split(
      /(?<=\n)(?=diff --git )/,
    );
  try {
    const files = await byFile(folder);
    if (files.every(isText)) return shown(files.join(''));
    // An answer is JSON, so a file in another encoding goes as a binary patch, which `git apply` takes byte for byte.
    return await withScratch(context, async (scratch) => {
      // In an empty work tree, the repository's own attributes do not overrule this one.
      await writeFile(join(scratch, '.gitattributes'), '* -diff\n');
      const flags = [`--git-dir=${await context.git(folder, ['rev-parse', '--absolute-git-dir'])}`, '--work-tree=.'];
      const binary = await byFile(scratch, flags, { index: join(scratch, 'index'), settings: ['core.quotePath=true'] });
      return shown(files.map((file, at) => (isText(file) ? file : binary[at])).join(''));
    });
  } catch (error) {
    if (error instanceof TooMuchOutput) return undefined;
    throw error;
  }
}
