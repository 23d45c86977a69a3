import * as v from 'valibot';
import { childCommands } from '../../commands.ts';
import { type AgentTool, defineTool } from './tool.ts';

const DEADLINE_MS = 10 * 60_000;

export function commandTool(cwd: string, allowed: string[][], env: Record<string, string>): AgentTool {
  const allowedList = allowed.map((prefix) => JSON.stringify(prefix)).join(', ');
  return defineTool(
    `Run a program, with no shell. ${allowedList ? `Commands that begin ${allowedList} run at once. Any other` : 'Each'} needs the owner's permission.`,
    { command: v.pipe(v.array(v.string()), v.nonEmpty(), v.description('The program, then each argument.')) },
    async ({ command }, { permit, signal }) => {
      await permit({ kind: 'execute', title: 'run_command', rawInput: { command } });
      const { ended, output } = await childCommands.run({
        argv: command,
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
