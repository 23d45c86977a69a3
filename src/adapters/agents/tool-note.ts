import type { Note } from '../../core/model/records/activity.ts';

const INPUT_FIELDS = [
  'command',
  'cmd',
  'file_path',
  'filePath',
  'notebook_path',
  'pattern',
  'path',
  'question',
  'task',
];

/** A tool call in a line. Its whole input could be a file, or the task's result. */
export function toolNote(kind: 'tool' | 'edit', name: string, input: unknown, paths: string[] = []): Note {
  const fields = (input ?? {}) as Record<string, unknown>;
  const summary = INPUT_FIELDS.map((field) => fields[field]).find((value) => value !== undefined) ?? paths;
  const words = [summary].flat().filter((word) => typeof word === 'string');
  return { kind, text: name.replace(/^mcp__bridge__/, ''), detail: words.join(' ') || undefined };
}
