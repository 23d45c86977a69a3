import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Launch } from '../../../core/ports/run.ts';
import { readUntrusted } from '../../untrusted-files.ts';
import { projectFolders } from '../conventions/folders.ts';

const STRING = String.raw`(?:"[^"\\\n]*"|'[^'\\\n]*')`;
const COMMENT = new RegExp(`(${STRING})|#.*`, 'g');
const listOf = (item: string): string => String.raw`\[\s*${item}(?:\s*,\s*${item})*[\s,]*\]`;
/** Each word is a string, or a list of the strings that it may be. */
const PATTERN = new RegExp(String.raw`\bpattern\s*=\s*(${listOf(`(?:${STRING}|${listOf(STRING)})`)})`);
const FORBIDDEN = /\bdecision\s*=\s*["']forbidden["']/;

/** A rules file is a program that could grant anything, so only the literal patterns that it forbids are taken. */
const forbiddenIn = (text: string): string[] =>
  text
    .replace(COMMENT, '$1')
    .split(/\bprefix_rule\s*\(/)
    .filter((call) => FORBIDDEN.test(call))
    .flatMap((call) => PATTERN.exec(call)?.[1] ?? []);

/** The commands that the project's own rules for Codex forbid, as lines of a rules file. */
export async function projectDenials(launch: Launch): Promise<string[]> {
  const { roots, levels } = projectFolders(launch);
  const patterns: string[] = [];
  for (const folder of levels.flatMap((level) => roots.map((root) => join(root, level, '.codex/rules')))) {
    const names = (await readdir(folder).catch(() => [])).filter((name) => name.endsWith('.rules'));
    for (const name of names) patterns.push(...forbiddenIn(await readUntrusted(join(folder, name)).catch(() => '')));
  }
  return [...new Set(patterns)].map((pattern) => `prefix_rule(pattern=${pattern}, decision="forbidden")\n`);
}
