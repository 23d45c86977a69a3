import * as v from 'valibot';
import { parseInput } from '../../../core/operations/operation.ts';
import type { HookDialect } from '../../../core/ports/hooks.ts';

const Payload = v.object({ kind: v.literal('tool_ended') });

/** The agent's loop asks only for news. All else goes over ACP. */
export const builtinHooks: HookDialect = {
  read: (payload) => parseInput(Payload, payload),
  write: (answer) => answer,
  carries: () => true,
};
