import { setTimeout as sleep } from 'node:timers/promises';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { jsonSchema, type ModelMessage, streamText, type ToolSet } from 'ai';
import { messageOf } from '../../../core/util/errors.ts';
import { truncate } from '../../../core/util/text.ts';
import type { Settings } from './agent.ts';
import type { Fetch } from './direct-fetch.ts';
import type { Call } from './history.ts';
import type { AgentTool } from './tool.ts';

/** The proxy retries a gateway's failures. These pauses are only for a proxy that is itself unavailable. */
const PAUSES_MS = [200, 600, 1800];
const BROKEN_STREAM_RETRIES = 3;
const OVERFLOW_CODE = 'context_length_exceeded';

export interface TextObserver {
  text(chunk: string): void;
  /** The text of the latest answer is not to be taken as a result. */
  discard(reason: string): void;
}

export interface Answer {
  text: string;
  /** `inputError` says why a call cannot be run. */
  calls: (Call & { inputError?: string })[];
  isCutOff: boolean;
}

export type Model = (
  system: string,
  messages: ModelMessage[],
  signal: AbortSignal,
  observer: TextObserver,
) => Promise<Answer>;

/** A failure that asking again would not cure. */
class CallError extends Error {}

export class Overflow extends CallError {
  constructor(readonly contextTokens?: number) {
    super('The prompt is too long.');
  }
}

async function errorOf(response: Response): Promise<CallError> {
  const text = await response.text().catch(() => '');
  const { error } = await new Response(text).json().then(Object, () => ({}));
  if (error?.code !== OVERFLOW_CODE)
    return new CallError(error?.message ?? `The model's server answered ${response.status}. ${truncate(text, 500)}`);
  return new Overflow(Number(response.headers.get('x-bridged-context-tokens')) || undefined);
}

async function post(send: Fetch, url: string, init: RequestInit): Promise<Response> {
  for (let tries = 0; ; tries++) {
    const response = await send(url, init).catch((error) => new CallError(messageOf(error)));
    const isUnreached = response instanceof CallError;
    if (!isUnreached && response.ok) return response;
    const error = isUnreached ? response : await errorOf(response);
    if (tries === PAUSES_MS.length || !(isUnreached || response.status === 503)) throw error;
    await sleep(PAUSES_MS[tries], undefined, { signal: init.signal ?? undefined });
  }
}

/** The `ai` package wraps a socket's error, and passes an error chunk on as a plain object. */
function causeOf(error: unknown): string {
  const { cause, message = String(error) } = Object(error);
  return cause ? causeOf(cause) : message;
}

export function openModel(settings: Settings, apiKey: string, send: Fetch, tools: Record<string, AgentTool>): Model {
  // Always a provider object: a bare model name would go to the library's own gateway, around the guard.
  const model = createOpenAICompatible({
    name: 'gateway',
    baseURL: settings.baseUrl,
    apiKey,
    fetch: ((url: string, init: RequestInit) => post(send, url, init)) as typeof fetch,
  })(settings.model ?? 'default');
  const offered: ToolSet = Object.fromEntries(
    Object.entries(tools).map(([name, { description, schema }]) => [
      name,
      { description, inputSchema: jsonSchema(schema) },
    ]),
  );

  const callOnce: Model = async (system, messages, abortSignal, observer) => {
    const options = { model, system, messages, tools: offered, maxRetries: 0, abortSignal, onError: () => {} };
    const calls: Answer['calls'] = [];
    let [text, ending] = ['', ''];
    for await (const part of streamText(options).fullStream) {
      if (part.type === 'error') throw Object(part.error).code === OVERFLOW_CODE ? new Overflow() : part.error;
      if (part.type === 'finish') ending = part.finishReason;
      else if (part.type === 'text-delta') {
        text += part.text;
        observer.text(part.text);
      } else if (part.type === 'tool-call') {
        // A server would refuse a history that holds arguments which are not JSON.
        const { toolCallId, toolName, input, invalid, error } = part;
        calls.push({ toolCallId, toolName, ...(invalid ? { input: {}, inputError: messageOf(error) } : { input }) });
      }
    }
    abortSignal.throwIfAborted();
    if (ending === 'stop' || ending === 'tool-calls') return { text, calls, isCutOff: false };
    if (ending !== 'length' && ending !== 'content-filter') throw new Error('The stream ended before the answer did.');
    return { text, calls: calls.filter(({ inputError }) => !inputError), isCutOff: true };
  };

  return async (system, messages, signal, observer) => {
    for (let retries = 0; ; retries++) {
      try {
        return await callOnce(system, messages, signal, observer);
      } catch (error) {
        if (signal.aborted || error instanceof CallError) throw error;
        observer.discard('its stream broke');
        if (retries === BROKEN_STREAM_RETRIES)
          throw new Error(`The model's stream broke ${retries + 1} times in a row: ${causeOf(error)}`);
      }
    }
  };
}
