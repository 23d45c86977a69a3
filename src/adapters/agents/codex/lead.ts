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
  readOr,
  save,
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

function isToml(text: string): boolean {
  try {
    return Boolean(toml.parse(text));
  } catch {
    return false;
  }
}

/** Sets one key of bridged's table. It edits the text, since writing the parsed file back would lose its comments. */
function withKey(text: string, [key, value]: [string, unknown]): string {
  const lines = text.split(/(?<=\n)/);
  const start = lines.findIndex((line) => HEADER.test(line)) + 1;
  const setting = `${toml.stringify({ [key]: value }).trim()}\n`;
  if (!(key in (entryIn(text) as Entry))) return lines.toSpliced(start, 0, setting).join('');
  const first = lines.findIndex((line, at) => at >= start && new RegExp(`^\\s*["']?${key}["']?\\s*=`).test(line));
  const last = lines.findIndex((_, at) => at >= first && isToml(lines.slice(first, at + 1).join('')));
  return lines.toSpliced(first, last - first + 1, setting).join('');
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
    const text = readOr(path, '');
    const edited = withEntry(text, server);
    if (!edited)
      throw new Error(
        `${path} could not take the entry, and was left as it is. Add it by hand:\n${CODEX_WAITS}${codexTable(server)}`,
      );
    const hasGrace = GRACE in toml.parse(edited);
    if (hasGrace && edited === text) return kept(path);
    save(path, hasGrace ? edited : CODEX_WAITS + edited);
    const also = hasGrace ? '' : ` It also set ${GRACE} = 0, so that Codex waits for its MCP servers.`;
    return installed(path, entryIn(text)) + also;
  },
};
