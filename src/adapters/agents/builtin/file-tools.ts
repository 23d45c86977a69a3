import { mkdir, readdir, readFile, realpath, stat, writeFile } from 'node:fs/promises';
import { dirname, relative, resolve } from 'node:path';
import * as v from 'valibot';
import { deniedPaths } from '../../../core/policy/denials.ts';
import { denial } from '../../../core/policy/permissions.ts';
import { gitRunner } from '../../git/command.ts';
import { factOf, isInside } from '../../paths.ts';
import { RUN_VARIABLE } from '../../processes.ts';
import type { Settings } from './agent.ts';
import { replaceAll, replaceOnce } from './edits.ts';
import { linesOf, numbered, pageOf } from './lines.ts';
import { filesUnder } from './project-files.ts';
import { search } from './search.ts';
import { type AgentTool, defineTool, type Turn } from './tool.ts';

const MAX_EDIT_BYTES = 32 * 1024 * 1024;

const path = v.string();
const line = v.optional(v.pipe(v.number(), v.integer()));

async function readForEdit(file: string): Promise<Buffer> {
  const found = await stat(file);
  if (!found.isFile()) throw new Error('That is not a file.');
  if (found.size > MAX_EDIT_BYTES) throw new Error('That file is too large to edit.');
  return readFile(file);
}

export function fileTools(
  folder: string,
  { permissions, deny_read = [], roots, numbersLines }: Settings,
  env: Record<string, string>,
): Record<string, AgentTool> {
  const isDenied = deniedPaths(deny_read, roots);

  async function resolveAllowed(given: string): Promise<string> {
    const file = resolve(folder, given);
    if ([file, ...(await factOf(file)).leadsTo].some(isDenied))
      throw new Error(denial(`deny_read covers ${file}`).reason);
    if (permissions !== 'auto' && !(await isInside(folder, file, false)))
      throw new Error(`${given} is outside your folder.`);
    return file;
  }

  /** `newBytes` is called again after the permission, since the file may have changed while the owner was asked. */
  async function save(
    title: string,
    rawInput: { path: string },
    turn: Turn,
    newBytes: (file: string) => Promise<Buffer>,
  ): Promise<string> {
    const file = await resolveAllowed(rawInput.path);
    await newBytes(file);
    await turn.permit({ kind: 'edit', title, locations: [{ path: file }], rawInput });
    await mkdir(dirname(file), { recursive: true });
    // In place, which keeps the file's mode, owner and links.
    await writeFile(file, await newBytes(file));
    return `Wrote ${relative(folder, file)}.`;
  }

  const reading = {
    read_file: defineTool(
      `Read a text file, or some of its lines, counted from 1.${numbersLines ? ' Each line follows its number and a tab.' : ''}`,
      { path, from_line: line, to_line: line },
      async (input, { signal }, maxChars) => {
        const lines = linesOf(await resolveAllowed(input.path), signal);
        return pageOf(numbersLines ? numbered(lines) : lines, input, maxChars);
      },
    ),
    list_files: defineTool(
      'List a folder. Folders end in a slash.',
      { path: v.optional(path, '.'), from_line: line },
      async (input, _, maxChars) => {
        const listed = await realpath(await resolveAllowed(input.path));
        const entries = (await readdir(listed, { withFileTypes: true })).filter(
          ({ name }) => !isDenied(resolve(listed, name)),
        );
        const lines = entries.map((entry) => `${entry.name}${entry.isDirectory() ? '/' : ''}\n`).sort();
        return (await pageOf([lines], input, maxChars)).trimEnd();
      },
    ),
    search: defineTool(
      'Find the lines that match a regular expression. Skips what git ignores, unless `path` names it.',
      { pattern: v.string(), path: v.optional(path, '.') },
      async (input, { signal }, maxChars) => {
        const [pattern, start] = [new RegExp(input.pattern), await realpath(await resolveAllowed(input.path))];
        const git = gitRunner(env, env[RUN_VARIABLE] ?? 'search', signal);
        const files = (await stat(start)).isFile() ? [{ path: start }] : filesUnder(start, git);
        return search({ pattern, files, isDenied, folder, maxChars, signal });
      },
    ),
  };
  if (permissions === 'read_only') return reading;
  return {
    ...reading,
    write_file: defineTool(
      'Create a file, or replace all of one. It keeps its line endings and encoding, unless `exact`.',
      { path, content: v.string(), exact: v.optional(v.boolean()) },
      (input, turn) =>
        save('write_file', input, turn, async (file) => {
          const before = await readForEdit(file).catch((error) =>
            error.code === 'ENOENT' ? undefined : Promise.reject(error),
          );
          return before && !input.exact ? replaceAll(before, input.content) : Buffer.from(input.content);
        }),
    ),
    edit_file: defineTool(
      'Replace the one place in a file that reads `old` with `new`.',
      { path, old: v.pipe(v.string(), v.nonEmpty()), new: v.string() },
      (input, turn) =>
        save('edit_file', input, turn, async (file) => replaceOnce(await readForEdit(file), input.old, input.new)),
    ),
  };
}
