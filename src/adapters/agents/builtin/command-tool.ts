import { existsSync } from 'node:fs';
import * as v from 'valibot';
import { childCommands } from '../../commands.ts';
import type { Settings } from './agent.ts';
import { type AgentTool, defineTool } from './tool.ts';

const DEADLINE_MS = 10 * 60_000;
/** Models write for bash. */
const SHELL = existsSync('/bin/bash') ? ['/bin/bash', '--norc', '-c', '--'] : ['/bin/sh', '-c', '--'];

function describeRules({ permissions, allow_commands }: Settings): string {
  if (permissions === 'auto') return '';
  const allowed = allow_commands.map((prefix) => JSON.stringify(prefix)).join(', ');
  return ` ${allowed ? `Commands that begin ${allowed} run at once. Most others need` : 'Most need'} the owner's permission.`;
}

export function commandTool(cwd: string, settings: Settings, env: Record<string, string>): AgentTool {
  const command = v.pipe(
    v.union([v.pipe(v.string(), v.nonEmpty()), v.pipe(v.array(v.string()), v.nonEmpty())]),
    v.description('A shell line. Or a list, which runs with no shell: the program, then each argument.'),
  );
  return defineTool(
    `Run a command. Each starts in your folder.${describeRules(settings)}`,
    { command },
    async ({ command }, { permit, signal }) => {
      await permit({ kind: 'execute', title: 'run_command', rawInput: { command, cwd } });
      const { ended, output } = await childCommands.run({
        argv: typeof command === 'string' ? [...SHELL, command] : command,
        cwd,
        env,
        ms: DEADLINE_MS,
        mark: crypto.randomUUID(),
        signal,
      });
      return `It ${ended}.\n${output}`;
    },
  );
}
