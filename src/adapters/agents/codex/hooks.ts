import * as v from 'valibot';
import { parseInput } from '../../../core/operations/operation.ts';
import type { PermissionRequest } from '../../../core/policy/permissions.ts';
import type { HookDialect, HookEvent } from '../../../core/ports/hooks.ts';
import { writeAnswer } from '../hook-answer.ts';
import { COMMON_FIELDS, pathsAmong, readCommon, readRequest, text, turnId } from '../hook-format.ts';
import { toolNote } from '../tool-note.ts';

/** A longer answer is saved to a file, and the model sees only its ends. */
const INLINE_BYTES = 8500;

/** The hook's script adds `said` and `patch`, and the events `Said` and `ModelCall`. */
const Payload = v.object({
  ...COMMON_FIELDS,
  turn_id: turnId,
  said: text,
  patch: v.optional(v.object({ paths: v.array(v.string()), insideFolder: v.boolean() })),
});

function permissionRequest(payload: v.InferOutput<typeof Payload>): PermissionRequest {
  const { tool_name: tool, tool_input, patch } = payload;
  const command = tool_input?.command;
  const what = `${tool} ${JSON.stringify(tool_input)}`;
  if (tool === 'view_image')
    return { kind: 'read', insideFolder: false, what, paths: pathsAmong(payload, [tool_input?.path]) };
  if (!patch) return { kind: 'other', what };
  const change = typeof command === 'string' ? command : JSON.stringify(tool_input);
  return { kind: 'edit', ...patch, what: `${patch.paths.join(' ')}\n${change}` };
}

function read(raw: unknown): HookEvent {
  const payload = parseInput(Payload, raw);
  const { patch, tool_name: tool } = payload;
  const id = payload.turn_id ?? undefined;
  switch (payload.hook_event_name) {
    case 'Said':
      return payload.said ? { kind: 'output', turnId: id, text: payload.said, goesOn: false } : { kind: 'other' };
    case 'PreToolUse': {
      const note = toolNote(patch ? 'edit' : 'tool', tool ?? '', patch ? {} : payload.tool_input, patch?.paths);
      return { kind: 'tool', turnId: id, note, ...readRequest(payload, () => permissionRequest(payload)) };
    }
    case 'ModelCall':
      return { kind: 'model_call' };
    case 'PostToolUse':
      return { kind: 'tool_ended' };
    default:
      return readCommon(payload, id, () => permissionRequest(payload));
  }
}

export const codexHooks: HookDialect = {
  read,
  write: writeAnswer,
  carries: (text) => text.length <= INLINE_BYTES && new TextEncoder().encode(text).length <= INLINE_BYTES,
};
