import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { newFolder } from './programs.ts';

const SETTINGS = ['user.name=bench', 'user.email=bench@example.invalid', 'gc.auto=0'].flatMap((one) => ['-c', one]);

/** With none of the user's settings. */
export const git = (cwd: string, ...args: string[]): unknown =>
  execFileSync('git', [...SETTINGS, ...args], { cwd, stdio: 'ignore', env: { PATH: process.env.PATH } });

export function writeFiles(folder: string, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
}

/** Of about 1 kB each, in 200 folders. */
export const manyFiles = (count: number): Record<string, string> =>
  Object.fromEntries(
    Array.from({ length: count }, (_, at) => [`part${at % 200}/${at}.txt`, `Line of file ${at}\n`.repeat(50)]),
  );

/** A repository with one commit of these files. */
export function newRepository(files: Record<string, string>): string {
  const folder = newFolder();
  writeFiles(folder, { '.gitignore': 'state\ntmux\nbridged.yaml\n.env\nnode_modules\n', ...files });
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Files'], ['repack', '-ad']]) git(folder, ...args);
  return folder;
}
