import type { AnswerVerdict } from '../../../core/model/answers.ts';
import type { Answer } from '../answer.ts';
import { looksLikeToolCall } from '../chat/answer.ts';
import { thinkSplitter } from '../chat/think.ts';
import type { Json } from '../translation.ts';

/** Whether an answer that has come to its end could be a result, or else leads on to tool calls. */
export function verdictOn({ ending, text, textChars, calls }: Answer, request: Json): AnswerVerdict {
  if (ending !== undefined && ending !== 'whole') return { fault: { kind: ending } };
  if (calls.length > 0) return { textChars, callsTools: true };
  // Where the server's template has opened the thought, the text has only the tag that closes it.
  const isOnlyThought = !thinkSplitter()(text, true).content.trim() || text.trimEnd().endsWith('</think>');
  const isOffered = (name: string): boolean =>
    JSON.stringify(request.tools ?? []).includes(`"name":${JSON.stringify(name)}`);
  if (text.length === textChars && isOnlyThought) return { fault: { kind: 'empty' } };
  return looksLikeToolCall(text, isOffered) ? { fault: { kind: 'call_as_text' } } : { textChars, callsTools: false };
}
