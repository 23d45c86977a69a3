// The hook format of Claude Code, which Codex also uses. This file uses only web-standard APIs.

import * as v from 'valibot';
import type { PermissionRequest } from '../../core/policy/permissions.ts';
import type { HookEvent } from '../../core/ports/hooks.ts';
import { jsonObject } from '../../core/util/json.ts';

export const text = v.nullish(v.string());
export const turnId = v.nullish(v.pipe(v.string(), v.maxLength(100)));

export const COMMON_FIELDS = {
  hook_event_name: v.string(),
  // The id goes into argv when the conversation is resumed.
  session_id: v.nullish(v.pipe(v.string(), v.regex(/^\w[\w-]{0,99}$/))),
  prompt: text,
  last_assistant_message: text,
  tool_name: text,
  tool_input: v.nullish(jsonObject),
};

type Common = v.InferOutput<v.ObjectSchema<typeof COMMON_FIELDS, undefined>>;

/** Reads the events that both agents share. `requestOf` is called for any tool but the shell and bridged's own. */
export function readCommon(payload: Common, id: string | undefined, requestOf: () => PermissionRequest): HookEvent {
  switch (payload.hook_event_name) {
    case 'UserPromptSubmit':
      return {
        kind: 'prompt',
        turnId: id,
        prompt: payload.prompt ?? '',
        conversation: payload.session_id ?? undefined,
      };
    case 'Stop': {
      const lastMessage = payload.last_assistant_message ?? undefined;
      return { kind: 'turn_ended', id, lastMessage, canContinue: true, modelCalls: 1 };
    }
    case 'PermissionRequest': {
      const command = payload.tool_name === 'Bash' && payload.tool_input?.command;
      if (payload.tool_name?.startsWith('mcp__bridge__')) return { kind: 'permission', request: { kind: 'bridge' } };
      return { kind: 'permission', request: typeof command === 'string' ? { kind: 'command', command } : requestOf() };
    }
    default:
      return { kind: 'other' };
  }
}
