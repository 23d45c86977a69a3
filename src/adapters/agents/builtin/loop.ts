import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import {
  InvalidResponseDataError,
  jsonSchema,
  type ModelMessage,
  streamText,
  type ToolResultPart,
  type ToolSet,
} from 'ai';
import { messageOf } from '../../../core/util/errors.ts';
import { WORKER_RULES } from '../../../core/views/prompts.ts';
import type { Settings } from './agent.ts';
import { BYTES_PER_TOKEN, bytesOf, type Exchange, trimHistory, truncate } from './history.ts';
import type { AgentTool, Turn } from './tool.ts';

const DEFAULT_CONTEXT_TOKENS = 32_768;
/** The rest of the window is for the answer. */
const PROMPT_SHARE = 0.75;
const MAX_OUTPUT_CHARS = 30_000;
/** On 429 and 5xx, after 2, 4, 8 and 16 s, or when the server says. */
const RETRIES = 4;

/** A redirect could lead to a host that the guard never saw. */
const fetchWithoutRedirects = (url: string, init?: RequestInit): Promise<Response> =>
  fetch(url, { ...init, redirect: 'error' });

export interface Observer {
  text(chunk: string): void;
  toolCall(id: string, name: string, input: unknown): void;
  modelCall(tokens: { input_tokens?: number; output_tokens?: number }): void;
}

export interface Outcome {
  modelCalls: number;
  stopReason: 'end_turn' | 'max_turn_requests' | 'cancelled';
}

export type Converse = (prompt: string, turn: Turn, maxCalls: number, observer: Observer) => Promise<Outcome>;

interface Call {
  toolCallId: string;
  toolName: string;
  input: unknown;
  /** Why the call cannot be run. */
  inputError?: string;
}

interface ModelAnswer {
  text: string;
  calls: Call[];
  /** What to tell a model whose answer cannot be used. */
  correction?: string;
}

/** The `ai` package throws on a stream whose tool call has no name, which a weak model may well send. */
async function* untilMalformed<Part>(stream: AsyncIterable<Part>, answer: ModelAnswer): AsyncGenerator<Part> {
  try {
    yield* stream;
  } catch (error) {
    if (!InvalidResponseDataError.isInstance(error)) throw error;
    answer.correction = `Your tool call could not be read: ${error.message} Try again.`;
  }
}

/** One conversation with a model. */
export function conversation(settings: Settings, apiKey: string, tools: Record<string, AgentTool>): Converse {
  // Always a provider object: a bare model name would go to the library's own gateway, around the guard.
  const model = createOpenAICompatible({
    name: 'gateway',
    baseURL: settings.baseUrl,
    apiKey,
    includeUsage: true,
    fetch: fetchWithoutRedirects as typeof fetch,
  })(settings.model ?? 'default');
  const system = [WORKER_RULES, 'Paths are relative to your folder.', settings.prompt].filter(Boolean).join('\n\n');
  const offered: ToolSet = Object.fromEntries(
    Object.entries(tools).map(([name, { description, schema }]) => [
      name,
      { description, inputSchema: jsonSchema(schema) },
    ]),
  );
  const maxHistoryBytes =
    (settings.context_tokens ?? DEFAULT_CONTEXT_TOKENS) * BYTES_PER_TOKEN * PROMPT_SHARE - bytesOf([system, tools]);
  let history: Exchange[] = [];

  async function callModel({ taskId, signal }: Turn, observer: Observer): Promise<ModelAnswer> {
    history = trimHistory(history, taskId, maxHistoryBytes);
    const messages = history.flatMap((exchange) => exchange.messages);
    const { fullStream } = streamText({
      model,
      system,
      messages,
      tools: offered,
      maxRetries: RETRIES,
      abortSignal: signal,
      onError: () => {},
    });
    const answer: ModelAnswer = { text: '', calls: [] };
    for await (const part of untilMalformed(fullStream, answer)) {
      if (part.type === 'error') throw part.error;
      if (part.type === 'finish') {
        if (part.finishReason === 'length')
          answer.correction = 'Your answer was cut off. Give all of it again, shorter.';
        observer.modelCall({ input_tokens: part.totalUsage.inputTokens, output_tokens: part.totalUsage.outputTokens });
      } else if (part.type === 'text-delta') {
        answer.text += part.text;
        observer.text(part.text);
      } else if (part.type === 'tool-call') {
        // A server would refuse a history that holds arguments which are not JSON.
        const { toolCallId, toolName, input, invalid, error } = part;
        answer.calls.push(
          invalid ? { toolCallId, toolName, input: {}, inputError: messageOf(error) } : { toolCallId, toolName, input },
        );
      }
    }
    signal.throwIfAborted();
    return answer;
  }

  /** One at a time, since a weak model's calls often depend on each other. */
  async function runTools(calls: Call[], turn: Turn, observer: Observer): Promise<ToolResultPart[]> {
    const maxChars = Math.max(200, Math.min(MAX_OUTPUT_CHARS, Math.floor(maxHistoryBytes / 2 / calls.length)));
    const results: ToolResultPart[] = [];
    for (const { toolCallId, toolName, input, inputError } of calls) {
      observer.toolCall(toolCallId, toolName, input);
      const skipReason =
        inputError ?? (turn.isOver || turn.signal.aborted ? 'Not run, because the turn had ended.' : undefined);
      const run = async (): Promise<string> =>
        skipReason ? Promise.reject(skipReason) : (tools[toolName] as AgentTool).run(input, turn);
      const text = await run().catch((error) => `Error: ${messageOf(error)}`);
      results.push({
        type: 'tool-result',
        toolCallId,
        toolName,
        output: { type: 'text', value: truncate(text || '(empty)', maxChars) },
      });
    }
    return results;
  }

  return async (prompt, turn, maxCalls, observer) => {
    const startsTask = history.some((exchange) => exchange.startsTask === turn.taskId) ? undefined : turn.taskId;
    history.push({ messages: [{ role: 'user', content: prompt }], startsTask });
    for (let modelCalls = 1; ; modelCalls++) {
      const answer = await callModel(turn, observer).catch((error) =>
        turn.signal.aborted ? undefined : Promise.reject(error),
      );
      if (!answer) return { modelCalls, stopReason: 'cancelled' };
      const { text, calls, correction } = answer;
      const asked = calls.map(({ inputError: _, ...call }) => ({ type: 'tool-call' as const, ...call }));
      const messages: ModelMessage[] = [{ role: 'assistant', content: [{ type: 'text', text }, ...asked] }];
      if (calls.length) messages.push({ role: 'tool', content: await runTools(calls, turn, observer) });
      else if (correction) {
        // Shown as a call, which also separates this answer's text from the next one's.
        observer.toolCall(crypto.randomUUID(), correction, {});
        messages.push({ role: 'user', content: correction });
      }
      history.push({ messages });
      if (turn.signal.aborted) return { modelCalls, stopReason: 'cancelled' };
      if (turn.isOver || (calls.length === 0 && !correction)) return { modelCalls, stopReason: 'end_turn' };
      if (modelCalls >= maxCalls) return { modelCalls, stopReason: 'max_turn_requests' };
    }
  };
}
