import type { Answer } from './answer.ts';
import type { ServerEvent } from './events.ts';
import type { Json } from './translation.ts';

/** One request to a gateway, and how its response becomes the worker's. */
export interface Exchange {
  request: Json;
  /** Yields what to send the worker: server-sent events, or else one JSON body with the event name `json`. */
  relay(response: Response, answer: Answer): AsyncGenerator<ServerEvent>;
}

export const eventOf = (json: Json): ServerEvent => ({
  event: typeof json.type === 'string' ? json.type : undefined,
  data: JSON.stringify(json),
});
