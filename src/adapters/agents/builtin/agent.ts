import type { Tier } from '../../../core/config.ts';
import { BridgeError } from '../../../core/errors.ts';
import type { Agent } from '../../../core/hosts.ts';

/** How the daemon tells the builtin agent's process about its tier. The gateway's token has a variable of its own. */
export const SETTINGS_VARIABLE = 'BRIDGE_BUILTIN';
export const TOKEN_VARIABLE = 'OPENAI_API_KEY';

export interface Settings extends Pick<Tier, 'model' | 'context_tokens' | 'prompt' | 'permissions' | 'allow_commands'> {
  baseUrl: string;
}

/** A URL with no path means the usual one. */
export const openAiBase = (url: string): string => (new URL(url).pathname === '/' ? `${url}/v1` : url);

export function builtinAgent(command: string[]): Agent {
  return {
    command,
    async prepare({ command: argv, tier, dir, clearance: { gateway } }) {
      if (!gateway)
        throw new BridgeError('subscription_boundary', 'The builtin agent is never started without a gateway.');
      const { model, context_tokens, prompt, permissions, allow_commands } = tier;
      const settings: Settings = {
        baseUrl: openAiBase(gateway.url),
        model,
        context_tokens,
        prompt,
        permissions,
        allow_commands,
      };
      // Not in the project, whose .env, bunfig.toml or tsconfig.json a runtime would load.
      return {
        argv,
        cwd: dir,
        env: { [SETTINGS_VARIABLE]: JSON.stringify(settings), [TOKEN_VARIABLE]: gateway.token },
      };
    },
    terminal: { interruptKey: 'ctrl+c' },
    acp: { session: ({ token }) => ({ authorization: `Bearer ${token}` }), carries: () => true },
  };
}
