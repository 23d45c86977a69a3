// A call to a gateway that speaks the worker's own Messages or Responses API.

import type { Answer } from './answer.ts';
import type { PassedApi } from './apis/api.ts';
import { APIS } from './apis/index.ts';
import { readEvents, type ServerEvent } from './events.ts';
import { type Exchange, eventOf } from './exchange.ts';
import { brokenAnswer, failureOf, GatewayError, wordsOf } from './failure.ts';
import { asObject, jsonIn } from './json.ts';
import { flattenNamespaces } from './translate/namespaces.ts';
import type { Json } from './translation.ts';

/** A gateway that only pings must not fill the memory. */
const MAX_PREAMBLE = 8;

function read(api: PassedApi, event: Json, answer: Answer): void {
  const error = api.errorIn(event);
  if (error) throw new GatewayError(failureOf(undefined, JSON.stringify(error)));
  api.read(event, answer);
}

function readWhole(api: PassedApi, whole: Json, text: string, answer: Answer): Json[] {
  const events = api.errorIn(whole) ? [whole] : api.eventsOf(whole);
  if (events.length === 0) throw new GatewayError({ kind: 'no_route', status: 200, words: wordsOf(text) });
  for (const event of events) read(api, event, answer);
  return events;
}

export function passThrough(name: 'messages' | 'responses', body: Json): Exchange {
  const api = APIS[name];
  const own = api.withoutTranslated(body);
  const { request, restore } =
    name === 'responses' ? flattenNamespaces(own) : { request: own, restore: (json: Json) => json };

  async function* relay(response: Response, answer: Answer): AsyncGenerator<ServerEvent> {
    let preamble: ServerEvent[] | undefined = [];
    for await (const { event, data } of readEvents(response)) {
      const given = asObject(jsonIn(data));
      const json = restore(given);
      if (event === 'json') {
        const events = readWhole(api, json, data, answer);
        return yield* body.stream ? events.map(eventOf) : [{ event, data: JSON.stringify(json) }];
      }
      read(api, json, answer);
      // Some servers name an event only in its data, and clients look only at the name.
      const passed = json === given && event ? { event, data } : eventOf(json);
      if (json.type === undefined) continue;
      if (preamble && api.isPreamble(json)) {
        if (preamble.length < MAX_PREAMBLE) preamble.push(passed);
        continue;
      }
      yield* [...(preamble ?? []), passed];
      preamble = undefined;
      if (answer.isOver) return;
    }
    if (!answer.ending) throw brokenAnswer('The stream ended before the answer did.');
  }

  return { request, relay };
}
