import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import type { Lead, McpServer } from '../../../core/ports/agent-descriptor.ts';
import { inMainCheckout } from '../../config/checkouts.ts';
import { andAbove, homeOf, type Project } from '../../config/directories.ts';
import { shellQuote } from '../../shell.ts';
import {
  atLeast,
  changesTo,
  commandAndArgs,
  type Entry,
  installed,
  kept,
  openUserFile,
  TOOL_TIMEOUT_S,
} from '../lead-files.ts';

const claudeEntry = (server: McpServer, earlier?: Entry): Entry => ({
  ...(!earlier && { type: 'stdio' }),
  // Otherwise the model must search for the tools before its first call.
  alwaysLoad: true,
  ...earlier,
  ...commandAndArgs(server, earlier),
  timeout: atLeast(TOOL_TIMEOUT_S * 1000, earlier?.timeout),
});

// `claude mcp add` cannot set a timeout.
const adding = (entry: Entry): string[] => ['add-json', 'bridged', JSON.stringify(entry)];

const byHand = (server: McpServer): string =>
  `claude mcp add-json bridged ${shellQuote(JSON.stringify(claudeEntry(server)))}`;

/** Returns what Claude Code said, if it failed. */
function claudeMcp({ folder, env }: Project, args: string[]): string | undefined {
  const { status, stderr, error } = spawnSync('claude', ['mcp', ...args], { cwd: folder, env, encoding: 'utf8' });
  if ((error as { code?: string })?.code === 'ENOENT')
    throw new Error('claude is not on PATH. Install Claude Code first.');
  return status === 0 ? undefined : `claude mcp ${args[0]} failed: ${error?.message ?? stderr}`;
}

/** No command prints an entry whole. Claude Code files it under the top of the main checkout, or else under the folder. */
function earlierEntry({ folder, env }: Project): Entry | undefined {
  const { text } = openUserFile(join(env.CLAUDE_CONFIG_DIR || homeOf(env), '.claude.json'));
  const { projects } = JSON.parse(text || '{}');
  return [inMainCheckout(folder) ?? folder, folder]
    .flatMap(andAbove)
    .map((place) => projects?.[place]?.mcpServers?.bridged)
    .find(Boolean);
}

const WHERE = 'Claude Code, for this project';

export const claudeLead: Lead = {
  title: 'Claude Code',
  entry: byHand,
  install(server, project) {
    const refusal = claudeMcp(project, adding(claudeEntry(server)));
    if (!refusal) return installed(WHERE, undefined);
    if (!refusal.includes('already exists')) throw new Error(refusal);
    const earlier = earlierEntry(project);
    if (!earlier)
      throw new Error(`Claude Code's entry for bridged could not be read. Remove it, and run:\n${byHand(server)}`);
    const entry = claudeEntry(server, earlier);
    if (changesTo(earlier, entry).length === 0) return kept('Claude Code', earlier);
    const failure = claudeMcp(project, ['remove', 'bridged', '--scope', 'local']) ?? claudeMcp(project, adding(entry));
    if (!failure) return installed(WHERE, earlier);
    claudeMcp(project, adding(earlier));
    throw new Error(failure);
  },
};
