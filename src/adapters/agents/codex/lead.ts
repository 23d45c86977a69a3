import { join } from 'node:path';
import * as toml from 'smol-toml';
import type { Lead, McpServer } from '../../../core/ports/agent-descriptor.ts';
import { homeOf } from '../../config/directories.ts';
import { kept, readOr, save } from '../lead-files.ts';

// Codex gives a server only the variables that are named.
const codexTable = ({ argv: [command, ...args], variables }: McpServer): string =>
  toml.stringify({ mcp_servers: { bridged: { command, args, env_vars: variables, startup_timeout_sec: 60 } } }).trim();

// Codex gives a server a second, and then begins without its tools. `required` would wait too, but would keep Codex
// from starting in any project whose config is not approved.
const GRACE = 'mcp_optional_startup_grace_ms';
const CODEX_WAITS = `${GRACE} = 0 # wait for MCP servers to start; it goes above any [table]\n`;

export const codexLead: Lead = {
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
};
