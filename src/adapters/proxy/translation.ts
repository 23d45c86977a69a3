import type { ChatRequest, Chunk } from './chat/types.ts';

export type Json = Record<string, unknown>;

/** Marks translated reasoning, which a gateway that speaks the worker's own API would refuse as forged. */
export const TRANSLATED = 'bridged';

/** One call of a worker, as a Chat Completions server is asked it, and the way back for the answer. */
export interface Translation {
  request: ChatRequest;
  /** The events of a streamed answer. Each is sent as the JSON of one server-sent event. */
  stream(chunks: AsyncIterable<Chunk>): AsyncIterable<Json>;
  /** The body of an answer that is not streamed. */
  whole(chunks: AsyncIterable<Chunk>): Promise<Json>;
}

/** Throws `invalid_request` for a body that is not a request in the worker's API. */
export type Translate = (body: Json) => Translation;
