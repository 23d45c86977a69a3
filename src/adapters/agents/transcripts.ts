import { createReadStream } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import * as v from 'valibot';
import type { Spent } from '../../core/model/records/task.ts';
import { sum } from '../../core/state/usage.ts';
import { splitLines } from '../lines.ts';

const MAX_LINE_BYTES = 16 * 1024 * 1024;

export const tokens = v.nullish(v.pipe(v.number(), v.safeInteger(), v.minValue(0)), 0);

/** What one line of a transcript says, with its time. A later line about the same call replaces an earlier one. */
export type Line = { at: string } & ({ prompt: string } | { call: string; input: number; output: number });

/**
 * Follows the JSON-lines files under a folder. Each call returns the new lines, oldest first. The formats are the
 * agents' own, so a line that cannot be read is skipped.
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
    for await (const chunk of createReadStream(path, { start: position }) as AsyncIterable<Buffer>) {
      splitter.push(chunk);
      // A line that is still being written is read again.
      if (chunk.includes(10)) offsets.set(path, position + chunk.lastIndexOf(10) + 1);
      position += chunk.length;
    }
    return lines;
  }

  async function readAll(): Promise<T[]> {
    const names = await readdir(folder, { recursive: true }).catch(() => []);
    const files = names.filter((name) => name.endsWith('.jsonl')).map((name) => join(folder, name));
    const lines = (await Promise.all(files.map((file) => newLines(file).catch((): T[] => [])))).flat();
    return lines.sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  }

  return () => {
    last = last.then(readAll);
    return last;
  };
}

/** Charges each model call in a folder's transcripts to the task whose prompt came last before that call. */
export function transcriptMeter(
  folder: string,
  read: (line: unknown) => Line | undefined,
): () => Promise<Map<string, Spent>> {
  const newLines = followLines(folder, read);
  const prompts: { at: string; taskId: string }[] = [];
  const calls = new Map<string, Map<string, Spent>>();

  return async () => {
    const changedTasks = new Set<string>();
    for (const line of await newLines()) {
      if ('prompt' in line) {
        const taskId = /^\[bridged\] task ([\w-]+)/m.exec(line.prompt)?.[1];
        if (taskId) prompts.push({ at: line.at, taskId });
        continue;
      }
      const taskId = prompts.findLast(({ at }) => Date.parse(at) <= Date.parse(line.at))?.taskId;
      if (!taskId) continue;
      const call = { turns: 1, input_tokens: line.input, output_tokens: line.output };
      calls.set(taskId, (calls.get(taskId) ?? new Map()).set(line.call, call));
      changedTasks.add(taskId);
    }
    return new Map(
      [...changedTasks].map((id) => [id, [...(calls.get(id)?.values() ?? [])].reduce((a, b) => sum(a, b))]),
    );
  };
}
