import { existsSync } from 'node:fs';
import { symlink } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Worktree } from '../../core/model/records/worker.ts';
import { messageOf } from '../../core/util/errors.ts';
import type { RunGit } from './command.ts';

/** git-crypt looks for its key in each worktree's own git dir, and with none it fails the checkout. */
export async function checkOutWithCryptKey(
  git: RunGit,
  { origin, path, sandboxed }: Worktree,
  checkOut: () => Promise<unknown>,
): Promise<void> {
  const key = resolve(origin, await git(origin, ['rev-parse', '--git-path', 'git-crypt']));
  if (!sandboxed && existsSync(key))
    await symlink(key, join(await git(path, ['rev-parse', '--absolute-git-dir']), 'git-crypt'));
  await checkOut().catch((error) => {
    if (!sandboxed || !messageOf(error).includes('git-crypt: Error')) throw error;
    throw new Error("A sandbox is not given git-crypt's key. Run `git-crypt lock`, or set sandbox: false.");
  });
}
