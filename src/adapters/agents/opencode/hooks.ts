import * as v from 'valibot';
import { parseInput } from '../../../core/operations/operation.ts';
import type { HookDialect } from '../../../core/ports/hooks.ts';
import { FILE_FIELDS } from '../hook-format.ts';

/** OpenCode cuts a tool's result at 2000 lines or 50 kB, and the news shares those with the result. */
const INLINE = { lines: 1000, bytes: 20_000 };

const Payload = v.variant('kind', [
  v.object({ kind: v.literal('model_call') }),
  v.object({ kind: v.literal('tool_ended') }),
  v.object({
    kind: v.literal('permission'),
    ...FILE_FIELDS,
    request: v.variant('kind', [
      v.object({
        kind: v.picklist(['read', 'edit']),
        insideFolder: v.boolean(),
        what: v.string(),
        paths: v.optional(v.array(v.string())),
      }),
      v.object({ kind: v.literal('command'), command: v.string(), cwd: v.optional(v.string()) }),
      v.object({ kind: v.literal('other'), what: v.string() }),
    ]),
  }),
]);

/** The other end is bridged's own plugin, so events and answers need no translation. */
export const opencodeHooks: HookDialect = {
  read(payload) {
    const event = parseInput(Payload, payload);
    return event.kind === 'permission' ? { ...event, request: { ...event.request, files: event.files } } : event;
  },
  write: (answer) => (answer.kind === 'pending' ? { pending: true } : answer),
  carries: (text) => new TextEncoder().encode(text).length <= INLINE.bytes && text.split('\n').length <= INLINE.lines,
};
