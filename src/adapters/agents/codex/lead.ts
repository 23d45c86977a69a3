import { join } from 'node:path';
import * as toml from 'smol-toml';
import type { Lead, McpServer } from '../../../core/ports/agent-descriptor.ts';
import { homeOf } from '../../config/directories.ts';
import {
  atLeast,
  changesTo,
  commandAndArgs,
  type Entry,
  installed,
  kept,
  openUserFile,
  TOOL_TIMEOUT_S,
  wordsOf,
} from '../lead-files.ts';

const union = (...lists: unknown[]): string[] => [...new Set(wordsOf(...lists))];

const codexEntry = (server: McpServer, earlier?: Entry): Entry => ({
  ...commandAndArgs(server, earlier),
  // Codex gives a server only the variables that are named.
  ...(!earlier?.url && { env_vars: [...new Set([earlier?.env_vars ?? [], server.variables].flat())] }),
  startup_timeout_sec: earlier?.startup_timeout_sec ?? 60,
  tool_timeout_sec: atLeast(TOOL_TIMEOUT_S, earlier?.tool_timeout_sec),
  // Otherwise its model calls the tools from a script, which it must poll.
  omit_tools_from: union(earlier?.omit_tools_from, ['code_mode', 'deferred']),
});

const codexTable = (server: McpServer): string =>
  toml.stringify({ mcp_servers: { bridged: codexEntry(server) } }).trim();

// Codex gives a server a second, and then begins without its tools. `required` would wait too, but would keep Codex
// from starting in any project whose config is not approved.
const GRACE = 'mcp_optional_startup_grace_ms';
const CODEX_WAITS = `${GRACE} = 0 # wait for MCP servers to start; it goes above any [table]\n`;

const HEADER = /^\s*\[\s*["']?mcp_servers["']?\s*\.\s*["']?bridged["']?\s*\]/;

const entryIn = (text: string): Entry | undefined =>
  (toml.parse(text).mcp_servers as { bridged?: Entry } | undefined)?.bridged;

/** Returns the text's values as JSON, or nothing if it is not TOML. */
function valuesIn(lines: string[]): string | undefined {
  try {
    return JSON.stringify(toml.parse(lines.join('')));
  } catch {
    return undefined;
  }
}

/** Each line's comment, or ''. A `#` begins a comment if the setting means the same without the rest of that line. */
const commentsIn = (setting: string[]): string[] =>
  setting.map((line, at) => {
    const start = [...line.matchAll(/[ \t]*#/g)].find(
      ({ index }) => valuesIn(setting.with(at, `${line.slice(0, index)}\n`)) === valuesIn(setting),
    );
    return start ? line.slice(start.index).trimEnd() : '';
  });

/** Sets one key of bridged's table. It edits the text, since writing the parsed file back would lose its comments. */
function withKey(text: string, [key, value]: [string, unknown]): string {
  const lines = text.split(/(?<=\n)/);
  const start = lines.findIndex((line) => HEADER.test(line)) + 1;
  const setting = toml.stringify({ [key]: value }).trim();
  if (!(key in (entryIn(text) as Entry))) return lines.toSpliced(start, 0, `${setting}\n`).join('');
  const first = lines.findIndex((line, at) => at >= start && new RegExp(`^\\s*["']?${key}["']?\\s*=`).test(line));
  const last = lines.findIndex((_, at) => at >= first && valuesIn(lines.slice(first, at + 1)));
  const comments = commentsIn(lines.slice(first, last + 1));
  const trailing = comments.pop() ?? '';
  // The new value takes one line, so the comments from inside a list go above it.
  const above = comments.filter(Boolean).map((comment) => `${comment.trim()}\n`);
  return lines.toSpliced(first, last - first + 1, ...above, `${setting}${trailing}\n`).join('');
}

/** Returns nothing if the file is not TOML, or has the entry in a form that `withKey` cannot edit. */
function withEntry(text: string, server: McpServer): string | undefined {
  try {
    const earlier = entryIn(text);
    const wanted = codexEntry(server, earlier);
    const edited = earlier
      ? changesTo(earlier, wanted).reduce(withKey, text)
      : `${text}${text && '\n'}${codexTable(server)}\n`;
    return changesTo(entryIn(edited) ?? {}, wanted).length === 0 ? edited : undefined;
  } catch {
    return undefined;
  }
}

export const codexLead: Lead = {
  title: 'Codex',
  entry: (server) => `# In ~/.codex/config.toml\n${CODEX_WAITS}${codexTable(server)}`,
  install(server, { env }) {
    const path = join(env.CODEX_HOME || join(homeOf(env), '.codex'), 'config.toml');
    const { text, save } = openUserFile(path);
    const edited = withEntry(text, server);
    if (!edited)
      throw new Error(
        `${path} could not take the entry, and was left as it is. Add it by hand:\n${CODEX_WAITS}${codexTable(server)}`,
      );
    const hasGrace = GRACE in toml.parse(edited);
    const earlier = entryIn(text);
    if (earlier && hasGrace && edited === text) return kept(path, earlier);
    save(hasGrace ? edited : CODEX_WAITS + edited);
    const also = hasGrace ? '' : ` It also set ${GRACE} = 0, so that Codex waits for its MCP servers.`;
    return installed(path, earlier) + also;
  },
};
