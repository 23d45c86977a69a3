// Runs once, before the tests. The built command starts several times faster than the source does through tsx.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const NOT_COPIED = /^(\..*|node_modules|dist|test|bench)$/;

/** Builds a copy of the project, so that two runs at once do not overwrite each other's `dist`. */
export default function setUp(project) {
  const { root } = project.config;
  const copy = realpathSync(mkdtempSync(join(tmpdir(), 'br-build-')));
  const remove = () => rmSync(copy, { recursive: true });
  try {
    for (const name of readdirSync(root).filter((name) => !NOT_COPIED.test(name)))
      cpSync(join(root, name), join(copy, name), { recursive: true });
    symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
    execFileSync('npm', ['run', '--silent', 'build'], { cwd: copy, stdio: 'inherit' });
  } catch (error) {
    remove();
    throw error;
  }
  project.provide('dist', join(copy, 'dist'));
  return remove;
}
