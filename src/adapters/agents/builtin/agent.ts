import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Tier } from '../../../core/config/schema.ts';
import { rootsOf } from '../../../core/policy/denials.ts';
import type { Agent } from '../../../core/ports/agent.ts';
import { openAiBase } from '../../proxy/urls.ts';
import { readInstructions } from '../conventions/instructions.ts';
import { gatewayOf, writePrivateFiles } from '../setup.ts';

/** How the daemon tells the builtin agent's process about its tier. The gateway's token has a variable of its own. */
export const SETTINGS_VARIABLE = 'BRIDGE_BUILTIN';
export const TOKEN_VARIABLE = 'OPENAI_API_KEY';

const HISTORY = { folder: 'builtin', name: 'history.json' };

export interface Settings
  extends Pick<Tier, 'model' | 'context_tokens' | 'prompt' | 'permissions' | 'allow_commands' | 'deny_read'> {
  baseUrl: string;
  /** A model that must cite lines cannot count them. */
  numbersLines?: boolean;
  /** The folders that `deny_read` starts from. */
  roots: string[];
  /** Holds the project's instructions, as JSON. They may be too long for a variable. */
  instructionsFile: string;
  historyFile: string;
  isFollowUp: boolean;
}

export function builtinAgent(command: string[]): Agent {
  return {
    command,
    async prepare(launch) {
      const { command: argv, tier, dir } = launch;
      const gateway = gatewayOf(launch);
      const { model, context_tokens, prompt, permissions, allow_commands, deny_read } = tier;
      const settings: Settings = {
        baseUrl: openAiBase(gateway.url),
        model,
        context_tokens,
        prompt,
        permissions,
        allow_commands,
        deny_read,
        numbersLines: tier.requires_citations,
        roots: rootsOf(launch.worker),
        instructionsFile: join(dir, 'instructions.json'),
        historyFile: join(dir, HISTORY.folder, HISTORY.name),
        isFollowUp: launch.worker.job?.restored !== undefined,
      };
      await mkdir(join(dir, HISTORY.folder), { recursive: true, mode: 0o700 });
      await writePrivateFiles({
        [settings.instructionsFile]: JSON.stringify(await readInstructions(launch, 'agents')),
      });
      // Not in the project, whose .env, bunfig.toml or tsconfig.json a runtime would load.
      return {
        argv,
        cwd: dir,
        env: { [SETTINGS_VARIABLE]: JSON.stringify(settings), [TOKEN_VARIABLE]: gateway.token },
      };
    },
    conversation: { folder: HISTORY.folder, includes: (name) => name === HISTORY.name },
    terminal: { interruptKey: 'ctrl+c' },
    acp: { session: ({ token }) => ({ authorization: `Bearer ${token}` }), carries: () => true },
  };
}
