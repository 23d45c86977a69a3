import { isUtf8 } from 'node:buffer';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { CommitRange } from '../../core/ports/git.ts';
import { TooMuchOutput } from './command.ts';
import { type GitContext, shown, withScratch } from './trees.ts';

const isText = (raw: string): boolean => isUtf8(Buffer.from(raw, 'latin1'));

export async function diff(
  context: GitContext,
  folder: string,
  { base, commit }: CommitRange,
  mostBytes: number,
): Promise<string | undefined> {
  const args = ['diff-tree', '-r', '-p', '--binary', '--find-renames', '--ignore-submodules=none', base, commit];
  const byFile = async (...settings: string[]): Promise<string[]> =>
    (await context.git(folder, args, { bytes: true, settings, mostBytes })).split(/(?<=\n)(?=diff --git )/);
  try {
    const files = await byFile();
    if (files.every(isText)) return shown(files.join(''));
    // An answer is JSON, so a file in another encoding goes as a binary patch, which `git apply` takes byte for byte.
    return await withScratch(context, async (scratch) => {
      await writeFile(join(scratch, 'attributes'), '* -diff\n');
      const binary = await byFile(`core.attributesFile=${join(scratch, 'attributes')}`, 'core.quotePath=true');
      return shown(files.map((file, at) => (isText(file) ? file : binary[at])).join(''));
    });
  } catch (error) {
    if (error instanceof TooMuchOutput) return undefined;
    throw error;
  }
}
