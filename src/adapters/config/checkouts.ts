import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { andAbove } from './directories.ts';

/** A bare repository has no main checkout, so the worktree of its default branch stands for that. */
function mainCheckoutOf(gitDir: string): string | undefined {
  const git = (dir: string, ...args: string[]): string =>
    spawnSync('git', ['--git-dir', dir, ...args], { encoding: 'utf8' }).stdout ?? '';
  const entries = git(gitDir, 'worktree', 'list', '--porcelain').split('\n\n');
  const isBare = /^bare$/m.test(entries[0] ?? '');
  const branch =
    isBare && git(git(gitDir, 'rev-parse', '--git-common-dir').trimEnd(), 'symbolic-ref', 'HEAD').trimEnd();
  const main = isBare ? entries.find((entry) => entry.split('\n').includes(`branch ${branch}`)) : entries[0];
  return /^worktree (.*)\nHEAD /.exec(main ?? '')?.[1];
}

/** For a folder in a linked git worktree, returns the same place in its repository's main checkout. */
export function inMainCheckout(folder: string): string | undefined {
  const top = andAbove(folder).find((place) => existsSync(join(place, '.git')));
  if (!top || statSync(join(top, '.git')).isDirectory()) return undefined;
  const main = mainCheckoutOf(join(top, '.git'));
  // For a submodule, git names a folder that is not a checkout.
  return main && main !== top && existsSync(join(main, '.git')) ? join(main, relative(top, folder)) : undefined;
}
