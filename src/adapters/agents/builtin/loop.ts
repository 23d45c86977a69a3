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
import { BYTES_PER_TOKEN, bounded, bytesOf, type Exchange, trimmed } from './history.ts';
import type { AgentTool, Turn } from './tool.ts';

const USUAL_CONTEXT_TOKENS = 32_768;
/** The rest of the window is for the answer. */
const PROMPT_SHARE = 0.75;
const MAX_OUTPUT_CHARS = 30_000;
/** On 429 and 5xx, after 2, 4, 8 and 16 s, or when the server says. */
const RETRIES = 4;

/** A redirect could lead to a host that the guard never saw. */
const stayPut = (url: string, init?: RequestInit): Promise<Response> => fetch(url, { ...init, redirect: 'error' });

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
  /** Why it cannot be carried out. */
  fault?: string;
}

interface Said {
  text: string;
  calls: Call[];
  /** What to tell a model whose answer cannot be taken as it is. */
  complaint?: string;
}

/** The library gives up on a stream whose tool call has no name, which a weak model may well send. */
async function* untilMalformed<Part>(stream: AsyncIterable<Part>, said: Said): AsyncGenerator<Part> {
  try {
    yield* stream;
  } catch (error) {
    if (!InvalidResponseDataError.isInstance(error)) throw error;
    said.complaint = `Your tool call could not be read: ${error.message} Try again.`;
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
    fetch: stayPut as typeof fetch,
  })(settings.model ?? 'default');
  const system = [WORKER_RULES, 'Paths are relative to your folder.', settings.prompt].filter(Boolean).join('\n\n');
  const offered: ToolSet = Object.fromEntries(
    Object.entries(tools).map(([name, { description, schema }]) => [
      name,
      { description, inputSchema: jsonSchema(schema) },
    ]),
  );
  const room =
    (settings.context_tokens ?? USUAL_CONTEXT_TOKENS) * BYTES_PER_TOKEN * PROMPT_SHARE - bytesOf([system, tools]);
  let history: Exchange[] = [];

  async function callModel({ taskId, signal }: Turn, observer: Observer): Promise<Said> {
    history = trimmed(history, taskId, room);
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
    const said: Said = { text: '', calls: [] };
    for await (const part of untilMalformed(fullStream, said)) {
      if (part.type === 'error') throw part.error;
      if (part.type === 'finish') {
        if (part.finishReason === 'length') said.complaint = 'Your answer was cut off. Give all of it again, shorter.';
        observer.modelCall({ input_tokens: part.totalUsage.inputTokens, output_tokens: part.totalUsage.outputTokens });
      } else if (part.type === 'text-delta') {
        said.text += part.text;
        observer.text(part.text);
      } else if (part.type === 'tool-call') {
        // A server would refuse a history that holds arguments which are not JSON.
        const { toolCallId, toolName, input, invalid, error } = part;
        said.calls.push(
          invalid ? { toolCallId, toolName, input: {}, fault: messageOf(error) } : { toolCallId, toolName, input },
        );
      }
    }
    signal.throwIfAborted();
    return said;
  }

  /** One at a time, since a weak model's calls often depend on each other. */
  async function perform(calls: Call[], turn: Turn, observer: Observer): Promise<ToolResultPart[]> {
    const maxChars = Math.max(200, Math.min(MAX_OUTPUT_CHARS, Math.floor(room / 2 / calls.length)));
    const results: ToolResultPart[] = [];
    for (const { toolCallId, toolName, input, fault } of calls) {
      observer.toolCall(toolCallId, toolName, input);
      const obstacle =
        fault ?? (turn.isOver || turn.signal.aborted ? 'Not run, because the turn had ended.' : undefined);
      const run = async (): Promise<string> =>
        obstacle ? Promise.reject(obstacle) : (tools[toolName] as AgentTool).run(input, turn);
      const text = await run().catch((error) => `Error: ${messageOf(error)}`);
      results.push({
        type: 'tool-result',
        toolCallId,
        toolName,
        output: { type: 'text', value: bounded(text || '(empty)', maxChars) },
      });
    }
    return results;
  }

  return async (prompt, turn, maxCalls, observer) => {
    const opens = history.some((exchange) => exchange.opens === turn.taskId) ? undefined : turn.taskId;
    history.push({ messages: [{ role: 'user', content: prompt }], opens });
    for (let modelCalls = 1; ; modelCalls++) {
      const said = await callModel(turn, observer).catch((error) =>
        turn.signal.aborted ? undefined : Promise.reject(error),
      );
      if (!said) return { modelCalls, stopReason: 'cancelled' };
      const { text, calls, complaint } = said;
      const asked = calls.map(({ fault: _, ...call }) => ({ type: 'tool-call' as const, ...call }));
      const messages: ModelMessage[] = [{ role: 'assistant', content: [{ type: 'text', text }, ...asked] }];
      if (calls.length) messages.push({ role: 'tool', content: await perform(calls, turn, observer) });
      else if (complaint) {
        // Shown as a call, which also parts what it said from what it says next.
        observer.toolCall(crypto.randomUUID(), complaint, {});
        messages.push({ role: 'user', content: complaint });
      }
      history.push({ messages });
      if (turn.signal.aborted) return { modelCalls, stopReason: 'cancelled' };
      if (turn.isOver || (calls.length === 0 && !complaint)) return { modelCalls, stopReason: 'end_turn' };
      if (modelCalls >= maxCalls) return { modelCalls, stopReason: 'max_turn_requests' };
    }
  };
}
