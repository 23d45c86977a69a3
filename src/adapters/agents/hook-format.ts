// The hook format of Claude Code, which Codex has taken over. It keeps to web-standard APIs.
import * as v from 'valibot';
import type { HookAnswer } from '../../core/hosts.ts';
import { jsonObject } from '../../core/json.ts';

export const text = v.nullish(v.string());
export const turnId = v.nullish(v.pipe(v.string(), v.maxLength(100)));

export const COMMON_FIELDS = {
  hook_event_name: v.string(),
  // It goes into argv when the conversation is resumed.
  session_id: v.nullish(v.pipe(v.string(), v.regex(/^\w[\w-]{0,99}$/))),
  prompt: text,
  last_assistant_message: text,
  tool_name: text,
  tool_input: v.nullish(jsonObject),
};

export function writeAnswer(answer: HookAnswer): object {
  switch (answer.kind) {
    case 'none':
      return {};
    case 'pending':
      return { pending: true };
    case 'halt':
      return { continue: false, stopReason: 'bridged: the task has used all its turns.' };
    case 'context':
      return { hookSpecificOutput: { hookEventName: 'UserPromptSubmit', additionalContext: answer.text } };
    case 'block':
      return { decision: 'block', reason: answer.reason };
    case 'permission': {
      const decision = answer.allow ? { behavior: 'allow' } : { behavior: 'deny', message: answer.reason };
      return { hookSpecificOutput: { hookEventName: 'PermissionRequest', decision } };
    }
  }
}
