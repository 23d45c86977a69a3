import { mkdir, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import * as v from 'valibot';
import { isInside } from '../../paths.ts';
import { type AgentTool, defineTool, type Turn } from './tool.ts';

const MAX_FILE_BYTES = 8 * 1024 * 1024;
const MAX_MATCHES = 200;
const UNSEARCHED = new Set(['.git', 'node_modules']);

const path = v.string();
const line = v.optional(v.pipe(v.number(), v.integer()));

/** Throws for a file that an edit would mangle. */
async function readText(file: string): Promise<string> {
  const found = await stat(file);
  if (!found.isFile()) throw new Error('That is not a file. Use list_files for a folder.');
  if (found.size > MAX_FILE_BYTES) throw new Error('That file is too large.');
  return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(await readFile(file));
}

/** Follows no symlink, so it never leaves the folder. */
async function* filesUnder(folder: string): AsyncGenerator<string> {
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
    if (entry.isFile()) yield join(folder, entry.name);
    else if (entry.isDirectory() && !UNSEARCHED.has(entry.name)) yield* filesUnder(join(folder, entry.name));
  }
}

export function fileTools(folder: string, mayEdit: boolean): Record<string, AgentTool> {
  async function resolveInside(given: string): Promise<string> {
    const file = resolve(folder, given);
    if (!(await isInside(folder, file, false))) throw new Error(`${given} is outside your folder.`);
    return file;
  }

  /** `newText` is called again after the permission, since the file may have changed while the owner was asked. */
  async function save(
    file: string,
    newText: () => Promise<string>,
    title: string,
    rawInput: object,
    turn: Turn,
  ): Promise<string> {
    await newText();
    await turn.permit({ kind: 'edit', title, locations: [{ path: file }], rawInput });
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, await newText());
    return `Wrote ${relative(folder, file)}.`;
  }

  const reading = {
    read_file: defineTool(
      'Read a text file, or some of its lines, counted from 1.',
      { path, from_line: line, to_line: line },
      async (input) =>
        (await readText(await resolveInside(input.path)))
          .split('\n')
          .slice(Math.max(0, (input.from_line ?? 1) - 1), input.to_line)
          .join('\n'),
    ),
    list_files: defineTool('List a folder. Folders end in a slash.', { path: v.optional(path, '.') }, async (input) => {
      const entries = await readdir(await resolveInside(input.path), { withFileTypes: true });
      return entries.map((entry) => entry.name + (entry.isDirectory() ? '/' : '')).join('\n');
    }),
    search: defineTool(
      'Find the lines that match a regular expression.',
      { pattern: v.string(), path: v.optional(path, '.') },
      async (input, turn) => {
        const [pattern, start] = [new RegExp(input.pattern), await resolveInside(input.path)];
        const matches: string[] = [];
        for await (const file of (await stat(start)).isFile() ? [start] : filesUnder(start)) {
          turn.signal.throwIfAborted();
          for (const [at, text] of (await readText(file).catch(() => '')).split('\n').entries()) {
            if (text && pattern.test(text)) matches.push(`${relative(folder, file)}:${at + 1}: ${text.slice(0, 300)}`);
            if (matches.length >= MAX_MATCHES) return `${matches.join('\n')}\n[There may be more.]`;
          }
        }
        return matches.join('\n') || 'No line matches.';
      },
    ),
  };
  if (!mayEdit) return reading;
  return {
    ...reading,
    write_file: defineTool(
      'Create a file, or replace all of one.',
      { path, content: v.string() },
      async (input, turn) =>
        save(await resolveInside(input.path), async () => input.content, 'write_file', input, turn),
    ),
    edit_file: defineTool(
      'Replace the one place in a file that reads `old` with `new`.',
      { path, old: v.pipe(v.string(), v.nonEmpty()), new: v.string() },
      async (input, turn) => {
        const file = await resolveInside(input.path);
        const edited = async (): Promise<string> => {
          const parts = (await readText(file)).split(input.old);
          if (parts.length === 2) return parts.join(input.new);
          throw new Error(`\`old\` is in the file ${parts.length - 1} times, and must be there once.`);
        };
        return save(file, edited, 'edit_file', input, turn);
      },
    ),
  };
}
