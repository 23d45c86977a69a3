// How Claude Code and Codex want a hook answered. The hook scripts bundle this file, so it imports no package.

import type { HookAnswer } from '../../core/ports/hooks.ts';

/** `afterTool` is the event that the agent takes news from. */
export function writeAnswer(answer: HookAnswer, afterTool = 'PostToolUse'): object {
  switch (answer.kind) {
    case 'none':
      return {};
    case 'pending':
      return { pending: true };
    case 'halt':
      return { continue: false, stopReason: 'bridged: the task has ended.' };
    case 'context':
      return { hookSpecificOutput: { hookEventName: 'UserPromptSubmit', additionalContext: answer.text } };
    case 'news':
      return { hookSpecificOutput: { hookEventName: afterTool, additionalContext: answer.text } };
    case 'block':
      return { decision: 'block', reason: answer.reason };
    case 'permission': {
      const decision = answer.allow ? { behavior: 'allow' } : { behavior: 'deny', message: answer.reason };
      return { hookSpecificOutput: { hookEventName: 'PermissionRequest', decision } };
    }
  }
}
