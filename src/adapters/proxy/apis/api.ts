import type { Answer } from '../answer.ts';
import type { Json } from '../translation.ts';

/** What the proxy must know of the API that a worker calls. */
export interface WorkerApi {
  route: string;
  /** Whether it asks for JSON of a fixed shape, as agents do for a conversation's title. */
  asksForFormat(body: Json): boolean;
  /** Whether it offers tools, and is not a subagent's. */
  isMainLoop(body: Json, headers: Headers): boolean;
  /** The model's last tool calls and their results, without their ids. It is empty after a prompt. */
  lastExchange(body: Json): unknown[];
  /** Adds a message from bridged at the end of the conversation. */
  withNotice(body: Json, text: string): Json;
  /** The status that makes the agent give up a call at once. */
  stopStatus: 400 | 402;
  /** Ends a stream that has failed. */
  errorEvent(error: WorkerError): Json;
  /** What to send during a silence, so that the agent goes on waiting. */
  keepAlive: string;
}

export interface WorkerError {
  type: 'invalid_request_error' | 'authentication_error' | 'not_found_error' | 'api_error';
  code?: string;
  message: string;
}

/** What the proxy must know of an API whose answers it passes through. */
export interface PassedApi {
  /** The request without the reasoning that a Chat Completions gateway of the same tier wrote. */
  withoutTranslated(body: Json): Json;
  /** Notes what the event adds to the answer. */
  read(event: Json, answer: Answer): void;
  /** The error that the event reports, if it does. */
  errorIn(event: Json): unknown;
  /** It holds none of the answer yet, so it waits for one that does, and the call can still be retried. */
  isPreamble(event: Json): boolean;
  /** A whole answer, as the events that would have streamed it. There are none if it is not an answer in this API. */
  eventsOf(whole: Json): Json[];
}
