import type { AnswerVerdict } from '../../../core/model/answers.ts';
import type { Answer } from '../answer.ts';
import { looksLikeToolCall } from '../chat/answer.ts';

const ONLY_THOUGHT = /^\s*(<think>((?!<\/think>).)*(<\/think>)?\s*)?$/s;

/** Whether an answer that has come to its end could be a result, or else leads on to tool calls. */
export function verdictOn({ ending, text, textChars, calls }: Answer): AnswerVerdict {
  if (ending !== undefined && ending !== 'whole') return { fault: { kind: ending } };
  if (calls.length > 0) return { textChars, callsTools: true };
  if (text.length === textChars && ONLY_THOUGHT.test(text)) return { fault: { kind: 'empty' } };
  return looksLikeToolCall(text) ? { fault: { kind: 'call_as_text' } } : { textChars, callsTools: false };
}
