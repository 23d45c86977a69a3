// How each lead is told of `bridged mcp`.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
// Its ES build does not load on Node.
import jsonc from 'jsonc-parser';
import * as toml from 'smol-toml';
import { homeOf, type Project } from '../adapters/config/directories.ts';
import { shellQuote } from '../adapters/shell.ts';

export interface McpServer {
  argv: string[];
  /** The variables that the daemon needs. */
  variables: string[];
}

interface Lead {
  title: string;
  /** What to do by hand. */
  entry(server: McpServer): string;
  /** Never replaces an entry. Says what it did. */
  install(server: McpServer, project: Project): string;
}

const readOr = (path: string, otherwise: string): string => (existsSync(path) ? readFileSync(path, 'utf8') : otherwise);
const kept = (where: string): string => `${where} has an entry named bridged already, which was left as it is.`;

function save(path: string, text: string): string {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return `Added bridged to ${path}.`;
}

const claudeArguments = ({ argv }: McpServer): string[] => ['mcp', 'add', 'bridged', '--', ...argv];

// Codex gives a server only the variables that are named.
const codexTable = ({ argv: [command, ...args], variables }: McpServer): string =>
  toml.stringify({ mcp_servers: { bridged: { command, args, env_vars: variables, startup_timeout_sec: 60 } } }).trim();

// Codex gives a server a second, and then begins without its tools. `required` would wait too, but would keep Codex
// from starting in any project whose config is not approved.
const GRACE = 'mcp_optional_startup_grace_ms';
const CODEX_WAITS = `${GRACE} = 0 # wait for MCP servers to start; it goes above any [table]\n`;

const openCodeEntry = ({ argv }: McpServer): object => ({ type: 'local', command: argv });

export const LEADS = {
  claude: {
    title: 'Claude Code',
    entry: (server) =>
      ['claude', ...claudeArguments(server)]
        .map((word) => (/^[\w/.-]+$/.test(word) ? word : shellQuote(word)))
        .join(' '),
    install(server, { folder, env }) {
      try {
        execFileSync('claude', claudeArguments(server), { cwd: folder, env, stdio: 'pipe' });
        return 'Added bridged to Claude Code, for this project.';
      } catch (error) {
        const { stderr, code } = error as { stderr?: Buffer; code?: string };
        if (/already exists/.test(String(stderr))) return kept('Claude Code');
        throw new Error(
          code === 'ENOENT' ? 'claude is not on PATH. Install Claude Code first.' : `claude mcp add failed: ${stderr}`,
        );
      }
    },
  },
  codex: {
    title: 'Codex',
    entry: (server) => `# In ~/.codex/config.toml\n${CODEX_WAITS}${codexTable(server)}`,
    install(server, { env }) {
      const path = join(env.CODEX_HOME || join(homeOf(env), '.codex'), 'config.toml');
      const text = readOr(path, '');
      const added = `${text}${text && '\n'}${codexTable(server)}\n`;
      let hasGrace: boolean;
      try {
        if ((toml.parse(text).mcp_servers as { bridged?: object } | undefined)?.bridged) return kept(path);
        hasGrace = GRACE in toml.parse(added);
      } catch {
        throw new Error(
          `${path} could not take the entry, and was left as it is. Add it by hand:\n${CODEX_WAITS}${codexTable(server)}`,
        );
      }
      if (hasGrace) return save(path, added);
      return `${save(path, CODEX_WAITS + added)} It also set ${GRACE} = 0, so that Codex waits for its MCP servers.`;
    },
  },
  opencode: {
    title: 'OpenCode',
    entry: (server) => `// In opencode.json\n${JSON.stringify({ mcp: { bridged: openCodeEntry(server) } })}`,
    install(server, { folder }) {
      const path = join(folder, existsSync(join(folder, 'opencode.jsonc')) ? 'opencode.jsonc' : 'opencode.json');
      const text = readOr(path, '').trim() ? readOr(path, '') : '{}\n';
      const errors: jsonc.ParseError[] = [];
      if (jsonc.parse(text, errors, { allowTrailingComma: true })?.mcp?.bridged) return kept(path);
      if (errors.length) throw new Error(`${path} is not valid JSON, and was left as it is.`);
      const formattingOptions = { insertSpaces: true, tabSize: 2 };
      return save(
        path,
        jsonc.applyEdits(text, jsonc.modify(text, ['mcp', 'bridged'], openCodeEntry(server), { formattingOptions })),
      );
    },
  },
} satisfies Record<string, Lead>;

export type LeadName = keyof typeof LEADS;
