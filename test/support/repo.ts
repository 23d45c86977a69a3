import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Makes the sandbox's project a git repository with one commit, and gives the way to run git in it. */
export function repoIn(box, files = { 'a.txt': 'one\ntwo\n' }) {
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@localhost'];
  const git = (...args) =>
    execFileSync('git', [...identity, '--no-optional-locks', ...args], {
      cwd: box.project,
      env: box.env,
      encoding: 'utf8',
    }).trimEnd();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(box.project, name)), { recursive: true });
    writeFileSync(join(box.project, name), text);
  }
  git('init', '-q', '-b', 'main');
  git('add', '-A');
  git('commit', '-q', '-m', 'First');
  return git;
}
