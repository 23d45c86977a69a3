// What the leads' installers need alike.

import { isUtf8 } from 'node:buffer';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { LONG_WAIT_S } from '../../core/operations/fields.ts';
import type { McpServer } from '../../core/ports/agent-descriptor.ts';

/** A lead's own limit on a call. It outlasts the longest wait, and a worker's start before that. */
export const TOOL_TIMEOUT_S = LONG_WAIT_S + 300;

export const atLeast = (least: number, set: unknown): number => Math.max(least, Number(set) || 0);

const BOM = '\ufeff';

const RUNTIME = /^\/(.*\/)?(node|nodejs|bun)$/;
const SCRIPT = /^\/(.*\/)?(bridged\.js|\.?bin\/bridged|scripts\/start\.mjs|src\/entry\/main\.ts)$/;
/** What Node needs to run the source. Any other flag or preloaded file is the user's. */
const LOADER = /^(--import|--require|(--import=)?(tsx|.*\/node_modules\/tsx\/.*))$/;

/** Whether `init` could have written these words. It names this program by its name, or as a runtime with a script. */
function isOwnProgram([first = '', ...rest]: string[]): boolean {
  const script = rest.pop();
  if (script === undefined) return first === 'bridged';
  return RUNTIME.test(first) && SCRIPT.test(script) && rest.every((word) => LOADER.test(word));
}

/** The entry's command line. An earlier one keeps its flags, and its program if the user chose that, such as a wrapper. */
export function commandLineOf({ argv }: McpServer, earlier: string[] = argv): string[] {
  const at = earlier.lastIndexOf('mcp');
  if (at < 0) return earlier;
  const [program, flags] = [earlier.slice(0, at), earlier.slice(at + 1)];
  const wait = flags.some((flag) => /^--wait(=|$)/.test(flag)) ? [] : ['--wait', String(LONG_WAIT_S)];
  return [...(isOwnProgram(program) ? argv : [...program, 'mcp']), ...flags, ...wait];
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

/** A user's file. Its text has no byte order mark and LF line ends, and `save` puts back what the file had. */
export function openUserFile(path: string): { text: string; save(text: string): void } {
  const bytes = existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
  if (!isUtf8(bytes)) throw new Error(`${path} is not UTF-8, and was left as it is.`);
  const saved = bytes.toString();
  const mark = saved.startsWith(BOM) ? BOM : '';
  const isCrlf = saved.includes('\r\n') && !/(?<!\r)\n/.test(saved);
  return {
    text: (isCrlf ? saved.replaceAll('\r\n', '\n') : saved).slice(mark.length),
    save(text) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, mark + (isCrlf ? text.replaceAll('\n', '\r\n') : text));
    },
  };
}

/** What the user must add to an earlier entry that `commandLineOf` cannot give a long wait. */
function waitByHand(earlier: Entry): string | undefined {
  const words = wordsOf(earlier.command, earlier.args);
  const [hasWait, remedy] = earlier.url
    ? [/"bridged-wait"/i.test(JSON.stringify(earlier)), `the header \`Bridged-Wait: ${LONG_WAIT_S}\` to the entry`]
    : [
        words.includes('mcp') || words.some((word) => /\bmcp\s+--wait\b/.test(word)),
        `\`--wait ${LONG_WAIT_S}\` where its command runs \`bridged mcp\``,
      ];
  return hasWait ? undefined : `For a call to last as long as its job, add ${remedy} by hand.`;
}

export function kept(where: string, earlier: Entry): string {
  const byHand = waitByHand(earlier);
  return byHand
    ? `The entry for bridged in ${where} was left as it is. ${byHand}`
    : `The entry for bridged in ${where} is up to date, and was left as it is.`;
}

export function installed(where: string, earlier: Entry | undefined): string {
  if (!earlier) return `Added bridged to ${where}.`;
  const byHand = waitByHand(earlier);
  return `Upgraded the entry for bridged in ${where}${byHand ? `, except for its wait. ${byHand}` : '.'}`;
}
