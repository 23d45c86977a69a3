import * as v from 'valibot';
import { parseInput } from '../../../core/operations/operation.ts';
import type { HookDialect } from '../../../core/ports/hooks.ts';

const Payload = v.variant('kind', [
  v.object({ kind: v.literal('model_call') }),
  v.object({
    kind: v.literal('permission'),
    request: v.variant('kind', [
      v.object({ kind: v.picklist(['read', 'edit']), insideFolder: v.boolean(), what: v.string() }),
      v.object({ kind: v.literal('command'), command: v.string() }),
      v.object({ kind: v.literal('other'), what: v.string() }),
    ]),
  }),
]);

/** The other end is bridged's own plugin, so events and answers need no translation. */
export const opencodeHooks: HookDialect = {
  read: (payload) => parseInput(Payload, payload),
  write: (answer) => (answer.kind === 'pending' ? { pending: true } : answer),
  carries: () => false,
};
