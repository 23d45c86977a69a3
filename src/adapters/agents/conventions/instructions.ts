// Reads a project's AGENTS.md and CLAUDE.md for a worker. Agents ignore these along with the project's config.

import { readdir } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { deniedPaths, rootsOf } from '../../../core/policy/denials.ts';
import type { Launch } from '../../../core/ports/run.ts';
import { isWithin } from '../../paths.ts';
import { platform } from '../../platform/index.ts';
import { openRegular, textOf } from '../../untrusted-files.ts';
import { projectFolders } from './folders.ts';
import type { InstructionFile } from './prompt.ts';

const KINDS = { agents: ['AGENTS.md'], claude: ['CLAUDE.md', '.claude/CLAUDE.md'] };
export type InstructionKind = keyof typeof KINDS;

const CLAUDE_RULES = '.claude/rules';
/** Claude Code loads such a rule only for the files that it names. */
const SCOPED_RULE = /^---\r?\n(?:(?!---).*\r?\n)*?paths:/;

/** A link or an import must not bring in a key or a config, which no permission check would see. */
const PROSE = /\.(md|mdc|markdown|\w+rules)$/i;
const CODE = /^ *(```|~~~).*?^ *\1|`[^`\n]*`/gms;
const IMPORT = /(?<=^|\s)@((?:\\ |\S)+?\.(?:md|mdc|markdown))(?![\w/-]|\.\w)/gi;
const MAX_FILES = 100;

interface Found {
  root: string;
  /** Its real path. */
  path: string;
  text: string;
}

const importsOf = ({ path, text }: Found): string[] =>
  [...text.replace(CODE, '').matchAll(IMPORT)].map(([, name = '']) =>
    resolve(dirname(path), name.replaceAll('\\ ', ' ')),
  );

function deniedFor({ tier, worker, clearance }: Launch, roots: string[]): (path: string) => boolean {
  const globs = tier.deny_read ?? [];
  const absolute = globs.map((glob) => glob.replace(/^~(?=\/)/, () => clearance.env.HOME ?? '~'));
  const inProject = deniedPaths(globs, [...rootsOf(worker), ...roots]);
  const anywhere = deniedPaths(
    absolute.filter((glob) => glob.startsWith('/')),
    ['/'],
  );
  return (path) => inProject(path) || anywhere(path);
}

/** From the repository's root down to the worker's folder: each folder's files of that kind, or else of the other. */
export async function readInstructions(launch: Launch, own: InstructionKind): Promise<InstructionFile[]> {
  const { roots, levels } = projectFolders(launch);
  const isDenied = deniedFor(launch, roots);
  const folder = levels.at(-1) ?? '';
  const files = new Map<string, InstructionFile>();

  async function read(root: string, name: string): Promise<Found | undefined> {
    const file = await openRegular(name).catch(() => undefined);
    if (!file) return undefined;
    // The open file's own path, since a worker may change a link at any moment.
    const path = await platform.pathOfOpen(file, name).catch(() => '');
    const text = (await textOf(file)).trim();
    const isAllowed = PROSE.test(path) && isWithin(root, path) && !isDenied(name) && !isDenied(path);
    return isAllowed && text ? { root, path, text } : undefined;
  }

  /** Reads each name from the first root that has it. */
  async function find(level: string, names: string[]): Promise<Found[]> {
    const found: (Found | undefined)[] = [];
    for (const name of names.slice(0, MAX_FILES)) {
      const copies = await Promise.all(roots.map((root) => read(root, join(root, level, name))));
      found.push(copies.find(Boolean));
    }
    return found.filter((one) => one !== undefined);
  }

  async function claudeRules(level: string): Promise<Found[]> {
    const listed = roots.map((root) => readdir(join(root, level, CLAUDE_RULES), { recursive: true }).catch(() => []));
    const names = [...new Set((await Promise.all(listed)).flat())]
      .filter((name) => PROSE.test(name))
      .map((name) => join(CLAUDE_RULES, name));
    return (await find(level, names.sort())).filter(({ text }) => !SCOPED_RULE.test(text));
  }

  async function add(found: Found | undefined): Promise<void> {
    if (!found || files.size >= MAX_FILES) return;
    const name = relative(join(found.root, folder), found.path);
    if (files.has(name)) return;
    files.set(name, { name, text: found.text });
    for (const path of importsOf(found).slice(0, MAX_FILES)) await add(await read(found.root, path));
  }

  for (const level of levels) {
    const ofOwnKind = await find(level, KINDS[own]);
    const main = ofOwnKind.length > 0 ? ofOwnKind : await find(level, KINDS[own === 'claude' ? 'agents' : 'claude']);
    for (const found of [...main, ...(own === 'claude' ? await claudeRules(level) : [])]) await add(found);
  }
  return [...files.values()];
}
