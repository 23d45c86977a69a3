// How Claude Code and Codex want a hook answered. The hook scripts bundle this file, so it imports no package.

import type { HookAnswer } from '../../core/ports/hooks.ts';

export function writeAnswer(answer: HookAnswer): object {
  switch (answer.kind) {
    case 'none':
      return {};
    case 'pending':
      return { pending: true };
    case 'halt':
      return { continue: false, stopReason: 'bridged: the task has ended.' };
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
