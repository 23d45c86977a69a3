// Lists, measures and deletes the branches and refs that tasks leave in a repository.
import type { Checkout } from '../../core/policy/artifacts.ts';
import type { Branches } from '../../core/ports/git.ts';
import { BridgeError, messageOf } from '../../core/util/errors.ts';
import { EMAIL, NO_GIT } from './command.ts';
import { isWholeRef, NO_REPOSITORY, refOf } from './repository.ts';
import type { GitContext } from './trees.ts';

const PATTERNS = ['refs/bridged', 'refs/heads/bridged', 'refs/heads/bridged-*'];

const nameOf = (ref: string): string => ref.replace(/^refs\/heads\//, '');

function checkoutsIn(listed: string): Checkout[] {
  return listed.split('\n\n').flatMap((entry) => {
    const [, path, head = '', ref] = /^worktree (.*?)\nHEAD (\w+)\n(?:branch (\S+))?/s.exec(entry) ?? [];
    return path ? { path, head, branch: ref && nameOf(ref), isLocked: /^locked/m.test(entry) } : [];
  });
}

export function branches({ git }: GitContext): Branches {
  /** Commits that only a detached `HEAD` has are lost at the next checkout, so they do not count as merged. */
  async function currentTip(folder: string): Promise<string> {
    const ref = await git(folder, ['symbolic-ref', '--quiet', 'HEAD'], { alsoExits: 1 });
    return ref && git(folder, ['rev-parse', '--quiet', '--verify', ref], { alsoExits: 1 });
  }

  return {
    async listBranches(folder) {
      const checkouts = await git(folder, ['worktree', 'list', '--porcelain']).then(checkoutsIn, (error) => {
        if (messageOf(error) !== NO_GIT && !NO_REPOSITORY.test(messageOf(error))) throw error;
      });
      if (!checkouts) return undefined;
      const list = async (...flags: string[]): Promise<string[]> => {
        const format = '--format=%(refname) %(objectname) %(committeremail)';
        return (await git(folder, ['for-each-ref', format, ...flags, ...PATTERNS])).split('\n').filter(Boolean);
      };
      const tip = await currentTip(folder);
      const merged = new Set(tip ? await list(`--merged=${tip}`) : []);
      const branches = (await list()).map((line) => {
        const [ref = '', commit = '', email] = line.split(' ');
        return { name: nameOf(ref), commit, isByBridged: email === `<${EMAIL}>`, isMerged: merged.has(line) };
      });
      return { branches, checkouts };
    },

    async describeTip(folder, commit) {
      if (/^0+$/.test(commit)) return undefined;
      const tip = await currentTip(folder);
      const email = (await git(folder, ['rev-list', '-1', '--encoding=UTF-8', '--format=%ce', commit])).split('\n')[1];
      const isMerged = tip !== '' && (await git(folder, ['rev-list', '-1', commit, '--not', tip])) === '';
      return { commit, isByBridged: email === EMAIL, isMerged };
    },

    bytesOnlyIn(folder, commit) {
      const others = ['--exclude=bridged[/-]*', '--branches', '--remotes'];
      const args = ['rev-list', '--objects', '--disk-usage', '--missing=allow-any', commit, '--not', ...others];
      // `--disk-usage` came in git 2.31.
      return git(folder, args).then(Number, () => undefined);
    },

    async deleteBranch(folder, { branch, commit }) {
      const ref = refOf(branch);
      const [tip, checkedOutIn] = (
        await git(folder, ['for-each-ref', '--format=%(objectname)%00%(worktreepath)', ref])
      ).split('\0');
      if (!tip) return;
      const refusal = (problem: string): BridgeError =>
        new BridgeError(
          'conflict',
          `The branch ${branch} ${problem}, so it was kept.`,
          'Delete it with git if you mean to.',
        );
      if (checkedOutIn) throw refusal(`is checked out in ${checkedOutIn}`);
      if (tip !== commit) throw refusal('has moved since the task ended');
      // Only `git branch` knows of a branch that is being rebased or bisected.
      await git(folder, isWholeRef(branch) ? ['update-ref', '-d', ref, commit] : ['branch', '-D', branch]).catch(
        (error) => Promise.reject(refusal(`could not be deleted (${messageOf(error)})`)),
      );
    },
  };
}
