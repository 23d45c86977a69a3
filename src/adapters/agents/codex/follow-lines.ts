import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { splitLines } from '../../lines.ts';
import { openRegular } from '../../untrusted-files.ts';

const MAX_LINE_BYTES = 16 * 1024 * 1024;

/** A sandboxed worker can write here, so no link is followed. */
async function transcriptsIn(folder: string): Promise<string[]> {
  if (!(await lstat(folder).catch(() => undefined))?.isDirectory()) return [];
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const found = entries.map((entry) => {
    const path = join(folder, entry.name);
    return entry.isFile() && path.endsWith('.jsonl') ? [path] : transcriptsIn(path);
  });
  return (await Promise.all(found)).flat();
}

/**
 * Follows the JSON-lines files under a folder. Each call returns the new lines, oldest first. The format is
 * Codex's own, so a line that cannot be read is skipped.
 */
export function followLines<T extends { at: string }>(
  folder: string,
  read: (line: unknown) => T | undefined,
): () => Promise<T[]> {
  const offsets = new Map<string, number>();
  let last: Promise<T[]> = Promise.resolve([]);

  async function newLines(path: string): Promise<T[]> {
    const lines: T[] = [];
    const splitter = splitLines(MAX_LINE_BYTES, (bytes) => {
      try {
        const line = bytes && read(JSON.parse(bytes.toString()));
        if (line) lines.push(line);
      } catch {}
    });
    let position = offsets.get(path) ?? 0;
    for await (const chunk of (await openRegular(path)).createReadStream({
      start: position,
    }) as AsyncIterable<Buffer>) {
      splitter.push(chunk);
      // A line that is still being written is read again.
      if (chunk.includes(10)) offsets.set(path, position + chunk.lastIndexOf(10) + 1);
      position += chunk.length;
    }
    return lines;
  }

  async function readAll(): Promise<T[]> {
    const files = await transcriptsIn(folder);
    const lines = (await Promise.all(files.map((file) => newLines(file).catch((): T[] => [])))).flat();
    return lines.sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  }

  return () => {
    last = last.then(readAll);
    return last;
  };
}
