import { type InstructionFile, instructionBytesFor, instructionsPrompt } from '../conventions/prompt.ts';
import { bytesOf, cutLatest, type Exchange, MIN_CHARS, messagesOf, sizeOf, trimHistory } from './history.ts';
import type { HistoryFile } from './history-file.ts';
import { type Answer, type Model, Overflow, type TextObserver } from './model.ts';
import type { Turn } from './tool.ts';

const DEFAULT_CONTEXT_TOKENS = 32_768;
/** No tokenizer fits every model, and code runs to about this many bytes a token. */
const BYTES_PER_TOKEN = 3;
/** Even plain prose has fewer. */
const MAX_BYTES_PER_TOKEN = 6;
/** The rest of the window is for the answer. */
const PROMPT_SHARE = 0.75;
/**
 * How much of a prompt is tried after each overflow in a row, unless the server names a smaller window.
 * The steps grow because the daemon fails a task at its sixth overflow.
 */
const RETRY_SHARES = [0.7, 0.6, 0.5, 0.3];
const LAST_RETRY_SHARE = 0.1;
/** A guessed limit may be above the window, so only what was sent is relied on, unless that was below this share of it. */
const LEAST_GUESS_SHARE = 0.8;
const MAX_OUTPUT_CHARS = 30_000;
const NO_RESULT = 'The worker was stopped before this call returned. It may have taken effect.';

/** A history that is kept within the model's window. */
export interface Conversation {
  addPrompt(text: string, taskId: string): void;
  addAnswer(text: string, calls: Exchange['calls']): void;
  /** Lets later tasks see all that has been added. Otherwise they see only what the model has accepted. */
  keep(): void;
  /** Calls the model, again with less after each overflow. */
  ask(turn: Turn, observer: TextObserver): Promise<Answer>;
  /** How long each output of that many tool calls may be. */
  maxOutputChars(calls: number): number;
}

const promptBytesOf = (tokens: number): number => tokens * BYTES_PER_TOKEN * PROMPT_SHARE;

function tooLong(taskBytes: number, contextTokens?: number): Error {
  const window = `the model's context window${contextTokens ? ` of ${contextTokens} tokens` : ''}`;
  return new Error(
    `The task (${taskBytes} bytes) and the agent's tools leave no room in ${window}. Shorten the task, or give the model a larger window.`,
  );
}

/** What is sent with every call, besides the history. */
interface Preamble {
  rules: string;
  instructions: InstructionFile[];
  tools: unknown;
}

export function conversation(
  model: Model,
  preamble: Preamble,
  file: HistoryFile,
  contextTokens?: number,
): Conversation {
  let { history, keptCount } = file.initial;
  let task: Exchange | undefined;
  /** The size of a whole prompt that is known to be safe, from the tier or from an overflow. */
  let knownLimit = contextTokens && promptBytesOf(contextTokens);

  const taskBytes = (): number => Buffer.byteLength(task?.text ?? '');
  // A model that takes a very long task has a larger window than the default.
  const currentLimit = (): number => knownLimit ?? Math.max(promptBytesOf(DEFAULT_CONTEXT_TOKENS), 2 * taskBytes());
  /** The project's instructions shrink with the limit, and give way to the task, which is never cut. */
  function systemFor(limit: number): string {
    const { rules, instructions, tools } = preamble;
    const room = (limit - bytesOf([rules, tools]) - taskBytes()) / 2;
    const maxBytes = Math.min(room, instructionBytesFor(limit / promptBytesOf(1)));
    return [rules, instructionsPrompt(instructions, maxBytes)].filter(Boolean).join('\n\n');
  }
  const preambleBytes = (limit: number): number => bytesOf([systemFor(limit), preamble.tools]);
  const save = (...unfinished: Exchange[]): void => file.save({ history: [...history, ...unfinished], keptCount });

  function add(exchange: Exchange): void {
    history.push(exchange);
    save();
  }

  /** One of these calls may be the reply, and the worker may be stopped before it returns. */
  function saveUnfinished({ text, calls }: Answer): void {
    const unanswered = calls.map(({ inputError: _, ...call }) => ({ ...call, output: NO_RESULT }));
    if (calls.length > 0) save({ role: 'assistant', text, calls: unanswered });
  }

  return {
    addPrompt(text, taskId) {
      const prompt: Exchange = { role: 'user', text, calls: [] };
      if (task?.startsTask === taskId) return add(prompt);
      // What a failed or cancelled task added last may be the very thing that the server refuses.
      task = { ...prompt, startsTask: taskId };
      history = history.slice(0, keptCount);
      add(task);
    },
    addAnswer: (text, calls) => add({ role: 'assistant', text, calls }),
    keep() {
      keptCount = history.length;
      save();
    },
    async ask({ taskId, signal }, observer) {
      // Some servers would drop the start of such a prompt, and say nothing.
      if (contextTokens && preambleBytes(currentLimit()) + taskBytes() > contextTokens * MAX_BYTES_PER_TOKEN)
        throw tooLong(taskBytes(), contextTokens);
      let [limit, isGuess] = [currentLimit(), false];
      let refused: { bytes: number; contextTokens?: number } | undefined;
      for (let overflows = 0; ; overflows++) {
        const fixedBytes = preambleBytes(limit);
        const trimmed = trimHistory(history, taskId, limit - fixedBytes);
        const sent = cutLatest(trimmed, limit - fixedBytes);
        const bytes = fixedBytes + sizeOf(sent);
        if (refused && bytes >= refused.bytes) throw tooLong(taskBytes(), refused.contextTokens);
        try {
          const answer = await model(systemFor(limit), sent.flatMap(messagesOf), signal, observer);
          // Only a call that worked changes these, so a task that cannot fit costs the next one nothing.
          [history, keptCount] = [sent, sent.length];
          if (refused) knownLimit = isGuess ? Math.max(bytes, limit * LEAST_GUESS_SHARE) : limit;
          saveUnfinished(answer);
          return answer;
        } catch (error) {
          if (!(error instanceof Overflow)) throw error;
          refused = { bytes, contextTokens: error.contextTokens };
          const named = promptBytesOf(error.contextTokens ?? Number.POSITIVE_INFINITY);
          const share = RETRY_SHARES[overflows] ?? LAST_RETRY_SHARE;
          isGuess = named >= Math.min(bytes, limit);
          limit = isGuess ? Math.min(bytes, limit) * share : named;
        }
      }
    },
    maxOutputChars(calls) {
      const share = Math.floor((currentLimit() - preambleBytes(currentLimit()) - taskBytes()) / 2 / calls);
      return Math.max(MIN_CHARS, Math.min(MAX_OUTPUT_CHARS, share));
    },
  };
}
