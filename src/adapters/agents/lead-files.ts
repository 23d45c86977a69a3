// What the leads' installers need alike.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { LONG_WAIT_S } from '../../core/operations/fields.ts';
import type { McpServer } from '../../core/ports/agent-descriptor.ts';

/** A lead's own limit on a call. It outlasts the longest wait, and a worker's start before that. */
export const TOOL_TIMEOUT_S = LONG_WAIT_S + 300;

export const atLeast = (least: number, set: unknown): number => Math.max(least, Number(set) || 0);

/** The two ways in which `init` names this program: by its name, or as a runtime with a script. */
const OWN_PROGRAM = /^(bridged|\/.*\/(node|bun) .*)$/;

/** The entry's command line. An earlier one keeps its flags, and its program if the user chose that, such as a wrapper. */
export function commandLineOf({ argv }: McpServer, earlier: string[] = argv): string[] {
  const at = earlier.lastIndexOf('mcp');
  if (at < 0) return earlier;
  const [program, flags] = [earlier.slice(0, at), earlier.slice(at + 1)];
  const wait = flags.some((flag) => /^--wait(=|$)/.test(flag)) ? [] : ['--wait', String(LONG_WAIT_S)];
  return [...(OWN_PROGRAM.test(program.join(' ')) ? argv : [...program, 'mcp']), ...flags, ...wait];
}

/** `command` and `args`, for an entry that is new or has a command. One with a URL gets neither. */
export function commandAndArgs(server: McpServer, earlier?: Entry): Entry {
  if (earlier && !earlier.command) return {};
  const [command, ...args] = commandLineOf(server, earlier && wordsOf(earlier.command, earlier.args));
  return { command, args };
}

export type Entry = Record<string, unknown>;

export const wordsOf = (...lists: unknown[]): string[] => lists.flatMap((list) => list ?? []).map(String);

/** The keys of `wanted` that the entry lacks, or has with another value. */
export const changesTo = (entry: Entry, wanted: Entry): [string, unknown][] =>
  Object.entries(wanted).filter(([key, value]) => JSON.stringify(entry[key]) !== JSON.stringify(value));

export const readOr = (path: string, otherwise: string): string =>
  existsSync(path) ? readFileSync(path, 'utf8') : otherwise;

export const kept = (where: string): string =>
  `The entry for bridged in ${where} is up to date, and was left as it is.`;

export const installed = (where: string, earlier: Entry | undefined): string =>
  earlier ? `Upgraded the entry for bridged in ${where}.` : `Added bridged to ${where}.`;

export function save(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
