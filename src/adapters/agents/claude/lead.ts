import { execFileSync } from 'node:child_process';
import type { Lead, McpServer } from '../../../core/ports/agent-descriptor.ts';
import { shellQuote } from '../../shell.ts';
import { kept } from '../lead-files.ts';

const claudeArguments = ({ argv }: McpServer): string[] => ['mcp', 'add', 'bridged', '--', ...argv];

export const claudeLead: Lead = {
  title: 'Claude Code',
  entry: (server) =>
    ['claude', ...claudeArguments(server)].map((word) => (/^[\w/.-]+$/.test(word) ? word : shellQuote(word))).join(' '),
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
};
