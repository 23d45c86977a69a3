import * as v from 'valibot';
import { parseInput } from '../../../core/operations/operation.ts';
import type { PermissionRequest } from '../../../core/policy/permissions.ts';
import type { HookDialect, HookEvent } from '../../../core/ports/hooks.ts';
import { writeAnswer } from '../hook-answer.ts';
import { COMMON_FIELDS, pathsAmong, readCommon, readRequest, text, turnId } from '../hook-format.ts';
import { toolNote } from '../tool-note.ts';

/** A longer answer is saved to a file, and the model sees only its start. */
const INLINE_CHARS = 8500;
/** Claude Code escapes tags of its own in a hook's answer, and which ones is not documented. */
const TAG = /<\s*\/?\s*[\p{L}_]/u;

export const EDITORS = ['Edit', 'Write', 'NotebookEdit'];

const Payload = v.object({
  ...COMMON_FIELDS,
  prompt_id: turnId,
  error: text,
  delta: text,
  index: v.nullish(v.number()),
  agent_id: text,
});

function permissionRequest(payload: v.InferOutput<typeof Payload>): PermissionRequest {
  const [tool, input] = [payload.tool_name ?? '', payload.tool_input ?? {}];
  const glob = tool === 'Glob' ? input.pattern : input.glob;
  const paths = pathsAmong(payload, [input.file_path, input.notebook_path, input.path, glob]);
  const what = `${tool} ${JSON.stringify(input)}`;
  // The settings allow what the tier may do in the worker's folder, so Claude Code asks only about other paths.
  if (EDITORS.includes(tool)) return { kind: 'edit', insideFolder: false, what, paths };
  if (['Read', 'Glob', 'Grep'].includes(tool)) return { kind: 'read', insideFolder: false, what, paths };
  return { kind: 'other', what };
}

function read(raw: unknown): HookEvent {
  const payload = parseInput(Payload, raw);
  const id = payload.prompt_id ?? undefined;
  const lastMessage = payload.last_assistant_message ?? undefined;
  switch (payload.hook_event_name) {
    case 'MessageDisplay':
      return payload.delta
        ? { kind: 'output', turnId: id, text: payload.delta, goesOn: Boolean(payload.index) }
        : { kind: 'other' };
    case 'PreToolUse': {
      const tool = payload.tool_name ?? '';
      return {
        kind: 'tool',
        turnId: id,
        note: toolNote(EDITORS.includes(tool) ? 'edit' : 'tool', tool, payload.tool_input),
        ...readRequest(payload, () => permissionRequest(payload)),
      };
    }
    case 'PostToolBatch':
      // A subagent's model calls count as part of the parent's call, and the task's messages are not for a subagent.
      return payload.agent_id ? { kind: 'other' } : { kind: 'model_call', takesNews: true };
    case 'StopFailure':
      return { kind: 'turn_ended', id, error: lastMessage || payload.error || 'The model failed.' };
    default:
      return readCommon(payload, id, () => permissionRequest(payload));
  }
}

export const claudeHooks: HookDialect = {
  read,
  write: (answer) => writeAnswer(answer, 'PostToolBatch'),
  carries: (text) => text.length <= INLINE_CHARS && !TAG.test(text),
};
