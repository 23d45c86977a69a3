import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { andAbove } from './directories.ts';

/** For a folder in a linked git worktree, returns the same place in its repository's main checkout. */
export function inMainCheckout(folder: string): string | undefined {
  const top = andAbove(folder).find((place) => existsSync(join(place, '.git')));
  if (!top || statSync(join(top, '.git')).isDirectory()) return undefined;
  const { stdout } = spawnSync('git', ['--git-dir', join(top, '.git'), 'worktree', 'list', '--porcelain'], {
    encoding: 'utf8',
  });
  // A bare repository has no HEAD line. For a submodule, git names a folder that is not a checkout.
  const main = /^worktree (.*)\nHEAD /.exec(stdout ?? '')?.[1];
  return main && main !== top && existsSync(join(main, '.git')) ? join(main, relative(top, folder)) : undefined;
}
